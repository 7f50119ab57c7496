"""Which points of a large surface could be at a given rank by their distance from a small one.

The small surface lies within some radius of its centre, so a point's distance from it is within that radius of the
point's distance from the centre. Only the points in one thin shell around the centre are then in doubt.
"""

import math

import numpy as np

from segscore.arrays import Bytes, Floats, Ints, Points
from segscore.jit import helper, kernel

_SHELLS = 4096


@helper
def _centre_of(points: Points) -> Floats:
    """Of their box."""
    centre = np.empty(3)
    for axis in range(3):
        low = high = points[0, axis]
        for point in range(len(points)):
            low, high = min(low, points[point, axis]), max(high, points[point, axis])
        centre[axis] = (low + high) / 2
    return centre


@helper
def _reaches(points: Points, centre: Floats, steps: Floats) -> tuple[Floats, float]:
    """Each point's distance from the centre, and the largest."""
    reaches, farthest = np.empty(len(points)), 0.0
    for point in range(len(points)):
        z, y = (points[point, 0] - centre[0]) * steps[0], (points[point, 1] - centre[1]) * steps[1]
        x = (points[point, 2] - centre[2]) * steps[2]
        reaches[point] = math.sqrt(z * z + y * y + x * x)
        farthest = max(farthest, reaches[point])
    return reaches, farthest


@kernel
def contenders(
    points: Points, kinds: Bytes, areas: Floats, small: Points, steps: Floats, share: float
) -> tuple[Ints, float]:
    """The points in doubt, and the area that must be reached among them for `share` of the whole."""
    centre = _centre_of(small)
    radius = _reaches(small, centre, steps)[1]
    reaches, farthest = _reaches(points, centre, steps)
    width = farthest / (_SHELLS - 1) + 1e-12
    shell_areas, total = np.zeros(_SHELLS), 0.0
    for point in range(len(points)):
        shell_areas[int(reaches[point] / width)] += areas[kinds[point]]
        total += areas[kinds[point]]
    shell, reached = 0, shell_areas[0]
    while reached < share * total and shell < _SHELLS - 1:
        shell += 1
        reached += shell_areas[shell]

    inner, outer = (shell - 1) * width - 2 * radius, (shell + 2) * width + 2 * radius
    in_doubt, count, wanted = np.empty(len(points), np.int64), 0, share * total
    for point in range(len(points)):
        if reaches[point] < inner:
            wanted -= areas[kinds[point]]
        elif reaches[point] <= outer:
            in_doubt[count] = point
            count += 1
    return in_doubt[:count], wanted
