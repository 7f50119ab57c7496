"""Two sets of directed surface distances per label, and the reducers that read them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from segscore.arrays import Bytes, Floats, Ints, expand
from segscore.catalogue.intermediates import Distances
from segscore.kernels.nearest import nearest_distances
from segscore.kernels.reducers import first_reaching, totals
from segscore.kernels.surfaces import Surface
from segscore.metrics.areas import cell_areas
from segscore.parallel import Workers

# A cumulative area that equals the wanted share but for rounding has reached it.
SUM_ROUNDING = 1e-11
_THREADED_POINTS = 100_000
TOLERANCE_SLACK = 1 + 1e-6  # headers hold single precision, in which 0.8 mm is a little more than 0.8
_EQUAL_WEIGHTS = np.ones(1)


class Directed(NamedTuple):
    """From one surface to the other. Label `n` has the entries from `offsets[n]` up to `offsets[n + 1]`."""

    offsets: Ints
    distances: Floats
    kinds: Bytes
    areas: Floats  # by kind

    @property
    def sizes(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def linear_percentile(self, percent: float, precision: type[np.floating[Any]]) -> Floats:
        """Interpolate between two neighbouring ranks of points that weigh 1."""
        place = (self.sizes - 1).astype(precision) * precision(percent / 100)
        rank, fraction = np.divmod(place.astype(np.float64), 1)
        below, above = first_reaching(*self, rank + 0.5), first_reaching(*self, rank + 1.5)
        return np.asarray(below + (above - below) * fraction)

    def pooled_with(self, other: "Directed") -> "Directed":
        offsets = self.offsets + other.offsets
        distances = np.empty(offsets[-1])
        distances[expand(offsets[:-1], self.sizes)] = self.distances
        distances[expand(offsets[:-1] + self.sizes, other.sizes)] = other.distances
        return Directed(offsets, distances, np.zeros(distances.size, np.uint8), _EQUAL_WEIGHTS)


def measure_distances(
    surfaces: tuple[Surface, Surface],
    spacing: tuple[float, ...],
    convention: str,
    workers: Workers,
    run_tolerances: Callable[[], Floats] | None = None,
) -> Distances:
    """One search in each direction, from which every distance metric follows."""
    areas = cell_areas(spacing) if convention == "deepmind" else _EQUAL_WEIGHTS
    sides = []
    for surface, distances in zip(surfaces, nearest_distances(*surfaces, spacing, workers), strict=True):
        sides.append(Directed(surface.offsets, distances, surface.corners, areas))
    workers = workers.for_work(sides[0].distances.size, _THREADED_POINTS)
    in_both = (sides[0].sizes > 0) & (sides[1].sizes > 0)

    def sums_within(tolerances: Floats) -> Floats:
        """Axes: the four sums of `totals`, the directions, and the labels."""
        sums = workers.map(lambda side: totals(*side, tolerances), sides)
        return np.where(in_both, np.stack(sums, axis=1), np.nan)

    area, moment, _, largest = sums_within(np.zeros(in_both.size))

    def area_within(tolerance: float | None) -> Floats:
        if tolerance is None and run_tolerances:
            return np.asarray(sums_within(run_tolerances() * TOLERANCE_SLACK)[2])
        return np.asarray(sums_within(np.full(in_both.size, tolerance) * TOLERANCE_SLACK)[2])

    def percentile(percent: float) -> Floats:
        if percent == 100:
            return np.asarray(largest.max(axis=0))
        if convention == "medpy":
            found = [sides[0].pooled_with(sides[1]).linear_percentile(percent, np.float64)]
        elif convention == "monai":  # torch.quantile works out the rank in single precision
            found = workers.map(lambda side: side.linear_percentile(percent, np.float32), sides)
        else:
            wanted = area * (percent / 100 * (1 - SUM_ROUNDING))
            found = workers.map(lambda side: first_reaching(*sides[side], wanted[side]), (0, 1))
        return np.where(in_both, np.maximum(found[0], found[-1]), np.nan)

    return Distances(area, moment, largest, percentile, area_within)
