"""Flip and reorder the axes of a run list."""

import math
from collections.abc import Sequence

import numpy as np

from segscore.arrays import expand
from segscore.masks.encoding import encode, slabs
from segscore.masks.padding import pad
from segscore.masks.runs import Runs, overlay

_SHORT_RUN = 16  # below this mean length, moving voxels is faster than sorting runs


def turn(runs: Runs, shape: tuple[int, ...], axes: Sequence[int], flipped: Sequence[bool]) -> Runs:
    """The runs of a C-ordered image after flipping the `flipped` axes, then transposing to `axes`."""
    size = math.prod(shape)
    if runs.ends.size * _SHORT_RUN > size:
        image = np.flip(runs.decoded().reshape(shape), tuple(np.flatnonzero(flipped)))
        return encode(slabs(image.transpose(axes)))

    # A new run starts wherever a voxel differs from its predecessor along the new last axis.
    padded = pad(runs, shape)
    predecessor = math.prod(padded.shape[axes[-1] + 1 :]) * (-1 if flipped[axes[-1]] else 1)
    shifted = np.append(padded.runs.ends[:-1] + predecessor, padded.runs.ends[-1])
    here, before = overlay(padded.runs, Runs(shifted, padded.runs.values))
    differs = np.flatnonzero(here.values != before.values)
    firsts = here.ends[differs - 1]
    lengths = here.ends[differs] - firsts

    # One spare voxel per new row keeps a row's end apart from the next row's start while sorting.
    width = shape[axes[-1]]
    new_shape = [*(shape[axis] for axis in axes[:-1]), width + 1]
    steps, origin = np.zeros(len(shape), np.int64), 0
    for place, axis in enumerate(axes):
        stride = math.prod(new_shape[place + 1 :])
        steps[axis] = stride
        if flipped[axis]:
            steps[axis] = -stride
            origin += stride * (shape[axis] - 1)
    starts = expand(steps @ padded.indices(firsts) + origin, lengths, int(steps[-1]))
    order = np.argsort(starts)
    starts = starts[order]
    ends = np.append(starts - starts // (width + 1), size)
    values = np.append(0, np.repeat(here.values[differs], lengths)[order])
    filled = np.diff(ends, prepend=0) > 0
    return Runs(ends[filled], values[filled]).with_values(values[filled])
