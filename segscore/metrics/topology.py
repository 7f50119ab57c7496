"""The parts and loops of each label, at full connectivity, from its runs."""

import numpy as np

from segscore.arrays import Ints
from segscore.kernels.components import components
from segscore.masks.padding import Padded
from segscore.masks.runs import Runs


def betti_numbers(padded: Padded, labels: int) -> tuple[Ints, Ints]:
    """The runs hold labels from 1. In 3D, the Euler number is parts − loops + cavities; in 2D, loops are cavities."""
    parts = np.bincount(components(padded)[1] - 1, minlength=labels)
    # Each label gets an image of its own, one after the other, so that one pass serves them all.
    starts, lengths, codes = padded.strips()
    size, order = int(padded.runs.ends[-1]), np.argsort(codes, kind="stable")
    starts = (starts + (codes - 1) * size)[order]
    stops = starts + lengths[order]

    ends = np.concatenate(((0,), np.column_stack((starts, stops)).ravel(), (labels * size,)))
    outside = components(padded._replace(runs=Runs(ends, np.arange(ends.size) % 2)), connectivity=6)[0].runs
    _, first_runs = np.unique(outside.values, return_index=True)
    cavities = np.bincount(outside.ends[first_runs[2:]] // size, minlength=labels)  # part 1 surrounds the label
    if not padded.line:
        return parts, cavities

    def stretches(*shifts: int) -> Ints:
        """How many there are in the union of each row with its neighbours."""
        begins, finishes = (np.sort(np.add.outer(shifts, one), None, "stable") for one in (starts, stops))
        return np.bincount(begins[begins > np.append(-1, finishes[:-1])] // size, minlength=labels)

    # Seen along the rows, the closed voxels form squares, edges and corners, each with so many stretches.
    line, plane = padded.line, padded.plane
    euler = stretches(0) - stretches(0, line) - stretches(0, plane) + stretches(0, line, plane, line + plane)
    return parts, parts + cavities - euler
