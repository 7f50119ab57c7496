"""Folders, failures and averages."""

import math
from pathlib import Path

import numpy as np
import pytest

import segscore
from segscore.cases.matching import match_names
from tests.helpers import SPACING, blobs, pair, run, save, save_cases

pytestmark = pytest.mark.usefixtures("folder")


def test_names_pair_across_formats_case_and_clutter():
    for seed, (reference, prediction) in enumerate(
        [("a9.nii.gz", "A9.nii"), ("a10.nii", "a10.npy"), ("ä/m.nii", "a\u0308/m.nii")]
    ):
        save(f"ref/{reference}", blobs(seed)), save(f"pred/{prediction}", blobs(seed))
    for clutter in ("ref/._a9.nii.gz", "ref/.DS_Store", "pred/plans.json"):
        Path(clutter).write_text("clutter")
    save("pred/extra.nii", blobs(0)), save("ref/.hidden/b.nii", blobs(0))
    Path("ref/loop").symlink_to(Path("ref").resolve())
    report = segscore.score_dataset("ref", "pred")
    assert (list(report.cases), report.mean("dice"), report.complete) == (["a9", "a10", "ä/m"], 1, True)
    assert "extra" in report.notes[0]


@pytest.mark.parametrize(
    ("references", "predictions", "wanted"),
    [
        ("7_seg 17_seg", "17_pred 7_pred", "7_pred 17_pred"),
        ("gt-a gt-b", "b a", "a b"),
        ("c_01 c_02", "c_01_0000 c_02_0000", "c_01_0000 c_02_0000"),
        ("x/f_1_gtFine_ids y/g_2_gtFine_ids", "x/f_1_img y/g_2_img", "x/f_1_img y/g_2_img"),
        ("12_seg", "12_pred", "12_pred"),
        ("case_1", "case_2", ""),
        ("ann_seg", "bob_seg", ""),
        ("a_1 b_1", "a_2 b_2", ""),
        ("a b", "c d", ""),
        ("1 2", "11 12", ""),
    ],
)
def test_constant_affixes_pair_and_nothing_else_does(references, predictions, wanted):
    assert list(match_names(references.split(), predictions.split()).values()) == wanted.split()


def test_two_candidates_need_a_glob():
    sides = save_cases(".")
    save("pred/case_1.npy", blobs(9))
    with pytest.raises(segscore.InputError, match="prediction_glob"):
        segscore.score_dataset(*sides)
    assert len(segscore.score_dataset(*sides, prediction_glob="*.nii.gz").cases) == 3


def test_a_glob_picks_one_file_per_subfolder():
    for case in range(2):
        (
            save(f"ref/p{case}/labels.nii", blobs(case)),
            save(f"ref/p{case}/scan.nii", blobs(9)),
            save(f"pred/p{case}.nii", blobs(case)),
        )
    assert segscore.score_dataset("ref", "pred", reference_glob="labels.*").mean("dice") == 1


def test_missing_predictions():
    sides = save_cases(".")
    Path("pred/case_1.nii.gz").unlink()
    with pytest.raises(segscore.InputError, match="no prediction for case_1"):
        segscore.score_dataset(*sides)
    missed, skipped = (segscore.score_dataset(*sides, missing=choice) for choice in ("miss", "skip"))
    assert (missed.cases["case_1"].mean("dice"), missed.complete) == (0, True)
    assert (list(skipped.cases), skipped.complete) == (["case_0", "case_2"], False)


def test_one_failed_case_does_not_lose_the_others():
    sides = save_cases(".")
    Path("pred/case_1.nii.gz").write_bytes(Path("pred/case_1.nii.gz").read_bytes()[:-5])
    with pytest.warns(segscore.IncompleteWarning):
        report = segscore.score_dataset(*sides)
    assert (list(report.cases), list(report.failures), report.complete) == (["case_0", "case_2"], ["case_1"], False)
    result = run("score", *sides, "-o", "out.json", "--fail-under", "dice=1")
    assert (result.exit_code, "pred/case_1.nii.gz" in result.stderr) == (1, True)
    assert '"complete": false' in Path("out.json").read_text()


