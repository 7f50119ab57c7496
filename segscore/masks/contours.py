"""From closed contours straight to runs. A voxel is inside if its centre is, even-odd over its slice's contours."""

import math

import numpy as np

from segscore import limits
from segscore.arrays import Floats, Ints
from segscore.jit import kernel
from segscore.masks.runs import Runs


def fill_contours(points: Floats, offsets: Ints, slices: Ints, shape: tuple[int, ...]) -> Runs:
    """Contour `n` lies on `slices[n]`, and has the (row, column) points from `offsets[n]` up to `offsets[n + 1]`.

    Each row is crossed an even number of times, so the sorted crossings of all rows are where the runs change.
    """
    depth, rows, columns = shape
    count = _crossings(points, offsets, slices, depth, rows, columns, np.empty(0, np.int64))
    limits.check(count, limits.RUNS, "runs")
    crossings = np.empty(count, np.int64)
    _crossings(points, offsets, slices, depth, rows, columns, crossings)
    crossings.sort()
    return Runs.of_strips(crossings[::2], crossings[1::2] - crossings[::2], 1, math.prod(shape))


@kernel
def _crossings(points: Floats, offsets: Ints, slices: Ints, depth: int, rows: int, columns: int, found: Ints) -> int:
    """Write the first voxel at or past each crossing of an edge and a row. With no room for them, only count."""
    count = 0
    for contour in range(slices.size):
        if not 0 <= slices[contour] < depth:
            continue
        previous = offsets[contour + 1] - 1
        for point in range(offsets[contour], offsets[contour + 1]):
            # From the lower end, so that a keyhole's two passes cross at the very same place.
            low, high = (point, previous) if points[point, 0] < points[previous, 0] else (previous, point)
            first_row = math.ceil(min(max(points[low, 0], 0.0), rows))
            for row in range(first_row, math.ceil(min(max(points[high, 0], 0.0), rows))):
                if found.size:
                    share = (row - points[low, 0]) / (points[high, 0] - points[low, 0])
                    column = points[low, 1] + share * (points[high, 1] - points[low, 1])
                    found[count] = (slices[contour] * rows + row) * columns + math.ceil(min(max(column, 0.0), columns))
                count += 1
            previous = point
    return count
