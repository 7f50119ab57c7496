"""The surface points of all labels.

Each label's runs are painted as bits, a plane at a time, so that a few operations on neighbouring
words find the surface among 64 voxels. Only the box that the runs of those planes span is visited.
The kernel runs twice: to count each label's points, then to write them.

             plane z − 1 (here)   plane z (ahead)      A letter is a word of 64 voxels, and e to h are a to d
    above        e  a                 g  c             a voxel earlier. So one bit of all eight is a 2×2×2 cell,
    line y       f  b                 h  d             and the voxel of b has a, d and f among its neighbours.
"""

from typing import Any, NamedTuple

import numpy as np

from segscore.arrays import Array, Bytes, Ints, Points
from segscore.jit import inner_helper, kernel
from segscore.lanes import bit_count, lowest_bit
from segscore.masks.padding import Padded

_PLANE, _LINE, _FIRST, _LAST = range(4)  # the columns of a strip
_ONE, _THREE, _TOP, _ALL = np.uint64(1), np.uint64(3), np.uint64(63), np.uint64(2**64 - 1)
_NOWHERE = 2**30
Word = Any  # 64 voxels as the bits of a uint64


class Surface(NamedTuple):
    """Label `n`, counted from 0, has the points from `offsets[n]` up to `offsets[n + 1]`, in C order."""

    offsets: Ints
    points: Points  # rows of plane, line and column; a 2D image has one line
    corners: Bytes  # bit 4 z + 2 y + x: which corners of each cell are inside; 0 for a surface of voxels


