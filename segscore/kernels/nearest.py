"""The exact distance from each point of one surface to the nearest point of another.

A sweep through the planes keeps, for each column along the first axis, the nearest target behind
and ahead. That leaves a 2D search in each plane, within an upper bound that a neighbouring point's
distance gives. A small window is scanned whole. A large one is scanned line by line, and once a
line's scans have cost as much as solving it for every position would, it is solved by a lower
envelope of parabolas (Felzenszwalb and Huttenlocher, 2012). So a far point costs one read per line.

    one column along z                    one plane, seen from above

      behind   plane   ahead              top     +-----------+
    ----x--------|-------x---> z                  | .   .   . |    . a column, with its z_square
        `--------'                                | .   p   . |    p the point
      its square is the z_square          bottom  +-----------+    the window reaches as far as the bound
                                                first        last
"""

import functools
import math
from typing import Any

import numpy as np

from segscore.arrays import Floats, Ints, Points
from segscore.jit import helper, kernel
from segscore.kernels.surfaces import Surface
from segscore.lanes import FLOAT_LANES, window_minimum
from segscore.parallel import Workers

_THREADED_POINTS = 10_000
_FAR = 1e30  # beyond any squared distance
_NO_PLANE = 2**29
_ZERO, _ONE = np.uint64(0), np.uint64(1)  # unsigned indices spare numba's test for negative ones
_SMALL_WINDOW = 4000  # columns; the costs below are in columns too
_SCAN_OVERHEAD = 60
_SOLVE_COST = 18  # per position


def nearest_distances(
    first: Surface, second: Surface, spacing: tuple[float, ...], workers: Workers
) -> tuple[Floats, Floats]:
    """Both directions, label by label. Points of a label that the other surface lacks get 0."""
    steps = (spacing[0], spacing[-2], spacing[-1])
    forward, backward = np.zeros(len(first.points)), np.zeros(len(second.points))
    workers = workers.for_work(forward.size + backward.size, _THREADED_POINTS)
    searches = [
        functools.partial(_search_labels, *source[:2], *target[:2], part.start, part.stop, *steps, found)
        for source, target, found in ((first, second, forward), (second, first, backward))
        for part in workers.split(found.size)
    ]
    workers.map(lambda search: search(), searches)
    return forward, backward


def distances_to(source: Surface, target: Surface, spacing: tuple[float, ...]) -> Floats:
    """One direction of `nearest_distances`."""
    found = np.zeros(len(source.points))
    _search_labels(*source[:2], *target[:2], 0, found.size, spacing[0], spacing[-2], spacing[-1], found)
    return found


@kernel
def _search_labels(
    offsets: Ints,
    points: Points,
    target_offsets: Ints,
    targets: Points,
    start: int,
    stop: int,
    z_step: float,
    y_step: float,
    x_step: float,
    found: Floats,
) -> None:
    for label in range(offsets.size - 1):
        first, last = max(start, offsets[label]), min(stop, offsets[label + 1])
        label_targets = targets[target_offsets[label] : target_offsets[label + 1]]
        if first < last and len(label_targets):
            _search(points[first:last], label_targets, z_step, y_step, x_step, found[first:last])


@helper
def _box(points: Points) -> tuple[int, int, int, int]:
    """The lowest y and x, and the extent along each."""
    y_low = y_high = points[0, 1]
    x_low = x_high = points[0, 2]
    for point in range(len(points)):
        y_low, y_high = min(y_low, points[point, 1]), max(y_high, points[point, 1])
        x_low, x_high = min(x_low, points[point, 2]), max(x_high, points[point, 2])
    return y_low + 0, x_low + 0, y_high - y_low + 1, x_high - x_low + 1


@helper
def _filled(size: int, value: float) -> Floats:
    array = np.empty(size)  # np.full compiles much more slowly
    for index in range(size):
        array[index] = value
    return array


@helper
def _squares(size: int, middle: int, step: float) -> Floats:
    array = np.empty(size)
    for index in range(size):
        array[index] = ((index - middle) * step) ** 2
    return array


