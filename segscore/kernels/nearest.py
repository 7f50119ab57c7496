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
from typing import Any, NamedTuple

import numpy as np

from segscore.arrays import Floats, Ints, Points
from segscore.jit import helper, inner_helper, kernel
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


Steps = tuple[float, float, float]  # along z, y and x


class _Columns(NamedTuple):
    """The targets' box, seen from above. Its x and y count from its corner, and a column is at y * stride + x."""

    y_low: int
    x_low: int
    lines: int
    width: int
    stride: int
    behind: Points  # the plane of each column's last target that the sweep has reached
    ahead: Points  # and of its next
    following: Points  # for each target, the plane of the next in its column
    spans: Ints  # each line's first and last column with any target


class _Squares(NamedTuple):
    """The squared distance from a point to a column's nearest target is the sum of an entry from each of these."""

    z: Floats  # by column
    y: Floats  # at the column's y, less the point's, plus y_middle
    x: Floats
    y_middle: int
    x_middle: int


class _Lines(NamedTuple):
    """What is known of each line of columns in this plane."""

    plane: Floats  # that its z squares and its budget are for
    budget: Floats  # what scans of it may still cost; negative once it is solved
    solved: Floats  # by line and place
    envelope: Floats  # room to solve one in
    recent: Floats  # at place + 1: the distance of the last point there, less its y


class _Window(NamedTuple):
    top: int
    bottom: int
    first: int
    last: int


def nearest_distances(
    first: Surface, second: Surface, spacing: tuple[float, ...], workers: Workers
) -> tuple[Floats, Floats]:
    """Both directions, label by label. Points of a label that the other surface lacks get 0."""
    steps = (spacing[0], spacing[-2], spacing[-1])
    forward, backward = np.zeros(len(first.points)), np.zeros(len(second.points))
    workers = workers.for_work(forward.size + backward.size, _THREADED_POINTS)
    searches = []
    for source, target, found in ((first, second, forward), (second, first, backward)):
        surfaces = source.offsets, source.points, target.offsets, target.points
        for part in workers.split(found.size):
            searches.append(functools.partial(_search_labels, *surfaces, part.start, part.stop, steps, found))
    workers.map(lambda search: search(), searches)
    return forward, backward


def distances_to(source: Surface, target: Surface, spacing: tuple[float, ...]) -> Floats:
    """One direction of `nearest_distances`."""
    found = np.zeros(len(source.points))
    steps = (spacing[0], spacing[-2], spacing[-1])
    _search_labels(source.offsets, source.points, target.offsets, target.points, 0, found.size, steps, found)
    return found


@kernel
def _search_labels(
    offsets: Ints,
    points: Points,
    target_offsets: Ints,
    targets: Points,
    start: int,
    stop: int,
    steps: Steps,
    found: Floats,
) -> None:
    """Fill `found` for the points from `start` up to `stop`."""
    for label in range(offsets.size - 1):
        first, last = max(start, offsets[label]), min(stop, offsets[label + 1])
        label_targets = targets[target_offsets[label] : target_offsets[label + 1]]
        if first < last and len(label_targets):
            columns = _columns(label_targets)
            squares, lines, leftmost = _tables(points[first:last], columns, steps)
            _sweep(points[first:last], label_targets, columns, squares, lines, leftmost, steps, found[first:last])


@inner_helper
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
def _columns(targets: Points) -> _Columns:
    """As they are before the sweep."""
    y_low, x_low, lines, width = _box(targets)
    stride = width + FLOAT_LANES  # scans read whole vectors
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
    return _Columns(y_low, x_low, lines, width, stride, behind, ahead, following, spans)


@helper
def _tables(points: Points, columns: _Columns, steps: Steps) -> tuple[_Squares, _Lines, int]:
    """Also gives the x of the leftmost point, from which a point's `place` counts."""
    y_low, x_low, height, places = _box(points)
    y_middle, x_middle = y_low - columns.y_low + height - 1, x_low - columns.x_low + places - 1
    squares = _Squares(
        _filled(columns.lines * columns.stride, _FAR),
        _squares(columns.lines + height, y_middle, steps[1]),
        _squares(columns.stride + places, x_middle, steps[2]),
        y_middle,
        x_middle,
    )
    solved, envelope = np.empty((columns.lines, places)), np.empty((3, columns.width + 1))
    lines = _Lines(_filled(columns.lines, -1.0), np.empty(columns.lines), solved, envelope, np.empty(places + 2))
    return squares, lines, x_low


@inner_helper
def _sweep(
    points: Points,
    targets: Points,
    columns: _Columns,
    squares: _Squares,
    lines: _Lines,
    leftmost: int,
    steps: Steps,
    found: Floats,
) -> None:
    recent = lines.recent
    plane, passed, fresh = -1, _ZERO, (0, 0)
    for point in range(np.uint64(len(points))):
        if points[point, 0] != plane:
            plane, fresh = points[point, 0], (0, 0)
            passed = _pass_targets(targets, passed, plane, columns)
            for index in range(recent.size):
                recent[index] = _FAR
        y, x, place = points[point, 1] - columns.y_low, points[point, 2] - columns.x_low, points[point, 2] - leftmost

        distance, is_exact = _look_around(columns, plane, y, x, steps)
        if not is_exact:
            bound = min(distance, _by_neighbours(recent, np.uint64(place), y, steps)) * 1.000001  # for rounding
            window = _window(columns, y, x, bound, steps)
            fresh = _refresh_lines(columns, squares, lines, window, fresh, plane, steps[0])
            if (window.bottom - window.top) * (window.last - window.first) <= _SMALL_WINDOW:
                distance = math.sqrt(_scan(squares, columns.stride, window, y, x))
            else:
                distance = math.sqrt(_search_by_lines(columns, squares, lines, window, y, x, place, bound, steps[2]))
        found[point] = distance
        recent[np.uint64(place + 1)] = distance - y * steps[1]


