"""The metrics of cell and lesion papers, and the presets of their challenges."""

import math

import numpy as np
import pytest
from scipy import ndimage, optimize
from skimage import metrics as skimage

import segscore
from tests import naive
from tests.helpers import blobs, csv_rows, run, save

CELLS = "ap30,ap50,map,aji,seg,vi_split,vi_merge,rand_error,instance_count_error,missed_volume,false_volume"


def naive_scores(reference, prediction):
    ours, theirs = ([mask == value for value in np.unique(mask)[1:]] for mask in (reference, prediction))
    shared = np.array([[(a & b).sum() for b in theirs] for a in ours])
    union = np.array([[(a | b).sum() for b in theirs] for a in ours])
    iou, sizes = shared / union, np.array([a.sum() for a in ours])

    def precision(least):
        tp = (iou >= least)[optimize.linear_sum_assignment(iou >= least, maximize=True)].sum()
        return tp / (len(ours) + len(theirs) - tp)

    best = {
        row: max(range(len(theirs)), key=lambda column: (iou[row, column], shared[row, column]))
        for row in np.flatnonzero(iou.any(axis=1))
    }
    unused = sizes[~iou.any(axis=1)].sum() + sum(
        b.sum() for column, b in enumerate(theirs) if column not in best.values()
    )
    split, merge = skimage.variation_of_information(reference, prediction, ignore_labels=[0])
    return {
        "ap30": precision(0.3),
        "ap50": precision(0.5),
        "map": np.mean([precision(least / 100) for least in range(50, 100, 5)]),
        "aji": sum(shared[cell] for cell in best.items()) / (sum(union[cell] for cell in best.items()) + unused),
        "seg": (iou * (2 * shared > sizes[:, None])).sum() / len(ours),
        "vi_split": split,
        "vi_merge": merge,
        "rand_error": skimage.adapted_rand_error(reference, prediction)[0],
        "instance_count_error": abs(len(ours) - len(theirs)),
        "missed_volume": sizes[~iou.any(axis=1)].sum(),
        "false_volume": sum(b.sum() for b in theirs if not reference[b].any()),
    }


@pytest.mark.parametrize("seed", range(8))
def test_each_equals_its_naive_twin(seed):
    reference = blobs(seed, (40, 40), 12, 3)
    prediction = np.where(blobs(seed + 50, (40, 40), 1, 4), blobs(seed + 99, (40, 40), 15, 3), np.roll(reference, 1, 0))
    found = segscore.score(reference, prediction, instances="ids", match="touch", metrics=CELLS)["foreground"]
    assert found == pytest.approx(naive_scores(reference, prediction))


def test_a_split_a_miss_and_a_false_object_by_hand():
    reference, prediction = [[1, 1, 1, 1, 0, 2, 2, 0, 0]], [[5, 5, 5, 6, 0, 0, 0, 0, 7]]
    scores = segscore.score(reference, prediction, instances="ids", metrics=CELLS)
    entropy = 4 / 6 * (2 - 0.75 * math.log2(3))
    # One match at an IoU of 0.75. Of 7 pairs of voxels in reference objects, 4 stay together.
    assert list(scores["foreground"].values()) == pytest.approx(
        [1 / 4, 1 / 4, 0.15, 3 / 8, 3 / 8, entropy, 0, 3 / 11, 1, 2, 2]
    )
    rows = [(row["id"], row["partner"], row["iou"], row["closest"], row["closest_iou"]) for row in scores.objects()]
    assert rows[2:] == [(5, 1, 0.75, 1, 0.75), (6, None, 0, 1, 0.25), (7, None, 0, None, 0)]

    touching = segscore.score(reference, prediction, instances="ids", match="touch")["foreground"]
    assert [touching[f"instance_{name}"] for name in ("tp", "fp", "fn", "precision", "f1")] == [1, 1, 1, 2 / 3, 1 / 2]


def test_pooling_sums_the_objects_of_all_cases():
    report = segscore.score_dataset(
        [[[1, 0, 2, 0, 3]], [[4, 4]]], [[[1, 0, 2, 0, 3]], [[0, 0]]], instances="ids", metrics="map,aji,seg"
    )
    assert [report.mean("map"), *map(report.pooled, ("map", "aji", "seg"))] == pytest.approx([0.5, 0.75, 0.6, 0.75])


@pytest.mark.parametrize(("connectivity", "rank", "axes"), [(4, 1, 2), (8, 2, 2), (6, 1, 3), (18, 2, 3), (26, 3, 3)])
def test_connectivity_equals_scipys(connectivity, rank, axes):
    mask = np.random.default_rng(0).random((16,) * axes) < 0.3 / (axes - 1) ** 2
    objects = segscore.score(mask, mask, instances="components", connectivity=connectivity).objects()
    labelled = ndimage.label(mask, ndimage.generate_binary_structure(axes, rank))[0]
    assert [row["voxels"] for row in objects if row["side"] == "reference"] == np.bincount(labelled.ravel())[
        1:
    ].tolist()


def test_a_binary_masks_parts_are_its_objects_against_ids():
    ids, binary = [[1, 1, 0, 2, 0, 3]], [[255, 255, 0, 255, 0, 0]]
    for sides, wanted in (((ids, binary), [2, 0, 1]), ((binary, ids), [2, 1, 0])):
        assert list(segscore.score(*sides, instances="ids")["foreground"].values())[:3] == wanted


