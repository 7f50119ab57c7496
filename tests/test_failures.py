"""Cases that fail: what is kept, what is withheld, and whom a message blames."""

import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import segscore
from segscore import limits
from segscore.loaders import nifti
from tests.helpers import blobs, csv_rows, pair, run, save, save_cases

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.filterwarnings("ignore::segscore.IncompleteWarning")]


@pytest.fixture
def sides():
    found = save_cases(".", 4)
    Path("pred/case_1.nii.gz").write_bytes(b"")
    return found


def test_there_is_no_bare_number_over_the_rest(sides):
    report = segscore.score_dataset(*sides)
    for average in (report.mean, report.pooled, report.interval):
        with pytest.raises(segscore.IncompleteError, match=r'case_1.*missing="miss"'):
            average("dice")
    assert report.summary["overall"]["dice"]["mean"] is None and "mean " not in report.render()
    assert report.cases["case_0"].mean("dice") > 0
    rows = csv_rows(report.render("csv"))
    assert [(row["case"], row["dice"]) for row in rows if row["error"]] == [("case_1", "")]
    assert len(rows) == len(report.to_pandas()) == 7


def test_missing_says_what_becomes_of_a_damaged_prediction(sides):
    skipped, missed = (segscore.score_dataset(*sides, missing=choice) for choice in ("skip", "miss"))
    assert (missed.cases["case_1"].mean("dice"), missed.complete, skipped.complete) == (0, True, False)
    assert missed.mean("dice") == pytest.approx(skipped.mean("dice") * 3 / 4)
    assert "case_1.nii.gz" in missed.notes[0]
    save("pred/case_1.nii.gz", blobs(0) * 0.3)  # not damaged, only in need of a threshold
    Path("ref/case_2.nii.gz").write_bytes(b"")
    assert list(segscore.score_dataset(*sides, missing="miss").failures) == ["case_1", "case_2"]


@pytest.mark.parametrize("seed", range(4))
def test_failing_never_helps_and_no_verdict_contradicts_its_table(seed):
    generator = np.random.default_rng(seed)
    references = [blobs(seed * 50 + case, (14, 14), 3) for case in range(12)]
    models = {
        f"m{model}": [
            np.where(generator.random(mask.shape) < noise, generator.integers(5), mask) for mask in references
        ]
        for model, noise in enumerate(generator.uniform(0, 0.3, 3))
    }
    whole = segscore.compare(references, models)
    for metric, ranking in whole.ranking.items():
        rank = {entry["model"]: entry["rank"] for entry in ranking}
        for test in whole.pairs:
            for a, b in ((test["a"], test["b"]), (test["b"], test["a"])):
                if (
                    test["metric"] == metric
                    and test["label"] is None
                    and f"{a} is better than {b}" in whole.verdicts[metric]
                ):
                    assert rank[a] < rank[b] and test["p_adjusted"] < 0.05
                    assert (test["wins"] > test["losses"]) == (a == test["a"])
    assert any("is better than" in verdict for verdict in whole.verdicts.values())

    hardest = np.argsort([scores.mean("recall") for scores in whole["m0"].cases.values()])[:4]
    models["m0"] = [mask + np.nan if case in hardest else mask for case, mask in enumerate(models["m0"])]
    failing = segscore.compare(references, models)
    assert (failing.ranking, failing.pairs, failing.verdicts) == ({}, [], {})
    assert "no ranks" in failing.render() and "**0." not in failing.render("markdown") and failing.render("html")
    assert failing["m1"].render("json") == whole["m1"].render("json")
    assert segscore.compare(references, models, missing="miss")["m0"].mean("recall") < whole["m0"].mean("recall")
    skipping = segscore.compare(references, models, missing="skip")
    assert (skipping.pairs[0]["n"], len(skipping["m1"].cases)) == (8, 12)


