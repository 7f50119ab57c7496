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
def _ball_around(points: Points, steps: Floats) -> tuple[Floats, float]:
    """The centre of their box, and half its diagonal."""
    centre, square = np.empty(3), 0.0
    for axis in range(3):
        low = high = points[0, axis]
        for point in range(len(points)):
            low, high = min(low, points[point, axis]), max(high, points[point, axis])
        centre[axis] = (low + high) / 2
        square += ((high - low) / 2 * steps[axis]) ** 2
    return centre, math.sqrt(square)


@kernel
def contenders(
    points: Points, kinds: Bytes, areas: Floats, small: Points, steps: Floats, diagonal: float, share: float
) -> tuple[Ints, float]:
    """The points in doubt, and the area that must be reached among them for `share` of the whole.

    No two points are farther apart than `diagonal`.
    """
    centre, radius = _ball_around(small, steps)
    width = diagonal / (_SHELLS - 1)
    z_centre, y_centre, x_centre = centre[0], centre[1], centre[2]
    z_step, y_step, x_step = steps[0] / width, steps[1] / width, steps[2] / width
    shells = np.empty(len(points), np.uint16)
    for point in range(len(points)):
        z, y = (points[point, 0] - z_centre) * z_step, (points[point, 1] - y_centre) * y_step
        x = (points[point, 2] - x_centre) * x_step
        shells[point] = np.int32(math.sqrt(z * z + y * y + x * x))
    shell_areas = np.zeros(_SHELLS)
    for point in range(len(points)):
        shell_areas[shells[point]] += areas[kinds[point]]

    wanted, shell, reached = share * shell_areas.sum(), 0, shell_areas[0]
    while reached < wanted and shell < _SHELLS - 1:
        shell += 1
        reached += shell_areas[shell]
    doubt = int(min(2 * radius / width, _SHELLS)) + 2  # shells to either side
    inner, outer = max(shell - doubt, 0), shell + doubt
    in_doubt, count = np.empty(len(points), np.int64), 0
    for point in range(len(points)):
        if inner <= shells[point] <= outer:
            in_doubt[count] = point
            count += 1
    return in_doubt[:count], wanted - shell_areas[:inner].sum()
