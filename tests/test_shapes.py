"""Outlines, centres and topology, by hand and against naive twins."""

import math

import numpy as np
import pytest
from scipy import ndimage

import segscore
from tests.helpers import pair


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
