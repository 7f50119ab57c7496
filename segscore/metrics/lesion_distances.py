"""HD95 between each lesion and the predicted parts that it touches. A part may serve thousands of lesions."""

import math
from collections.abc import Sequence

import numpy as np

from segscore.arrays import Bytes, Floats, Ints, Points, expand, offsets_of
from segscore.kernels.contenders import contenders
from segscore.kernels.nearest import distances_to
from segscore.kernels.reducers import first_reaching
from segscore.kernels.surfaces import Surface, trace_surface
from segscore.metrics.areas import cell_areas
from segscore.metrics.distances import SUM_ROUNDING
from segscore.metrics.objects import Numbered
from segscore.parallel import Workers

_SHARE = 0.95 * (1 - SUM_ROUNDING)


def lesion_hd95(
    lesions: Numbered, parts: Numbered, lesion_of: Ints, part_of: Ints, spacing: tuple[float, ...], workers: Workers
) -> Floats:
    """For each lesion in `lesion_of`, in order. No cell lies on two parts, so each is traced and searched once."""
    if not lesion_of.size:
        return np.empty(0)
    own, predicted = (trace_surface(side.padded, side.ids.size, of_cells=True) for side in (lesions, parts))
    areas, steps = cell_areas(spacing), np.array([spacing[0], spacing[-2], spacing[-1]])
    diagonal = math.hypot(*np.multiply(lesions.padded.shape, spacing))
    touched, firsts = np.unique(lesion_of, return_index=True)
    lesion_areas = np.add.reduceat(areas[own.corners], own.offsets[:-1])
    distances = _to_parts(own, predicted, lesion_of, part_of, spacing)
    outwards = first_reaching(own.offsets, distances, own.corners, areas, lesion_areas * _SHARE)[touched]

    def inwards(task: tuple[int, Ints]) -> float:
        lesion, (points, kinds) = _points_of(own, task[:1])[0], _points_of(predicted, task[1].tolist())
        in_doubt, wanted = contenders(points, kinds, areas, lesion, steps, diagonal, _SHARE)
        if task[1].size > 1:
            in_doubt = in_doubt[np.argsort(_flat(points.take(in_doubt, axis=0)), kind="stable")]
        source = Surface(np.array([0, in_doubt.size]), points.take(in_doubt, axis=0), kinds.take(in_doubt))
        found = distances_to(source, Surface(np.array([0, len(lesion)]), lesion, kinds[:0]), spacing)
        return float(first_reaching(source.offsets, found, source.corners, areas, np.array([wanted]))[0])

    tasks = list(zip(touched.tolist(), np.split(part_of, firsts[1:]), strict=True))
    return np.maximum(outwards, workers.map(inwards, tasks))


def _points_of(surface: Surface, labels: Sequence[int]) -> tuple[Points, Bytes]:
    spans = [slice(surface.offsets[label], surface.offsets[label + 1]) for label in labels]
    if len(spans) == 1:
        return surface.points[spans[0]], surface.corners[spans[0]]
    points = np.concatenate([surface.points[span] for span in spans])
    return points, np.concatenate([surface.corners[span] for span in spans])


def _flat(points: Points) -> Ints:
    """Numbers that rise in C order, in which the search needs its points."""
    planes, lines, columns = points.T
    return np.asarray((planes * np.int64(lines.max() + 1) + lines) * (columns.max() + 1) + columns)


def _to_parts(own: Surface, predicted: Surface, lesion_of: Ints, part_of: Ints, spacing: tuple[float, ...]) -> Floats:
    """From each point of a lesion to the nearest of its parts. Each part is searched for all its lesions at once."""
    sizes = np.diff(own.offsets)[lesion_of]
    entries, owners = expand(own.offsets[lesion_of], sizes), np.repeat(part_of, sizes)
    entries = entries[np.lexsort((_flat(own.points)[entries], owners))]
    offsets = offsets_of(np.bincount(owners, minlength=predicted.offsets.size - 1))
    found = distances_to(Surface(offsets, own.points.take(entries, axis=0), own.corners[:0]), predicted, spacing)
    nearest = np.zeros(len(own.points))
    nearest[entries] = np.inf
    np.minimum.at(nearest, entries, found)
    return nearest