def test_sequences_and_mappings():
    references, predictions = zip(*map(pair, range(3)), strict=True)
    wanted = segscore.score_dataset(*save_cases(".")).columns()["hd95"]
    files = [sorted(Path(side).iterdir()) for side in ("ref", "pred")]
    mappings = dict(enumerate(references)), dict(reversed(list(enumerate(predictions))))
    for sides in ((references, predictions), (np.stack(references), iter(predictions)), files, mappings):
        assert segscore.score_dataset(*sides, spacing=SPACING).columns()["hd95"] == wanted
    with pytest.raises(segscore.InputError, match="different orders"):
        segscore.score_dataset(files[0], files[1][::-1])
    with pytest.raises(segscore.InputError, match="3 references but 2"):
        segscore.score_dataset(references, predictions[:2])


def test_one_file_per_structure():
    masks = {
        name: [blobs(seed + side, labels=1) for side in (0, 9)] for seed, name in enumerate(["liver", "spleen", "vein"])
    }
    for name, (reference, prediction) in masks.items():
        save(f"ref/s1/{name}.nii.gz", reference), save(f"pred/s1/{name.upper()}.nii.gz", prediction * 255)
    with pytest.raises(segscore.InputError, match="layout"):
        segscore.score_dataset("ref", "pred")
    assert len(segscore.score_dataset("ref", "pred", layout="cases").cases) == 3
    wanted = {name: pytest.approx(segscore.score(*two, spacing=SPACING)[1]) for name, two in masks.items()}
    assert dict(segscore.score_dataset("ref", "pred", layout="structures").cases["s1"]) == wanted
    Path("pred/s1").rename("other name")
    assert dict(segscore.score("ref/s1", "other name", layout="structures")) == wanted
    both = segscore.dice(masks["liver"][0] | masks["vein"][0], masks["liver"][1] | masks["vein"][1])
    assert segscore.score("ref/s1", "other name", layout="structures", labels="both=liver+vein").mean("dice") == both

    Path("other name/VEIN.nii.gz").unlink()
    with pytest.raises(segscore.InputError, match="no prediction for s1/vein"):
        segscore.score("ref/s1", "other name", layout="structures")
    assert segscore.score("ref/s1", "other name", layout="structures", missing="miss")["vein"]["dice"] == 0


def hand_worked(**options):
    """Label 1 has Dice 1/2 and 1. Label 2 is missed in the first case and absent from the second."""
    save("ref/a.nii", np.array([[1, 1, 1], [2, 0, 0]], "u1"), np.eye(4))
    save("pred/a.nii", np.array([[1, 0, 0], [0, 0, 0]], "u1"), np.eye(4))
    for side in ("ref", "pred"):
        save(f"{side}/b.nii", np.array([[1, 0], [0, 0]], "u1"), np.diag([2, 3, 1, 1]))
    return segscore.score_dataset("ref", "pred", metrics="dice,hd,tn", **options)


def test_averages_by_hand():
    report = hand_worked()
    assert [report.cases[name].mean("dice") for name in "ab"] == [0.25, 1]
    assert (report.mean("dice", 1), report.mean("dice", 2), report.mean("dice")) == (0.75, 0, 0.375)
    assert (report.pooled("dice", 1), report.pooled("dice")) == pytest.approx((14 / 16, 7 / 16))  # b's pixel is 6 mm²
    assert report.mean("tn", 2) == 4.5
    first, second = report.summary["labels"].values()
    assert first["dice"] == pytest.approx(
        {
            "mean": 0.75,
            "median": 0.75,
            "std": math.sqrt(0.125),
            "n": 2,
            "ci_low": None,
            "ci_high": None,
            "pooled": 14 / 16,
        }
    )
    assert (second["missed"], second["spurious"], second["absent"], second["dice"]["ci_low"]) == (1, 0, 1, None)
    overall = report.summary["overall"]["hd"]
    assert (overall["mean"], overall["penalties"], overall["mean_without_penalties"]) == ((1 + math.sqrt(13)) / 2, 1, 1)
    assert [hand_worked(absent=choice).mean("dice", 2) for choice in ("best", "worst")] == [0.5, 0]


def test_nothing_is_averaged_across_units():
    reference, prediction = pair()
    report = segscore.score_dataset([save("a.nii", reference), reference], [save("b.nii", prediction), prediction])
    assert report.mean("dice") == pytest.approx(segscore.dice(reference, prediction))
    assert math.isnan(report.mean("hd95")) and math.isnan(report.pooled("dice"))
    assert "units" in report.notes[0]


def test_unknown_keys_say_what_there_is():
    report = hand_worked()
    for ask in (lambda: report.mean("iou"), lambda: report.mean("dice", 7), lambda: report.cases["c"]):
        with pytest.raises(segscore.NotFoundError, match=" are "):
            ask()
    assert 2 in report.cases["a"] and 2 not in report.cases["b"]