@helper
def _columns(targets: Points, y_low: int, x_low: int, lines: int, stride: int) -> tuple[Points, Points, Points, Ints]:
    """The planes behind and ahead in each column before the sweep, the plane that follows each target in
    its column, and each line's first and last column."""
    behind, ahead = np.empty(lines * stride, np.int32), np.empty(lines * stride, np.int32)
    for index in range(behind.size):
        behind[index], ahead[index] = -_NO_PLANE, _NO_PLANE
    following = np.empty(len(targets), np.int32)
    for index in range(len(targets) - 1, -1, -1):
        target = np.uint64(index)
        column = np.uint64((targets[target, 1] - y_low) * stride + targets[target, 2] - x_low)
        following[target], ahead[column] = ahead[column], targets[target, 0]
    spans = np.empty((lines, 2), np.int64)
    for line in range(lines):
        first, last = 0, stride - 1
        while first < stride and ahead[line * stride + first] == _NO_PLANE:
            first += 1
        while last >= first and ahead[line * stride + last] == _NO_PLANE:
            last -= 1
        spans[line, 0], spans[line, 1] = first, last
    return behind, ahead, following, spans


@helper
def _search(points: Points, targets: Points, z_step: float, y_step: float, x_step: float, found: Floats) -> None:
    # From here on, x and y count from the targets' corner, and `place` from the leftmost point.
    y_low, x_low, lines, width = _box(targets)
    own_y_low, place_low, own_lines, places = _box(points)
    stride = width + FLOAT_LANES  # scans read whole vectors
    behind, ahead, following, spans = _columns(targets, y_low, x_low, lines, stride)

    # The squared distance to a column's nearest target is the sum of an entry from each of these.
    y_middle, x_middle = own_y_low - y_low + own_lines - 1, place_low - x_low + places - 1
    z_squares = _filled(lines * stride, _FAR)
    y_squares, x_squares = _squares(lines + own_lines, y_middle, y_step), _squares(stride + places, x_middle, x_step)

    line_plane = _filled(lines, -1.0)  # the plane that a line's z_squares and budget are for
    budget = np.empty(lines)  # what scans of a line may still cost; negative once it is solved
    solved, envelope = np.empty((lines, places)), np.empty((3, width + 1))
    recent = np.empty(places + 2)  # the distance of this plane's last point at each place, less its y
    least_step, per_y, per_x = min(z_step, y_step, x_step), 1 / y_step, 1 / x_step
    across, along = np.uint64(stride * (y_step == least_step)), np.uint64(x_step == least_step)
    plane, passed, fresh_top, fresh_bottom = -1, _ZERO, 0, 0  # the fresh lines are known to be for this plane

    for point in range(np.uint64(len(points))):
        if points[point, 0] != plane:
            plane, fresh_top, fresh_bottom = points[point, 0], 0, 0
            passed = _pass_targets(targets, following, passed, plane, y_low, x_low, stride, behind, ahead)
            for index in range(recent.size):
                recent[index] = _FAR
        y, x, place = points[point, 1] - y_low, points[point, 2] - x_low, np.uint64(points[point, 2] - place_low)
        here = place + _ONE

        # Most points of a good prediction are on a target, or one smallest step from one.
        gap = _NO_PLANE
        if 0 <= y < lines and 0 <= x < width:
            column = np.uint64(y * stride + x)
            if behind[column] == plane:
                recent[here] = -y * y_step
                continue
            gap = min(plane - behind[column], ahead[column] - plane)
            is_adjacent = (gap == 1) & (z_step == least_step)
            if 0 < y < lines - 1 and x > 0:
                beside = max(behind[column - across], behind[column + across])
                is_adjacent |= max(beside, max(behind[column - along], behind[column + along])) == plane
            if is_adjacent:
                found[point], recent[here] = least_step, least_step - y * y_step
                continue

        # The distance is at most a neighbour's plus the way to it, and at most that along the point's own column.
        bound = min(recent[here], min(recent[place], recent[here + _ONE]) + x_step) + y * y_step
        bound = min(bound, gap * z_step if gap < _NO_PLANE // 2 else _FAR**0.5) * 1.000001  # a margin for rounding
        top, bottom = _within_reach(y, bound * per_y, lines)
        first, last = _within_reach(x, bound * per_x, width)

        stale = fresh_bottom if fresh_top <= top <= fresh_bottom else top
        fresh_top, fresh_bottom = fresh_top if stale > top else top, max(stale, bottom)
        for line in range(np.uint64(stale), np.uint64(bottom)):
            if line_plane[line] != plane:
                begin, length = np.int64(line) * stride + spans[line, 0], spans[line, 1] + 1 - spans[line, 0]
                line_plane[line], budget[line] = plane, _SOLVE_COST * (length + places) + 4 * _SCAN_OVERHEAD
                _fill_z_squares(z_squares, behind, ahead, np.uint64(begin), np.uint64(length), plane, z_step)

        if (bottom - top) * (last - first) <= _SMALL_WINDOW:
            window = top * stride + first, stride, bottom - top, last - first
            best = window_minimum(z_squares, window, y_squares, top - y + y_middle, x_squares, first - x + x_middle)
        else:
            squares = z_squares, y_squares, x_squares, stride, y_middle - y, x_middle - x
            where = y, x, np.int64(place), top, bottom
            best = _search_by_lines(bound**2, where, squares, x_step, spans, budget, solved, envelope)
        found[point] = math.sqrt(best)
        recent[here] = found[point] - y * y_step


@helper
def _pass_targets(
    targets: Points,
    following: Points,
    passed: Any,
    plane: int,
    y_low: int,
    x_low: int,
    stride: int,
    behind: Points,
    ahead: Points,
) -> Any:
    """Move the sweep on to a plane. Gives how many targets now lie on it or behind it."""
    while passed < np.uint64(len(targets)) and targets[passed, 0] <= plane:
        column = np.uint64((targets[passed, 1] - y_low) * stride + targets[passed, 2] - x_low)
        behind[column], ahead[column] = targets[passed, 0], following[passed]
        passed += _ONE
    return passed


@helper
def _within_reach(middle: int, reach: float, length: int) -> tuple[int, int]:
    steps = int(min(reach, _NO_PLANE))
    return max(middle - steps, 0), min(middle + steps + 1, length)


@helper
def _fill_z_squares(
    z_squares: Floats, behind: Points, ahead: Points, begin: Any, length: Any, plane: int, z_step: float
) -> None:
    """For the columns of one line, the squared distance from the plane to their nearest target."""
    for column in range(begin, begin + length):
        planes = np.int32(min(np.int32(plane - behind[column]), np.int32(ahead[column] - plane)))
        z_squares[column] = (planes * z_step) ** 2 if planes < _NO_PLANE // 2 else _FAR


@helper
def _search_by_lines(
    best: float,
    where: tuple[int, int, Any, int, int],
    squares: tuple[Floats, Floats, Floats, int, int, int],
    x_step: float,
    spans: Ints,
    budget: Floats,
    solved: Floats,
    envelope: Floats,
) -> float:
    """Go outwards from the point's line, up and then down, while a line could still hold something nearer."""
    y, x, place, top, bottom = where
    z_squares, y_squares, x_squares, stride, y_shift, x_shift = squares
    for direction in range(-1, 2, 2):
        row = min(max(y, top), bottom - 1) + (direction > 0)
        while top <= row < bottom and y_squares[np.uint64(row + y_shift)] < best:
            line, y_square = np.uint64(row), y_squares[np.uint64(row + y_shift)]
            if budget[line] < 0:
                best = min(best, y_square + solved[line, np.uint64(place)])
            else:
                reach = int(min(math.sqrt(best - y_square) / x_step, _NO_PLANE)) + 1
                first = max(spans[line, 0], x - reach)
                columns = max(min(spans[line, 1], x + reach) + 1 - first, 0)
                window = row * stride + first, stride, 1, columns
                best = min(
                    best, window_minimum(z_squares, window, y_squares, row + y_shift, x_squares, first + x_shift)
                )
                budget[line] -= columns + _SCAN_OVERHEAD
                if budget[line] < 0:
                    heights = z_squares[row * stride : row * stride + spans[line, 1] + 1]
                    _solve_line(heights, spans[line, 0], x_step, x - place, envelope, solved[row])
            row += direction
    return best


@helper
def _solve_line(z_squares: Floats, first: int, x_step: float, first_x: int, envelope: Floats, solved: Floats) -> None:
    """Fill `solved` with the squared distance to one line's targets, from `first_x` on."""
    centres, heights, begins = envelope[0], envelope[1], envelope[2]
    top, per_square = -1, 1 / x_step**2
    for x in range(first, z_squares.size):
        height, begin = z_squares[x], -_FAR
        if height == _FAR:
            continue
        while top >= 0:
            begin = ((height - heights[top]) * per_square / (x - centres[top]) + x + centres[top]) / 2
            if begin > begins[top]:
                break
            top, begin = top - 1, -_FAR
        top += 1
        centres[top], heights[top], begins[top] = x, height, begin
    if top < 0:
        top, centres[0], heights[0] = 0, 0.0, _FAR
    begins[top + 1], parabola = _FAR, 0
    for place in range(solved.size):
        while begins[parabola + 1] < first_x + place:
            parabola += 1
        solved[place] = heights[parabola] + ((first_x + place - centres[parabola]) * x_step) ** 2