def test_lesions_that_share_one_large_part(folder):
    reference, prediction = np.zeros((2, 8, 40, 40), np.uint8)
    reference[3:5, 2::9, 3::9], prediction[1:6, :31], prediction[3, 37:, 3] = 1, 1, 1
    reference[3, 32:36, 3] = 1  # joins the lesion before it and the one after it
    scores = segscore.score(
        reference,
        prediction,
        spacing=(2, 1, 0.7),
        metrics="lesion_dice,lesion_hd95",
        lesion_dilation=1,
        lesion_volume=0,
    )
    wanted = naive.lesions(reference > 0, prediction > 0, (2, 1, 0.7), 1, 0)
    assert scores[1] == pytest.approx({name: wanted[name] for name in scores[1]})
    text = " ".join(
        segscore.score(reference, prediction, instances="lesions", lesion_dilation=1, lesion_volume=2).render().split()
    )
    assert "BraTS 2023 rules (2 reference parts joined to others, 23 small lesions dropped)" in text


@pytest.mark.parametrize(
    ("preset", "reference", "scan", "prediction", "wanted"),
    [
        ("kits23", "case_0{0}/segmentation", "case_0{0}/imaging", "case_0{0}", {"dice": 0.4}),
        (
            "isles22",
            "derivatives/sub-{0}/ses-1/sub-{0}_ses-1_msk",
            "sub-{0}/ses-1/dwi/sub-{0}_ses-1_dwi",
            "sub-{0}_ses-1",
            {"dice": 0.4, "abs_volume_error": 1, "instance_count_error": 1, "instance_f1": 2 / 3},
        ),
        ("autopet", "PETCT_{0}/study/SEG", "PETCT_{0}/study/SUV", "PETCT_{0}", {"missed_volume": 1, "false_volume": 1}),
        ("autopet", "labelsTr/fdg_{0}", "imagesTr/fdg_{0}_0000", "fdg_{0}", {"missed_volume": 1, "false_volume": 1}),
    ],
)
def test_a_preset_pairs_its_download(folder, preset, reference, scan, prediction, wanted):
    actual, predicted = np.zeros((2, 6, 6, 6), np.uint8)
    actual[1, 1, 1] = actual[2, 2, 2] = predicted[1, 1, 1] = 1  # one object at 26, and two at 18
    predicted[4, 4, 3:5] = (1, preset == "isles22")
    actual[5, 0, 0] = preset == "kits23"
    if preset == "autopet":
        wanted = wanted | {"dice": 0.5}
    for case in (1, 2):
        (
            save(f"ref/{reference.format(case)}.nii.gz", actual, np.eye(4)),
            save(f"ref/{scan.format(case)}.nii.gz", actual * 0.3),
        )
        save(f"pred/{prediction.format(case)}.nii.gz", predicted, np.eye(4))
    rows = csv_rows(run("score", "ref", "pred", "--preset", preset, "--format", "csv").stdout)
    assert len({row["case"] for row in rows}) == 2
    assert {name: float(rows[0][name]) for name in wanted} == pytest.approx(wanted)


def test_seg_needs_more_than_half():
    assert segscore.score([[2, 2, 2, 2]], [[2, 2, 3, 3]], instances="ids", metrics="seg")["foreground"]["seg"] == 0


def test_kits_has_a_tolerance_for_each_region():
    reference = np.pad(np.full((4, 4, 4), 2, np.uint8), 2)
    for step, are_within in ((1.03, [True] * 3), (1.13, [False, True, True]), (1.14, [False, False, True])):
        scores = segscore.score(reference, np.roll(reference, 1, 0), preset="kits23", spacing=[step] * 3)
        assert [row["nsd"] == pytest.approx(1) for row in scores.values()] == are_within


def test_the_counts_of_joined_and_dropped_lesions_follow_a_later_choice_of_labels(tmp_path):
    mask = np.zeros((30, 30, 8), "u1")
    mask[2:6, 2:6, 2:6] = mask[7:11, 2:6, 2:6] = 1  # two parts of one lesion
    mask[20, 20, 4] = mask[2, 20, 4] = 2  # two lesions that are too small
    segscore.score_dataset([mask] * 3, [mask] * 3, instances="lesions").save(tmp_path / "a.json")
    for labels, joined, dropped in (("1,2", 3, 6), ("1", 3, 0), ("2", 0, 6)):
        for files in ([tmp_path / "a.json"], [tmp_path / "a.json"] * 2):  # alone, and as two seeds
            text = " ".join(segscore.load_results({"model": files}, labels=labels).render().split())
            assert f"({joined} reference parts joined to others, {dropped} small lesions dropped)" in text


@pytest.mark.parametrize("option", [{"connectivity": 6}, {"match": "touch"}, {"match": 0.3}])
def test_an_option_for_objects_is_refused_where_there_are_none(option):
    with pytest.raises(segscore.UsageError, match='is for objects; give instances="components"'):
        segscore.score(*np.ones((2, 4, 4), int), metrics="betti0_error", **option)
