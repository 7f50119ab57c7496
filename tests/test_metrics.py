"""Cases worked by hand, and what must hold for every metric of the table."""

import math

import numpy as np
import pytest
from sklearn import metrics as sklearn

import segscore
from segscore.catalogue.metrics import METRICS
from tests import naive
from tests.helpers import SPACING, flat, pair

OF_VOLUMES = [name for name, metric in METRICS.items() if not metric.needs_2d]
EVERYTHING = {"metrics": OF_VOLUMES, "tolerance": 1.7, "instances": "components", "lesion_volume": 0}
FLAT = (40, 45)
SCORES = [name for name, metric in METRICS.items() if not metric.always_defined]


def test_by_hand():
    reference, prediction = [[1, 1, 1, 1, 0], [0, 0, 0, 0, 0]], [[1, 1, 1, 0, 1], [1, 0, 0, 0, 0]]
    wanted = {
        "tp": 3,
        "fp": 2,
        "fn": 1,
        "tn": 4,
        "support": 4,
        "dice": 2 / 3,
        "f1": 2 / 3,
        "iou": 1 / 2,
        "precision": 3 / 5,
        "recall": 3 / 4,
        "specificity": 2 / 3,
        "accuracy": 0.7,
        "mcc": 10 / math.sqrt(600),
        "reference_volume": 24,
        "prediction_volume": 30,
        "volume_error": 6,
    }
    assert segscore.score(reference, prediction, metrics=list(wanted), spacing=(2, 3))[1] == pytest.approx(wanted)


@pytest.mark.parametrize("name", SCORES)
def test_a_perfect_prediction_gets_the_best_value(name):
    reference, _ = pair(shape=FLAT if METRICS[name].needs_2d else (18, 15, 11))
    scores = segscore.score(reference, reference.copy(), **EVERYTHING | {"metrics": name})
    assert scores.mean(name) == pytest.approx(METRICS[name].best)


# Predicting nothing splits nothing, and calls no voxel false.
@pytest.mark.parametrize(
    "name", sorted({name for name in SCORES if METRICS[name].better} - {"specificity", "accuracy", "vi_split"})
)
def test_predicting_nothing_is_never_better(name):
    reference, prediction = pair(shape=FLAT)
    something, nothing = (
        segscore.score(reference, one, **EVERYTHING | {"metrics": name}).mean(name)
        for one in (prediction, 0 * prediction)
    )
    assert (something - nothing) * METRICS[name].better > 0


@pytest.mark.parametrize("absent", ["skip", "best", "worst"])
def test_labels_in_one_mask_or_neither(absent):
    reference, prediction = np.zeros((2, 6, 8), int)
    reference[1:3, 1:3], prediction[3:5, 4:7] = 1, 2
    scores = segscore.score(
        reference,
        prediction,
        labels="1-3",
        absent=absent,
        spacing=(1, 1),
        **EVERYTHING | {"metrics": [*SCORES, "tn", "tp", "reference_volume"]},
    )
    for name in SCORES:
        metric = METRICS[name]
        worst = 10 if metric.kind == "distance" else metric.worst
        wanted = {"skip": math.nan, "best": metric.best, "worst": worst}[absent]
        assert scores[3][name] == pytest.approx(wanted, nan_ok=True), name
        # The others are worked by hand where they are tested.
        if name not in (
            "specificity",
            "accuracy",
            "apl",
            "relative_volume_error",
            "vi_split",
            "vi_merge",
            "rand_error",
        ):
            one_sided = 374 if name == "lesion_hd95" else 10 if metric.kind == "distance" else 0
            assert scores[1][name] == scores[2][name] == one_sided, name
    assert (scores[3]["tn"], scores[3]["tp"], scores[3]["reference_volume"]) == (48, 0, 0)


@pytest.mark.parametrize(("choice", "wanted"), [("diagonal", 5), ("inf", math.inf), ("skip", math.nan), (374, 374)])
def test_empty_distance(choice, wanted):
    scores = segscore.score(np.ones((3, 4), int), np.zeros((3, 4), int), empty_distance=choice)
    assert scores[1]["hd95"] == pytest.approx(wanted, nan_ok=True)


