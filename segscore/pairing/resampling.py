"""Nearest-neighbour resampling, straight from runs."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from segscore.arrays import Floats, Ints
from segscore.jit import kernel
from segscore.masks.encoding import BUFFER_BYTES, encode
from segscore.masks.mask import Mask


def resample(mask: Mask, onto: Mask, index_map: Floats) -> Mask:
    """`index_map` takes `onto`'s indices to `mask`'s. What lies outside `mask` is 0."""
    old_axes, new_axes = ([2] * (3 - len(one.order)) + list(one.order) for one in (mask, onto))
    old_shape = np.array([(*mask.shape, 1)[axis] for axis in old_axes])
    planes, lines, width = ((*onto.shape, 1)[axis] for axis in new_axes)
    stored_map = np.ascontiguousarray(index_map[old_axes][:, [*new_axes, 3]])

    def blocks() -> Iterator[Ints]:
        step = math.ceil(BUFFER_BYTES / 8 / width)
        for first in range(0, planes * lines, step):
            block = np.empty((min(step, planes * lines - first), width), np.int64)
            _sample(*mask.runs, old_shape, stored_map, lines, first, block)
            yield block.reshape(-1)

    return replace(mask, grid=onto.grid, order=onto.order, content=encode(blocks()))


@kernel
def _sample(ends: Ints, values: Ints, shape: Ints, index_map: Floats, lines: int, first: int, block: Ints) -> None:
    """Fill rows from `first` on."""
    depth, height, width = shape[0], shape[1], shape[2]
    z_step, y_step, x_step = index_map[0, 2], index_map[1, 2], index_map[2, 2]
    run_start = run_end = value = 0
    for row in range(len(block)):
        plane, line = divmod(first + row, lines)
        # The half rounds to the nearest voxel; the rest keeps exact halves from falling either way.
        z_first = index_map[0, 0] * plane + index_map[0, 1] * line + index_map[0, 3] + 0.500001
        y_first = index_map[1, 0] * plane + index_map[1, 1] * line + index_map[1, 3] + 0.500001
        x_first = index_map[2, 0] * plane + index_map[2, 1] * line + index_map[2, 3] + 0.500001
        for column in range(block.shape[1]):
            z, y, x = z_first + z_step * column, y_first + y_step * column, x_first + x_step * column
            if not (0 <= z < depth and 0 <= y < height and 0 <= x < width):
                block[row, column] = 0
                continue
            position = (int(z) * height + int(y)) * width + int(x)
            if not run_start <= position < run_end:
                run = np.searchsorted(ends, position, side="right")
                run_start, run_end, value = ends[run - 1] if run else 0, ends[run], values[run]
            block[row, column] = value
