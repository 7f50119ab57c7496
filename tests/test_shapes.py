"""Outlines, centres and topology, by hand and against naive twins."""

import math

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import euler_number

import segscore
from tests.helpers import blobs, pair


def naive_path_length(reference, prediction, spacing, tolerance):
    axis = int(np.argmax(spacing))
    in_plane, pixels = np.delete(spacing, axis), 0
    for own, other in zip(np.moveaxis(reference, axis, 0), np.moveaxis(prediction, axis, 0), strict=True):
        outline, predicted = (np.argwhere(mask & ~ndimage.binary_erosion(mask)) * in_plane for mask in (own, other))
        pixels += sum(all(math.dist(point, target) > tolerance for target in predicted) for point in outline)
    return pixels * in_plane.mean()


@pytest.mark.parametrize("seed", range(6))
def test_path_length_and_centroids_equal_their_naive_twins(seed):
    reference, prediction = pair(seed)
    spacing = np.roll([0.7, 1.1, 3], seed)
    scores = segscore.score(reference, prediction, spacing=spacing, metrics="apl,apl1.5,centroid_distance")
    for label in (1, 2):
        masks = reference == label, prediction == label
        centres = [np.argwhere(mask).mean(axis=0) * spacing for mask in masks]
        lengths = [naive_path_length(*masks, spacing, tolerance) for tolerance in (0, 1.5)]
        assert list(scores[label].values()) == pytest.approx([*lengths, math.dist(*centres)])


def test_contour_metrics_by_hand():
    reference, prediction = np.zeros((2, 12, 9), np.uint8)
    reference[1:5, 1:5], prediction[1:5, 1:7] = 1, 1  # two pixels of the right side are no longer outline
    reference[8:10, 1:3], prediction[8, 7] = 2, 3
    metrics = "apl,apl2,centroid_distance,abs_volume_error,relative_volume_error"
    scores = segscore.score(reference, prediction, spacing=(2, 2), metrics=metrics, labels="1-4")
    assert list(scores[1].values()) == [4, 0, 2, 32, 0.5]
    assert list(scores[2].values()) == [8, 8, 30, 16, -1]  # missed: the whole outline, and the diagonal
    assert list(scores[3].values()) == pytest.approx([0, 0, 30, 4, math.nan], nan_ok=True)
    assert list(scores[4].values()) == pytest.approx([math.nan] * 3 + [0, math.nan], nan_ok=True)


def test_several_tolerances_equal_single_runs():
    together = segscore.score(*pair(), metrics="nsd1,nsd2,apl1")[1]
    for name, value in together.items():
        assert value == segscore.score(*pair(), metrics=name[:3], tolerance=int(name[3]))[1][name[:3]]
    assert together["nsd1"] < together["nsd2"]


def naive_betti(mask):
    parts = ndimage.label(mask, np.ones((3,) * mask.ndim))[1]
    cavities = ndimage.label(~np.pad(mask, 1))[1] - 1 if mask.ndim == 3 else 0
    return np.array([parts, parts + cavities - euler_number(mask, mask.ndim)])


@pytest.mark.parametrize("shape", [(20, 23), (9, 10, 11)])
@pytest.mark.parametrize("seed", range(8))
def test_betti_errors_equal_scikit_images_counts(shape, seed):
    shares = np.roll([0.15, 0.25, 0.6], seed)
    reference, prediction = np.random.default_rng(seed).choice(3, (2, *shape), p=shares)
    for other in (prediction, 0 * prediction):
        scores = segscore.score(reference, other, metrics="betti0_error,betti1_error", spacing=[1] * len(shape))
        for label in (1, 2):
            assert (
                list(scores[label].values())
                == abs(naive_betti(reference == label) - naive_betti(other == label)).tolist()
            )


def test_a_broken_ring_and_a_hollow_ball():
    ring, shell = np.ones((2, 5, 5, 5), np.uint8)
    ring[:, 2, 2], shell[2, 2, 2] = 0, 0
    broken = ring.copy()
    broken[:, 2] = 0
    metrics = "betti0_error,betti1_error"
    assert list(segscore.score(ring, broken, metrics=metrics)[1].values()) == [1, 1]
    assert list(segscore.score(shell, np.ones_like(shell), metrics=metrics)[1].values()) == [0, 0]


@pytest.mark.parametrize("shape", [(20, 25), (90, 100), (170, 160), (3, 400)])
def test_boundary_iou_equals_erosion(shape):
    reference = blobs(1, shape, smoothness=9)
    prediction, steps = np.roll(reference, (1, 2), (0, 1)), max(1, round(0.02 * math.hypot(*shape)))
    scores = segscore.score(reference, prediction, metrics="boundary_iou", labels="all")
    for label in scores:
        masks = reference == label, prediction == label
        a, b = (mask & ~ndimage.binary_erosion(mask, np.ones((3, 3)), steps) for mask in masks)
        assert scores[label]["boundary_iou"] == (a & b).sum() / (a | b).sum()


def test_boundary_iou_by_hand():
    reference, prediction = np.zeros((2, 8, 8), np.uint8)
    reference[1:5, 1:5], prediction[1:5, 2:6] = 1, 1  # rings of 12 pixels that share 3 at the top and the bottom
    assert segscore.score(reference, prediction, metrics="boundary_iou")[1]["boundary_iou"] == 6 / 18
