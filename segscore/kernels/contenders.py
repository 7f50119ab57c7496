"""Which points of a large surface could be at a given rank by their distance from a small one.

The small surface lies within `radius` of `centre`, so a point's distance from it is within `radius` of the point's
distance from `centre`. Only the points in one thin shell around the centre are then in doubt.
"""

import math

import numpy as np

from segscore.arrays import Bytes, Floats, Ints, Points
from segscore.jit import kernel

_SHELLS = 4096


@kernel
def contenders(
    points: Points, kinds: Bytes, areas: Floats, steps: Floats, centre: Floats, radius: float, share: float
) -> tuple[Ints, float]:
    """The points in doubt, and the area that must be reached among them for `share` of the whole."""
    reaches, farthest = np.empty(len(points)), 0.0
    for point in range(len(points)):
        z, y = (points[point, 0] - centre[0]) * steps[0], (points[point, 1] - centre[1]) * steps[1]
        x = (points[point, 2] - centre[2]) * steps[2]
        reaches[point] = math.sqrt(z * z + y * y + x * x)
        farthest = max(farthest, reaches[point])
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
