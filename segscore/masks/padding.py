"""Runs inside a border of zeros.

There, a voxel's neighbour is always at a fixed flat offset and no labelled run crosses a row, so
surfaces, components and turning need no cases for the image's edge.
"""

import math
from typing import NamedTuple

import numpy as np

from segscore.arrays import Ints
from segscore.jit import kernel
from segscore.masks.runs import Runs


class Padded(NamedTuple):
    runs: Runs
    shape: tuple[int, ...]  # with the border
    margin: int

    @property
    def plane(self) -> int:
        """The flat step along the first axis."""
        return math.prod(self.shape[1:])

    @property
    def line(self) -> int:
        """The flat step along the middle axis. A 2D image has none, and is its own neighbour there."""
        return self.shape[2] if len(self.shape) == 3 else 0

    def with_values(self, values: Ints) -> "Padded":
        return self._replace(runs=self.runs.with_values(values))

    def strips(self) -> tuple[Ints, Ints, Ints]:
        """The start, length and value of each labelled run."""
        ends, values = self.runs
        labelled = np.flatnonzero(values)
        starts = ends[labelled - 1]
        return starts, ends[labelled] - starts, values[labelled]

    def indices(self, positions: Ints) -> Ints:
        """The indices in the image proper, a row per axis."""
        return np.array(np.unravel_index(positions, self.shape), np.int64) - self.margin


def pad(runs: Runs, shape: tuple[int, ...], margin: int = 1) -> Padded:
    """Put a border around a C-ordered 2D or 3D image, and join equal neighbours."""
    padded_shape = tuple(length + 2 * margin for length in shape)
    lines, line_margin = (shape[1], margin) if len(shape) == 3 else (1, 0)
    most = 2 * (runs.ends.size + math.prod(shape[:-1])) + 1
    ends, values = np.empty(most, np.int64), np.empty(most, np.int64)
    count = _pad(*runs, lines, shape[-1], line_margin, margin, ends, values)
    ends[count], values[count] = math.prod(padded_shape), 0
    return Padded(Runs(ends[: count + 1], values[: count + 1]), padded_shape, margin)


@kernel
def _pad(
    ends: Ints, values: Ints, lines: int, width: int, line_margin: int, margin: int, new_ends: Ints, new_values: Ints
) -> int:
    count, one = np.uint64(0), np.uint64(1)
    start = written = row_end = shift = 0
    for run in range(ends.size):
        end, value = ends[run], values[run]
        while value and start < end:
            if start >= row_end:
                row = start // width
                row_end = (row + 1) * width
                padded_row = row + margin * lines + line_margin * (2 * (row // lines + margin) + 1)
                shift = padded_row * (width + 2 * margin) + margin - row * width
            if start + shift > written:
                new_ends[count], new_values[count] = start + shift, 0
                count += one
            elif new_values[count - one] == value:
                count -= one
            start = min(end, row_end)
            written = start + shift
            new_ends[count], new_values[count] = written, value
            count += one
        start = end
    return int(np.int64(count))


def labelled_box(runs: Runs, shape: tuple[int, ...]) -> tuple[Ints, Ints] | None:
    """The lowest and the highest index of a labelled voxel along each axis, or None if there is none."""
    padded = pad(runs, shape)
    starts, lengths, _ = padded.strips()
    if not starts.size:
        return None
    return padded.indices(starts).min(axis=1), padded.indices(starts + lengths - 1).max(axis=1)


def embed(runs: Runs, shape: tuple[int, ...], new_shape: tuple[int, ...], corner: Ints) -> Runs:
    """Put a C-ordered image into another, its first voxel at `corner`. What would lie outside is cut off."""
    padded = pad(runs, shape)
    starts, lengths, values = padded.strips()
    indices = padded.indices(starts) + corner[:, None]
    stops = np.minimum(indices[-1] + lengths, new_shape[-1])
    indices[-1] = np.maximum(indices[-1], 0)
    lengths = stops - indices[-1]
    is_inside = (lengths > 0) & ((indices >= 0) & (indices < np.array(new_shape)[:, None])).all(axis=0)
    starts = np.asarray(np.ravel_multi_index(tuple(indices[:, is_inside]), new_shape))
    return Runs.of_strips(starts, lengths[is_inside], values[is_inside], math.prod(new_shape))
