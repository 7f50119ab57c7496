import json

import numpy as np
import pytest

import segscore
from segscore.kernels.components import components
from segscore.masks.encoding import encode
from segscore.masks.padding import pad
from segscore.options.presets import presets
from tests import naive
from tests.helpers import SPACING, blobs, csv_rows, run, save


def tallies(row):
    return row["instance_tp"], row["instance_fp"], row["instance_fn"], row["sq"] * row["instance_tp"]


@pytest.mark.parametrize("shape", [(1, 30), (25, 31), (9, 8, 13)])
@pytest.mark.parametrize("density", [0.05, 0.15, 0.4, 1])
def test_components_equal_scipys(shape, density):
    mask = np.random.default_rng(0).random(shape) < density
    parts, _ = components(pad(encode([mask.ravel()]), shape))
    assert np.array_equal(parts.runs.decoded().reshape(parts.shape), np.pad(naive.components(mask), 1))


@pytest.mark.parametrize("least", [0.01, 0.05, 0.25, 0.5, 0.8])
@pytest.mark.parametrize("seed", range(8))
def test_matching_equals_the_dense_assignment(least, seed):
    reference = blobs(seed, (30, 40), 25, 2).astype(int)
    prediction = np.roll(reference, (seed, 2), (0, 1)) * 7 % 31
    row = segscore.score(reference, prediction, instances="ids", match=least)["foreground"]
    assert tallies(row) == pytest.approx(naive.matches(reference, prediction, least))


def test_thousands_of_objects():
    reference = np.kron(np.arange(1, 3001).reshape(10, 300), np.ones((3, 4), int))
    row = segscore.score(reference, np.roll(reference, 1, 1), instances="ids")["foreground"]
    assert tallies(row) == pytest.approx((3000, 0, 0, 3000 * 3 / 5))


def test_most_matches_come_before_the_highest_iou():
    reference = [[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2]]
    prediction = [[5, 5, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 0]]
    row = segscore.score(reference, prediction, instances="ids", match=0.15)["foreground"]
    assert tallies(row) == pytest.approx((2, 0, 0, 2 / 10 + 2 / 11))


def test_an_iou_of_exactly_a_half_matches_once():
    row = segscore.score([[1, 1, 1, 1]], [[2, 2, 3, 3]], instances="ids")["foreground"]
    assert row == {
        "instance_tp": 1,
        "instance_fp": 1,
        "instance_fn": 0,
        "instance_precision": 0.5,
        "instance_recall": 1,
        "instance_f1": 2 / 3,
        "sq": 0.5,
        "pq": 1 / 3,
    }


def test_components_are_matched_within_each_label_and_pooled():
    references = [blobs(seed, (40, 40), 3, 1.2) for seed in range(3)]
    predictions = [np.roll(mask, 1, 0) for mask in references]
    report = segscore.score_dataset(references, predictions, instances="components")
    for label in (1, 2, 3):
        wanted = [
            naive.matches(*(naive.components(mask == label) for mask in case), 0.5)
            for case in zip(references, predictions, strict=True)
        ]
        assert np.allclose([tallies(scores[label]) for scores in report.cases.values()], wanted)
        tp, fp, fn, total = np.sum(wanted, axis=0)
        assert report.pooled("pq", label) == pytest.approx(total / (tp + fp / 2 + fn / 2))


def test_the_table_of_objects(folder):
    reference, prediction = np.zeros((2, 8, 9, 4), np.uint16)
    reference[1:3, 2:6, 1], reference[6, 7, 3], prediction[1:3, 3:6, 1] = 500, 7, 9
    files = save("ref.nii.gz", reference), save("pred.nii.gz", prediction)
    assert run("score", *files, "--instances", "ids", "--objects", "objects.csv").exit_code == 0
    rows = [list(row.values())[2:-2] for row in csv_rows((folder / "objects.csv").read_text())]
    assert rows == [
        ["reference", "7", "1", "2.34375", "6.0", "7.0", "3.0", "", "0.0", "0.0"],
        ["reference", "500", "8", "18.75", "1.5", "3.5", "1.0", "9", "0.75", str(6 / 7)],
        ["prediction", "9", "6", "14.0625", "1.5", "4.0", "1.0", "500", "0.75", str(6 / 7)],
    ]
    assert segscore.score(*files, instances="ids").objects()[1]["partner"] == 9