@inner_helper
def _pass_targets(targets: Points, passed: Any, plane: int, columns: _Columns) -> Any:
    """Move the sweep on to a plane. Gives how many targets now lie on it or behind it."""
    while passed < np.uint64(len(targets)) and targets[passed, 0] <= plane:
        column = np.uint64((targets[passed, 1] - columns.y_low) * columns.stride + targets[passed, 2] - columns.x_low)
        columns.behind[column], columns.ahead[column] = targets[passed, 0], columns.following[passed]
        passed += _ONE
    return passed


@inner_helper
def _look_around(columns: _Columns, plane: int, y: int, x: int, steps: Steps) -> tuple[float, bool]:
    """Most points of a good prediction are on a target, or one smallest step from one, and that is exact.

    For the others, this gives the distance along their own column.
    """
    if not (0 <= y < columns.lines and 0 <= x < columns.width):
        return _FAR**0.5, False
    behind, column = columns.behind, np.uint64(y * columns.stride + x)
    if behind[column] == plane:
        return 0.0, True
    least_step, gap = min(steps[0], steps[1], steps[2]), min(plane - behind[column], columns.ahead[column] - plane)
    is_adjacent = (gap == 1) & (steps[0] == least_step)
    if 0 < y < columns.lines - 1 and x > 0:
        across = np.uint64(columns.stride) if steps[1] == least_step else _ZERO
        along = _ONE if steps[2] == least_step else _ZERO
        beside = max(behind[column - across], behind[column + across])
        is_adjacent |= max(beside, max(behind[column - along], behind[column + along])) == plane
    if is_adjacent:
        return least_step, True
    return gap * steps[0] if gap < _NO_PLANE // 2 else _FAR**0.5, False


@inner_helper
def _by_neighbours(recent: Floats, place: Any, y: int, steps: Steps) -> float:
    """A distance is at most a neighbour's plus the way to it."""
    beside = min(recent[place], recent[place + _ONE + _ONE]) + steps[2]
    return float(min(recent[place + _ONE], beside) + y * steps[1])


@inner_helper
def _window(columns: _Columns, y: int, x: int, bound: float, steps: Steps) -> _Window:
    down, right = int(min(bound * (1 / steps[1]), _NO_PLANE)), int(min(bound * (1 / steps[2]), _NO_PLANE))
    return _Window(
        max(y - down, 0), min(y + down + 1, columns.lines), max(x - right, 0), min(x + right + 1, columns.width)
    )


@inner_helper
def _refresh_lines(
    columns: _Columns,
    squares: _Squares,
    lines: _Lines,
    window: _Window,
    fresh: tuple[int, int],
    plane: int,
    z_step: float,
) -> tuple[int, int]:
    """Make the window's z squares those of this plane. `fresh` is a range of lines known to be; gives the new one."""
    stale = fresh[1] if fresh[0] <= window.top <= fresh[1] else window.top
    for line in range(np.uint64(stale), np.uint64(window.bottom)):
        if lines.plane[line] != plane:
            begin = np.int64(line) * columns.stride + columns.spans[line, 0]
            length = columns.spans[line, 1] + 1 - columns.spans[line, 0]
            lines.plane[line] = plane
            lines.budget[line] = _SOLVE_COST * (length + lines.solved.shape[1]) + 4 * _SCAN_OVERHEAD
            for column in range(np.uint64(begin), np.uint64(begin) + np.uint64(length)):
                gap = np.int32(min(np.int32(plane - columns.behind[column]), np.int32(columns.ahead[column] - plane)))
                squares.z[column] = (gap * z_step) ** 2 if gap < _NO_PLANE // 2 else _FAR
    return fresh[0] if stale > window.top else window.top, max(stale, window.bottom)


@inner_helper
def _scan(squares: _Squares, stride: int, window: _Window, y: int, x: int) -> Any:
    """The least squared distance to any column of a window."""
    block = window.top * stride + window.first, stride, window.bottom - window.top, window.last - window.first
    first_row, first_column = window.top - y + squares.y_middle, window.first - x + squares.x_middle
    return window_minimum(squares.z, block, squares.y, first_row, squares.x, first_column)


@inner_helper
def _search_by_lines(
    columns: _Columns,
    squares: _Squares,
    lines: _Lines,
    window: _Window,
    y: int,
    x: int,
    place: int,
    bound: float,
    x_step: float,
) -> float:
    """Go outwards from the point's line, up and then down, while a line could still hold something nearer."""
    best, stride, spans = bound**2, columns.stride, columns.spans
    for direction in range(-1, 2, 2):
        row = min(max(y, window.top), window.bottom - 1) + (direction > 0)
        while window.top <= row < window.bottom and squares.y[np.uint64(row - y + squares.y_middle)] < best:
            line, y_square = np.uint64(row), squares.y[np.uint64(row - y + squares.y_middle)]
            if lines.budget[line] < 0:
                best = min(best, y_square + lines.solved[line, np.uint64(place)])
            else:
                reach = int(min(math.sqrt(best - y_square) / x_step, _NO_PLANE)) + 1
                first = max(spans[line, 0], x - reach)
                last = max(min(spans[line, 1], x + reach) + 1, first)
                best = min(best, _scan(squares, stride, _Window(row, row + 1, first, last), y, x))
                lines.budget[line] -= last - first + _SCAN_OVERHEAD
                if lines.budget[line] < 0:
                    heights = squares.z[row * stride : row * stride + spans[line, 1] + 1]
                    _solve_line(heights, spans[line, 0], x_step, x - place, lines.envelope, lines.solved[row])
            row += direction
    return best


@inner_helper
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