def trace_surface(padded: Padded, labels: int, *, of_cells: bool) -> Surface:
    """The 2×2×2 cells that are partly inside, or else the inside voxels with an outside face neighbour."""
    width = padded.shape[-1]
    strip_offsets = np.bincount(padded.runs.values, minlength=labels + 1)
    strip_offsets[0] = 0
    strip_offsets = strip_offsets.cumsum()
    strips = np.empty((strip_offsets[-1], 4), np.int32)
    _sort_strips(*padded.runs, padded.plane, width, strip_offsets.copy(), strips)

    # Three planes in turn, with a spare word at each end of a line.
    bits = np.zeros((3, padded.plane // width + 2, width // 64 + 3), np.uint64)
    offsets = np.zeros(labels + 1, np.int64)
    known = (strips, strip_offsets, bits, int(padded.line > 0), of_cells, offsets)
    _trace(*known, np.empty((0, 3), np.int32), np.empty(0, np.uint8))
    surface = Surface(offsets, np.empty((offsets[-1], 3), np.int32), np.zeros(offsets[-1], np.uint8))
    _trace(*known, surface.points, surface.corners)
    return surface


@kernel
def _sort_strips(ends: Ints, codes: Ints, plane: int, width: int, cursors: Ints, strips: Points) -> None:
    z = y = row_start = 0
    for run in range(1, ends.size):
        if codes[run]:
            start, strip = ends[run - 1], cursors[codes[run] - 1]
            if start >= row_start + width:
                z = start // plane
                y = (start - z * plane) // width
                row_start = z * plane + y * width
            strips[strip, _PLANE], strips[strip, _LINE] = z, y
            strips[strip, _FIRST], strips[strip, _LAST] = start - row_start, ends[run] - 1 - row_start
            cursors[codes[run] - 1] += 1


@inner_helper
def _paint(strips: Points, strip: int, stop: int, z: int, plane: Array, box: Ints) -> int:
    """Wipe a plane's `box` of lines and words, paint the strips of plane `z`, and note their box."""
    for line in range(box[0], box[1]):
        for word in range(box[2], box[3]):
            plane[line, word] = 0
    box[0], box[1], box[2], box[3] = _NOWHERE, 0, _NOWHERE, 0
    while strip < stop and strips[strip, _PLANE] == z:
        line, first, last = strips[strip, _LINE] + 1, strips[strip, _FIRST], strips[strip, _LAST]
        first_word, last_word = (first >> 6) + 1, (last >> 6) + 1
        filled = _ALL << np.uint64(first & 63)
        for word in range(first_word, last_word):
            plane[line, word] |= filled
            filled = _ALL
        plane[line, last_word] |= filled & (_ALL >> np.uint64(63 - (last & 63)))
        box[0], box[1] = min(box[0], line), line + 1
        box[2], box[3] = min(box[2], first_word), max(box[3], ((last + 1) >> 6) + 2)
        strip += 1
    return strip


@kernel
def _trace(
    strips: Points,
    strip_offsets: Ints,
    bits: Array,
    dy: int,
    of_cells: bool,
    offsets: Ints,
    points: Points,
    corners: Bytes,
) -> None:
    """`dy` is the step to a neighbouring line: 0 in 2D, where a line is its own neighbour."""
    boxes = np.zeros((3, 4), np.int64)
    for place in range(3):
        boxes[place, 0] = boxes[place, 2] = _NOWHERE
    count = 0
    for label in range(strip_offsets.size - 1):
        strip, stop, z = strip_offsets[label], strip_offsets[label + 1], 0
        while strip < stop or boxes[0, 1] or boxes[1, 1] or boxes[2, 1]:
            is_blank = not (boxes[0, 1] or boxes[1, 1] or boxes[2, 1])
            z = strips[strip, _PLANE] if is_blank else z + 1
            newest, middle, oldest = z % 3, (z + 2) % 3, (z + 1) % 3
            strip = _paint(strips, strip, stop, z, bits[newest], boxes[newest])
            planes = bits[oldest], bits[middle], bits[newest]
            count = _trace_plane(planes, boxes[middle], boxes[newest], z, dy, of_cells, count, points, corners)
        offsets[label + 1] = count


@inner_helper
def _trace_plane(
    planes: tuple[Array, Array, Array],
    box: Ints,
    next_box: Ints,
    z: int,
    dy: int,
    of_cells: bool,
    count: int,
    points: Points,
    corners: Bytes,
) -> int:
    """Write the points of the middle plane after the `count` that there are, or only count them."""
    behind, here, ahead = planes
    for y in range(np.uint64(min(box[0], next_box[0])), np.uint64(max(box[1], next_box[1]) + dy)):
        above = np.uint64(y - np.uint64(dy))
        for word in range(np.uint64(min(box[2], next_box[2])), np.uint64(max(box[3], next_box[3]))):
            before = word - _ONE
            a, b, c, d = here[above, word], here[y, word], ahead[above, word], ahead[y, word]
            e, f = _earlier(a, here[above, before]), _earlier(b, here[y, before])
            g, h = _earlier(c, ahead[above, before]), _earlier(d, ahead[y, before])
            if of_cells:
                surface = (a | b | c | d | e | f | g | h) & ~(a & b & c & d & e & f & g & h)
            else:
                following = b >> _ONE | here[y, word + _ONE] << _TOP
                surface = b & ~(a & d & f & following & behind[y, word] & here[y + np.uint64(dy), word])
            if points.size == 0:
                count += bit_count(surface)
                continue
            while surface:
                bit, point = np.uint64(lowest_bit(surface)), np.uint64(count)
                points[point, 0], points[point, 1], points[point, 2] = z, y, (word << np.uint64(6)) + bit
                if of_cells:
                    corners[point] = _corners(e, f, g, h, bit) if bit < _TOP else _corners(a, b, c, d, _TOP - _ONE)
                count += 1
                surface &= surface - _ONE
    return count


@inner_helper
def _earlier(word: Word, word_before: Word) -> Word:
    return word << _ONE | word_before >> _TOP


@inner_helper
def _corners(first: Word, second: Word, third: Word, fourth: Word, bit: Word) -> Word:
    """Two neighbouring bits of each of a cell's four rows."""
    near = (first >> bit & _THREE) | (second >> bit & _THREE) << np.uint64(2)
    far = (third >> bit & _THREE) | (fourth >> bit & _THREE) << np.uint64(2)
    return near | far << np.uint64(4)
