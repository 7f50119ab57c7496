"""The reference's outline on each slice, and how far each of its pixels is from the predicted outline there."""

from collections.abc import Callable, Sequence

import numpy as np

from segscore.arrays import Floats, offsets_of
from segscore.catalogue.intermediates import Outlines
from segscore.kernels.nearest import distances_to
from segscore.kernels.surfaces import Surface, trace_surface
from segscore.masks.padding import pad
from segscore.masks.runs import Runs
from segscore.masks.turning import turn
from segscore.metrics.distances import TOLERANCE_SLACK
from segscore.pairing.pair import Frame
from segscore.parallel import Workers


def measure_outlines(
    sides: Sequence[Runs], labels: int, frame: Frame, axis: int, workers: Workers, run_tolerances: Callable[[], Floats]
) -> Outlines:
    """The runs hold labels from 1. Slices run across `axis`; a 2D image is one slice."""
    shape, spacing = (1, *frame.shape)[-3:], (1.0, *frame.spacing)[-3:]
    axes = [axis, *(other for other in range(3) if other != axis)]
    in_plane = spacing[axes[1]], spacing[axes[2]]

    def outline(runs: Runs) -> Surface:
        turned = turn(runs, shape, axes, [False] * 3) if axis else runs
        return _by_slice(turned, tuple(shape[one] for one in axes), labels)

    reference, prediction = workers.map(outline, sides)
    distances, sizes = distances_to(reference, prediction, in_plane), np.diff(reference.offsets)
    distances[np.repeat(np.diff(prediction.offsets) == 0, sizes)] = np.inf
    label_of = np.repeat(np.arange(labels), sizes.reshape(labels, -1).sum(axis=1))

    def length_beyond(tolerance: float | None) -> Floats:
        limits = run_tolerances()[label_of] if tolerance is None else tolerance
        return np.asarray(np.bincount(label_of, distances > limits * TOLERANCE_SLACK, labels) * (sum(in_plane) / 2))

    return Outlines(length_beyond)


def _by_slice(runs: Runs, shape: tuple[int, ...], labels: int) -> Surface:
    """Outlines with an entry of `offsets` for each label on each slice.

    With their borders of zeros, the slices are traced as one tall 2D image.
    """
    padded = pad(runs, shape)
    slices, rows, columns = padded.shape
    traced = trace_surface(padded._replace(shape=(slices * rows, columns)), labels, of_cells=False)
    label_of = np.repeat(np.arange(labels), np.diff(traced.offsets))
    groups = label_of * slices + traced.points[:, 0] // rows
    return traced._replace(offsets=offsets_of(np.bincount(groups, minlength=labels * slices)))