@pytest.mark.parametrize(
    ("error", "cause"), [(MemoryError, "not enough memory"), (ZeroDivisionError, "internal error")]
)
def test_segscores_own_faults_are_not_blamed_on_the_file(monkeypatch, error, cause):
    def fail(*_, **__):
        raise error

    sides = save_cases(".")
    monkeypatch.setattr(nifti, "stream_voxels", fail)
    result = run("score", *sides, "--missing", "miss")
    assert (result.exit_code, cause in result.stderr, "damaged" in result.stderr) == (1, True, False)
    assert result.stderr.count("Error:") == 1  # one cause, one message
    with pytest.raises(error):
        segscore.load("ref/case_0.nii.gz")


def test_outputs_hold_neither_other_patients_nor_the_folders_above(sides, folder):
    save("pred/stray.nii", blobs(0))
    Path("patients.csv").write_text("case,patient\nsecret,hidden\n" + "".join(f"case_{n},p{n}\n" for n in range(4)))
    given = [folder / name for name in ("ref", "pred")]
    run(
        "score",
        *given,
        "--group",
        folder / "patients.csv",
        "--missing",
        "skip",
        *["-o", "a.json", "-o", "a.html", "-o", "a.csv"],
    )
    for text in (Path(name).read_text() for name in ("a.json", "a.html", "a.csv")):
        assert "pred/case_1.nii.gz" in text and folder.name not in text and "secret" not in text


def test_a_carriage_return_in_a_name_stays_in_its_row():
    masks = [{'a\rb,"c"\n': mask} for mask in pair()]
    assert [row["case"] for row in csv_rows(segscore.score_dataset(*masks).render("csv"))] == ['a\rb,"c"\n'] * 2


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("ending", ["> /dev/full", "--format csv > /dev/full", ">&-"])
def test_a_full_or_closed_standard_output(ending):
    save_cases(".", 1)
    command = f'"{sys.executable}" -m segscore score ref pred --metrics dice -o a.csv {ending}'
    result = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n"), Path("a.csv").exists()) == (1, 1, True)
    assert "cannot write to standard output" in result.stderr


def test_a_link_to_itself():
    sides = save_cases(".")
    Path("ref/loop").symlink_to("loop")
    assert run("score", *sides).exit_code == 0
    Path("pred/case_1.nii.gz").unlink()
    Path("pred/case_1.nii.gz").symlink_to("case_1.nii.gz")
    assert "symbolic links" in run("score", *sides).stderr


def test_too_many_cells_are_refused_as_soon_as_that_is_known(monkeypatch):
    monkeypatch.setattr(limits, "CASE_LABEL_PAIRS", 20_000)
    masks, finished = [np.array([[0, case]]) for case in range(2000)], []
    for options in ({"labels": "1-11"}, {}):
        with pytest.raises(segscore.InputError, match="limit of 20,000"):
            segscore.score_dataset(
                masks, masks, metrics="dice", workers=1, progress=lambda done, _: finished.append(done), **options
            )
    assert finished == [0, 1]  # listed labels are refused before the start, and others in the first full batch


def test_a_huge_text_header_is_refused_cheaply():
    Path("a.nrrd").write_text(
        "NRRD0004\ntype: uchar\ndimension: 3\nspace directions: " + "(1,0,0) " * 2_500_000 + "\n\n"
    )
    segscore.load([[1]])
    tracemalloc.start()
    with pytest.raises(segscore.InputError, match="limit"):
        segscore.load("a.nrrd")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_a_call_accepts_only_the_options_of_its_stages():
    masks = pair()
    for call, name in (
        (segscore.dice, "convention"),
        (segscore.score, "scheduler"),
        (segscore.confusion_matrix, "metrics"),
    ):
        with pytest.raises(segscore.UsageError, match=f"cannot use {name}"):
            call(*masks, **{name: "monai"})
    with pytest.raises(segscore.UsageError, match="cannot use reference_glob"):
        segscore.Accumulator(reference_glob="*")