@pytest.mark.parametrize(("dilation", "volume"), [(1, 0), (1, 8), (3, 5)])
@pytest.mark.parametrize("seed", range(4))
def test_lesions_equal_the_twin(dilation, volume, seed):
    generator = np.random.default_rng(seed)
    reference, prediction = np.zeros((2, 30, 28, 16), bool)
    for z, y, x in generator.integers(0, reference.shape, (12, 3)):
        reference[z : z + generator.integers(1, 4), y : y + 2, x : x + generator.integers(1, 3)] = True
        prediction[z + 1 : z + 3, y : y + generator.choice([0, 2, 25]), x : x + 2] = True
    prediction[generator.random(reference.shape) < 3e-4] = True
    wanted = naive.lesions(reference, prediction, SPACING, dilation, volume)
    options = {"instances": "lesions", "lesion_dilation": dilation, "lesion_volume": volume, "spacing": SPACING}
    assert segscore.score(reference, prediction, metrics=list(wanted), **options)[1] == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("name", "dilation", "volume"), [("gli", 3, 50), ("ssa", 3, 50), ("ped", 3, 50), ("men", 1, 50), ("met", 1, 2)]
)
def test_brats_presets(name, dilation, volume):
    reference, prediction = np.zeros((2, 24, 24, 12), np.uint8)
    reference[1:5, 1:5, 1:5], reference[9:13, 1:5, 1:5], reference[20:22, 20:22, 9] = 1, 2, 2
    prediction[1:5, 2:6, 1:5] = 1
    scores = segscore.score(reference, prediction, preset=f"brats2023-{name}")
    wanted = naive.lesions(reference > 0, prediction > 0, (1, 1, 1), dilation, volume)
    assert {metric: scores["WT"][metric] for metric in wanted} == pytest.approx(wanted)
    assert [scores["ET"][metric] for metric in ("lesion_dice", "lesion_hd95", "dice", "hd95")] == [1, 0, 1, 0]
    with pytest.raises(segscore.InputError, match="it holds 4"):  # as BraTS numbered it before 2023
        segscore.score(reference * 2, prediction, preset=f"brats2023-{name}")


@pytest.mark.parametrize(
    ("preset", "classes", "void", "first", "last"),
    [
        ("cityscapes", range(19), 255, "road", "bicycle"),
        ("voc", range(21), 255, "background", "tvmonitor"),
        ("ade20k", range(1, 151), 0, "wall", "flag"),
    ],
)
def test_2d_presets_equal_their_rule_in_numpy(folder, preset, classes, void, first, last):
    generator = np.random.default_rng(0)
    references = generator.choice([*classes, void], (3, 60, 70)).astype(np.uint8)
    predictions = np.where(generator.random(references.shape) < 0.6, references, np.roll(references, 1, 2))
    for case, masks in enumerate(zip(references, predictions, strict=True)):
        save(f"ref/{case}.png", masks[0]), save(f"pred/{case}.png", masks[1])
    truth, guess = references[references != void], predictions[references != void]
    wanted = np.mean([((truth == c) & (guess == c)).sum() / ((truth == c) | (guess == c)).sum() for c in classes])
    report = segscore.score_dataset("ref", "pred", preset=preset)
    assert report.pooled("iou") == pytest.approx(wanted, rel=1e-14)
    assert (report.labels[0], report.labels[-1], len(report.labels)) == (first, last, len(classes))
    assert f"pooled IoU {wanted:.4f}" in run("score", "ref", "pred", "--preset", preset).stdout


@pytest.mark.parametrize("preset", presets())
def test_explicit_options_win_over_a_preset(preset):
    mask = np.eye(4, dtype=int)
    settings = segscore.score(mask, mask, preset=preset, metrics="recall", absent="skip", labels="1").to_dict()[
        "settings"
    ]
    assert (settings["metrics"], settings["absent"], settings["labels"]) == (["recall"], "skip", {"1": [1]})


def test_nnunets_summary(folder):
    save("ref/a.npy", np.array([[1, 1, 2, 0]])), save("pred/a.npy", np.array([[1, 0, 2, 0]]))
    (folder / "dataset.json").write_text('{"labels": {"background": 0, "all": [1, 2], "core": [2], "rare": 3}}')
    summary = json.loads(run("score", "ref", "pred", "--format", "nnunet", "--labels", "dataset.json").stdout)
    assert list(summary["mean"]) == ["(1, 2)", "(2,)", "3"]
    case = summary["metric_per_case"][0]
    assert case["metrics"]["(1, 2)"] == {
        "Dice": 0.8,
        "IoU": 2 / 3,
        "TP": 2,
        "FP": 0,
        "FN": 1,
        "TN": 1,
        "n_pred": 2,
        "n_ref": 3,
    }
    assert np.isnan(case["metrics"]["3"]["Dice"])
    assert case["reference_file"].endswith("a.npy")