@pytest.mark.parametrize("seed", range(3))
def test_values_workers_and_memory_order_change_nothing(seed):
    reference, prediction = pair(seed)
    wanted = flat(segscore.score(reference, prediction, spacing=SPACING, workers=1, **EVERYTHING))
    renumbered = [np.asfortranarray(np.array([0, -5, 2**40])[mask]) for mask in (reference, prediction)]
    found = segscore.score(*renumbered, labels={"1": -5, "2": 2**40}, spacing=SPACING, workers=4, **EVERYTHING)
    assert {(int(label), name): value for (label, name), value in flat(found).items()} == pytest.approx(wanted)


def test_a_region_scores_as_its_merged_labels():
    reference, prediction = pair(4, labels=3)
    scores = segscore.score(reference, prediction, labels="whole=1-3,core=1+3,rim=2,1", **EVERYTHING)
    for name, values in {"whole": [1, 2, 3], "core": [1, 3], "rim": [2], 1: [1]}.items():
        merged = segscore.score(np.isin(reference, values), np.isin(prediction, values), **EVERYTHING)
        assert scores[name] == pytest.approx(merged[1])
    assert scores[2] == scores["rim"]


def test_ignored_voxels_count_nowhere():
    reference, prediction = pair(5)
    reference[4:9, 3:] = 99
    seen = reference != 99
    scores = segscore.score(reference, prediction, labels="all", ignore=99, metrics="tp,fp,fn,tn")
    assert dict(scores) == {
        label: naive.counts(reference[seen] == label, prediction[seen] == label) for label in (0, 1, 2)
    }


@pytest.mark.parametrize("seed", range(3))
def test_confusion_matrix_and_report_equal_scikit_learns(seed):
    references, predictions = zip(pair(seed, labels=4), pair(seed + 9, (20, 30), 2), strict=True)
    predictions[1][0, 0] = 7  # a class that no reference has
    for first, second in ((references[0], predictions[0]), (references, predictions)):
        truth, guess = (np.concatenate([mask.ravel() for mask in side]) for side in (first, second))
        assert np.array_equal(segscore.confusion_matrix(first, second), sklearn.confusion_matrix(truth, guess))
        wanted = sklearn.classification_report(truth, guess, output_dict=True, zero_division=0)
        assert dict(segscore.classification_report(first, second)) == {
            key: pytest.approx(wanted[key]) for key in wanted
        }
    mcc = sklearn.matthews_corrcoef(references[0].ravel() == 1, predictions[0].ravel() == 1)
    assert segscore.score(references[0], predictions[0], metrics="mcc")[1]["mcc"] == pytest.approx(mcc)


def test_cldice_by_hand_and_by_scikit_image():
    from skimage.morphology import skeletonize

    line, half = np.zeros((2, 5, 12), bool)
    line[2, 1:11], half[2, 1:6] = True, True
    assert segscore.score(line, half, metrics="cldice")[1]["cldice"] == pytest.approx(2 / 3)
    reference, prediction = (np.asfortranarray(mask == 1) for mask in pair(1))
    precision, recall = reference[skeletonize(prediction)].mean(), prediction[skeletonize(reference)].mean()
    wanted = 2 * precision * recall / (precision + recall)
    assert segscore.score(reference, prediction, metrics="cldice")[1]["cldice"] == pytest.approx(wanted)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("order", "CF")
def test_a_single_slice_on_any_axis_scores_as_a_picture_does(axis, order):
    masks, options = pair(shape=FLAT), {"metrics": "all", "tolerance": 1, "instances": "components"}
    slices = [np.expand_dims(mask, axis).copy(order) for mask in masks]
    assert flat(segscore.score(*slices, **options)) == pytest.approx(flat(segscore.score(*masks, **options)))


def test_all_gives_the_metrics_that_apply():
    of_volumes, of_pictures = (set(segscore.score(*pair(shape=shape), metrics="all")[1]) for shape in ((9, 9, 9), FLAT))
    assert of_pictures - of_volumes == {"boundary_iou"} and {"dice", "apl"} < of_volumes
    assert not of_volumes & {"nsd", "pq", "map", "lesion_dice"}
    more = segscore.score_dataset(*zip(pair()), metrics="all", tolerance=1, instances="components")
    assert set(more.cases["0"][1]) == set(OF_VOLUMES) - {"lesion_dice", "lesion_hd95"}
    with pytest.raises(segscore.InputError, match="2D"):
        segscore.score(*pair(), metrics="boundary_iou")
