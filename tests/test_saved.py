"""Results that are saved, opened again, selected and joined."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import segscore
from tests.helpers import ROOT, SAMPLE, blobs, flat, pair, run, save, save_cases

pytestmark = pytest.mark.usefixtures("folder")
FORMATS = ("table", "csv", "json", "markdown", "latex")
FAMILIES = [
    {},
    {"metrics": "dice,mcc,accuracy,tn,volume_error", "labels": "all", "average": "pooled"},
    {"metrics": "hd,assd,nsd", "tolerance": "2,1=1", "empty_distance": "inf", "absent": "worst"},
    {"metrics": "cldice,dice", "labels": "whole=1+2+3,core=1+3,3,9", "group": r"(\d)$"},
    {"instances": "components", "match": 0.2, "absent": "best"},
    {"instances": "ids"},
    {"metrics": "lesion_dice,lesion_hd95,instance_f1", "instances": "lesions", "lesion_volume": 0},
]


def dataset(seed, cases=7, model=0):
    """Some cases lack a label on one side or on both, and one is empty."""
    generator = np.random.default_rng([seed, model])
    references, predictions = {}, {}
    for case in range(cases):
        reference, prediction = pair(100 * seed + case, (16, 20), 3)
        prediction = np.roll(prediction, generator.integers(2), 0)
        references[f"c{case}"] = np.where(reference == case % 5, 0, reference) * (case != 3)
        predictions[f"c{case}"] = np.where(prediction == generator.integers(5), 0, prediction) * (case != 3)
    return references, predictions


def outputs(result, formats=FORMATS):
    return {format: result.render(format) for format in formats}


def saved(result, name="results.json"):
    result.save(name)
    return name


def part(masks, names):
    return {name: masks[name] for name in names}


@pytest.mark.parametrize(("seed", "options"), list(enumerate(FAMILIES)))
def test_a_saved_file_gives_the_same_outputs_and_parts_give_the_whole(seed, options):
    references, predictions = dataset(seed)
    whole = segscore.score_dataset(references, predictions, **options)
    assert outputs(segscore.load_results(saved(whole))) == outputs(whole)
    Path("sorted.json").write_text(json.dumps(whole.to_dict(), sort_keys=True, indent=1))
    assert outputs(segscore.load_results("sorted.json"), ["csv", "table"]) == outputs(whole, ["csv", "table"])

    shards = np.array_split(np.random.default_rng(seed).permutation(list(references)), 3)
    files = [
        saved(segscore.score_dataset(part(references, names), part(predictions, names), **options), f"{place}.json")
        for place, names in enumerate(shards)
    ]
    joined = segscore.load_results({"model": files})
    assert outputs(joined) == outputs(whole)
    if "instances" in options:
        assert list(joined.objects()) == list(whole.objects())


@pytest.mark.parametrize(("seed", "options"), list(enumerate(FAMILIES)))
def test_saved_models_compare_as_their_masks_do(seed, options):
    references = dataset(seed)[0]
    models = {name: dataset(seed, model=place)[1] for place, name in enumerate("abc")}
    wanted = segscore.compare(references, models, **options)
    alone = {name: segscore.score_dataset(references, masks, **options) for name, masks in models.items()}
    for name, report in alone.items():
        assert outputs(wanted[name]) == outputs(report)  # no rival has any part in a model's numbers
        report.save(f"{name}.json")
    assert outputs(segscore.load_results(["a.json", "b.json", "c.json"])) == outputs(wanted)
    assert outputs(segscore.load_results(saved(wanted))) == outputs(wanted)
    mixed = segscore.compare(references, {"a": "a.json", "b": models["b"], "c": alone["c"]}, **options)
    assert outputs(mixed) == outputs(wanted)


def test_the_report_command():
    for model in ("careful", "rough"):
        scored = run("score", SAMPLE / "labels", SAMPLE / model, "-o", f"{model}.json")
    assert run("report", "rough.json", "-o", "a.html").stdout == scored.stdout
    compared = run("compare", SAMPLE / "labels", SAMPLE / "careful", SAMPLE / "rough").stdout
    assert run("report", "careful.json", "rough.json", "-o", "b.html").stdout == compared
    assert run("compare", SAMPLE / "labels", "careful.json", SAMPLE / "rough").stdout == compared
    assert run("report", "rough.json", "--fail-under", "dice:1=0.99").exit_code == 3
    assert run("report", "rough.json", "-o", "rough.json").exit_code == 2
    assert run("report", "rough.json", "--threshold", "0.5").exit_code == 2


def test_metrics_and_labels_select():
    masks = dataset(0)
    file = saved(segscore.score_dataset(*masks, metrics="dice,accuracy,hd"))
    for options in ({"metrics": "hd,accuracy"}, {"labels": "3,liver=1,8", "metrics": "dice,accuracy"}):
        formats = ["table", "csv"]
        assert outputs(segscore.load_results(file, **options), formats) == outputs(
            segscore.score_dataset(*masks, **options), formats
        )
    for options in ({"metrics": "iou"}, {"labels": "both=1+2"}, {"labels": "all"}, {"missing": "miss"}):
        with pytest.raises(segscore.UsageError, match="score"):
            segscore.load_results(file, **options)


def test_repeats_are_averaged_per_case_and_their_spread_is_reported():
    references = {name: np.array([[1, 1, 1, 1]]) for name in "abcd"}
    seeds = [[4, 3, 2, 1], [2, 1, 2, 1]]  # voxels found, of four
    files = []
    for seed, found in enumerate(seeds):
        predictions = {name: np.arange(4)[None] < count for name, count in zip("abcd", found, strict=True)}
        for fold in ("ab", "cd"):
            report = segscore.score_dataset(part(references, fold), part(predictions, fold), metrics="recall,tp")
            files.append(saved(report, f"{seed}{fold}.json"))
    report = segscore.load_results({"model": files})
    assert report.columns() == {
        "case": list("abcd"),
        "label": [1] * 4,
        "recall": [0.75, 0.5, 0.5, 0.25],
        "tp": [3, 2, 2, 1],
    }
    assert report.summary["overall"]["recall"]["repeat_std"] == pytest.approx(np.std([10 / 16, 6 / 16], ddof=1))
    assert "SD of 2 repeats" in report.render() and report.pooled("recall") == 0.5
    assert outputs(segscore.load_results(saved(report))) == outputs(report)
    with pytest.raises(segscore.InputError, match="different numbers of repeats"):
        segscore.load_results({"model": files[:3]})


def test_what_does_not_belong_together_is_refused():
    references, predictions = dataset(0)

    def file(name, cases=tuple(references), **options):
        return saved(segscore.score_dataset(part(references, cases), part(predictions, cases), **options), name)

    (
        file("all.json"),
        file("first.json", ["c0", "c1"]),
        file("last.json", ["c5"]),
        file("monai.json", convention="monai"),
    )
    references["c1"] = references["c2"]
    file("other.json")
    for arguments, cause in {
        "a=all.json a=first.json": "neither parts nor repeats",
        "all.json first.json": "different cases",
        "first.json last.json": "give them one name",
        "a=all.json a=monai.json": 'differ in --convention: "deepmind" against "monai"',
        "all.json other.json": "different references: those of c1 differ",
    }.items():
        result = run("report", *arguments.split())
        assert (result.exit_code, cause in result.stderr) == (1, True), result.stderr


def test_a_reference_that_was_only_moved_is_another_reference():
    mask = np.pad(blobs(0), 2)
    for name, reference in (("a", mask), ("b", np.roll(mask, 1, 0))):
        run("score", save(f"{name}/x.nii", reference), save("x.nii", mask), "-o", f"{name}.json")
    assert "different references" in run("report", "a.json", "b.json").stderr


def test_a_second_try_fills_the_gap_of_the_first():
    sides = save_cases(".")
    whole = segscore.score_dataset(*sides)
    intact = Path("pred/case_1.nii.gz").read_bytes()
    Path("pred/case_1.nii.gz").write_bytes(intact[:-9])
    assert run("score", *sides, "-o", "first.json").exit_code == run("report", "first.json").exit_code == 1
    Path("pred/case_1.nii.gz").write_bytes(intact)
    run("score", "ref/case_1.nii.gz", "pred/case_1.nii.gz", "-o", "second.json")
    assert outputs(segscore.load_results({"a": ["first.json", "second.json"]})) == outputs(whole)


def test_files_of_the_first_release_open():
    """They hold cases 1, 3 and 4 of the sample, as segscore 0.1 saved them."""
    names = ["case_01", "case_03", "case_04"]
    sides = [{name: SAMPLE / side / f"{name}.nii.gz" for name in names} for side in ("labels", "careful")]
    wanted = segscore.score_dataset(*sides, metrics="dice,hd95", labels="liver=1,tumour=7", empty_distance="inf")
    report = segscore.load_results(ROOT / "tests" / "stored" / "score-0.1.json")
    assert np.inf in report.columns()["hd95"]
    assert report.render("csv") == wanted.render("csv") and report.render() == wanted.render()
    assert report.pooled("dice") == pytest.approx(wanted.pooled("dice"))
    assert "Score the masks again" in report.notes[0] and report.render("html")
    assert outputs(segscore.load_results(saved(report))) == outputs(report)
    with pytest.raises(segscore.InputError, match="score the masks again"):
        report.confusion_matrix()

    comparison = segscore.load_results(ROOT / "tests" / "stored" / "compare-0.1.json")
    assert [entry["model"] for entry in comparison.ranking["dice"]] == ["careful", "rough"]
    assert comparison["careful"].cases["case_01"][1] == wanted.cases["case_01"][1]


def test_damaged_foreign_and_newer_files_get_a_clear_error():
    text = segscore.score_dataset(*dataset(0, 3), instances="components").render("json")
    for content, cause in {
        text[:-99]: "cut short",
        "[1, 2]": "does not hold results",
        '{"foreground_mean": {"Dice": NaN}}': "does not hold results",
        text.replace('"format": 1', '"format": 2'): "newer segscore",
        text.replace('"c1": {', '"c9": {'): "damaged",
    }.items():
        Path("a.json").write_text(content)
        result = run("report", "a.json")
        assert (result.exit_code, cause in result.stderr) == (1, True), result.stderr


def test_a_file_with_any_entry_spoilt_opens_or_is_refused():
    record = segscore.score_dataset(*dataset(0, 3), instances="components", metrics="pq,hd").to_dict()
    generator, refused = np.random.default_rng(0), 0
    for trial in range(400):
        spoilt = holder = json.loads(json.dumps(record))
        while True:
            key = list(holder)[generator.integers(len(holder))] if isinstance(holder, dict) else 0
            if not (holder[key] and isinstance(holder[key], dict | list)) or generator.random() < 0.25:
                break
            holder = holder[key]
        holder[key] = [None, "x", -1, [], {}][trial % 5]
        Path("a.json").write_text(json.dumps(spoilt))
        try:
            outputs(segscore.load_results("a.json"), ["csv", "json", "markdown"])
        except segscore.SegscoreError:
            refused += 1
    assert refused > 100


def test_a_result_holds_no_array_of_the_caller():
    reference, prediction = (np.kron(mask, np.ones((8, 8, 8), np.uint8)) for mask in pair())
    results = [segscore.score(reference, prediction), segscore.score_dataset([reference], [prediction])]
    before = [outputs(result, ["json", "html"]) for result in results]
    prediction[:] = 0
    for result, wanted in zip(results, before, strict=True):
        assert len(pickle.dumps(result)) < 20_000
        assert outputs(pickle.loads(pickle.dumps(result)), ["json", "html"]) == wanted
    assert flat(results[0]) == flat(results[1].cases[0])
