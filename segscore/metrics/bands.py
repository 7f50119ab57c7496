"""The band along each label's boundary in 2D, for Boundary IoU (Cheng et al., 2021)."""

import math

import numpy as np

from segscore.catalogue.intermediates import Bands
from segscore.masks.padding import Padded
from segscore.masks.runs import Runs, overlay

_SHARE_OF_DIAGONAL = 0.02


def measure_bands(reference: Padded, prediction: Padded, labels: int) -> Bands:
    if reference.line:
        return Bands(*np.full((2, labels), np.nan))
    diagonal = math.hypot(*(length - 2 * reference.margin for length in reference.shape))
    steps = max(1, round(_SHARE_OF_DIAGONAL * diagonal))
    first, second = overlay(_band(reference, steps), _band(prediction, steps))
    lengths = first.lengths
    shared = np.bincount(first.values, np.where(first.values == second.values, lengths, 0), labels + 1)
    both = np.bincount(first.values, lengths, labels + 1) + np.bincount(second.values, lengths, labels + 1)
    return Bands(shared[1:], (both - shared)[1:])


def _band(padded: Padded, steps: int) -> Runs:
    """What erosion by a 3×3 square removes in so many steps. That is one erosion along rows and one across."""
    starts, lengths, codes = padded.strips()
    is_long, size = lengths > 2 * steps, int(padded.runs.ends[-1])
    core = Runs.of_strips(starts[is_long] + steps, lengths[is_long] - 2 * steps, codes[is_long], size)
    rows = 1  # `core` keeps what a row shares with this many rows from it downwards
    while rows < 2 * steps + 1:
        more = min(rows, 2 * steps + 1 - rows)
        own, below = overlay(core, _shifted(core, -more * padded.plane))
        core, rows = own.with_values(np.where(own.values == below.values, own.values, 0)), rows + more
    own, inner = overlay(padded.runs, _shifted(core, steps * padded.plane))
    return own.with_values(np.where(inner.values == 0, own.values, 0))


def _shifted(runs: Runs, offset: int) -> Runs:
    """The first and the last run are zeros, and fill what the shift leaves."""
    ends = np.clip(runs.ends + offset, 0, runs.ends[-1])
    ends[-1] = runs.ends[-1]
    is_left = np.diff(ends, prepend=0) > 0
    return Runs(ends[is_left], runs.values[is_left])
