"""Connected components, their sizes and centres, and dilation, on runs."""

import numpy as np

from segscore.arrays import Floats, Ints
from segscore.jit import kernel
from segscore.masks.padding import Padded
from segscore.masks.runs import Runs

_CHANGED_INDICES = {4: 1, 8: 2, 6: 1, 18: 2, 26: 3}  # between two neighbours, at most


def components(padded: Padded, connectivity: int = 26) -> tuple[Padded, Ints]:
    """Number the connected parts of each label from 1, and give each part's label."""
    plane, line = padded.plane, padded.line
    # Each earlier row that holds neighbours, and how many indices change on the way to it.
    earlier_rows, changed = ([line, plane - line, plane, plane + line], [1, 2, 1, 2]) if line else ([plane], [1])
    spare = _CHANGED_INDICES[connectivity] - np.array(changed)
    parts = _components(*padded.runs, np.array(earlier_rows)[spare >= 0], np.minimum(spare[spare >= 0], 1))
    labels = np.zeros(parts.max() + 1, np.int64)
    labels[parts] = padded.runs.values
    return padded._replace(runs=Runs(padded.runs.ends, parts)), labels[1:]


@kernel
def _components(ends: Ints, codes: Ints, earlier_rows: Ints, reaches: Ints) -> Ints:
    """In a row with a reach of 1, runs that meet at a corner are neighbours too."""
    parents = np.empty(ends.size, np.int64)  # a parent always comes before its child
    for run in range(ends.size):
        parents[run] = run
    for row in range(earlier_rows.size):
        offset, reach, first = earlier_rows[row], reaches[row], 1
        for run in range(1, ends.size):
            if codes[run] == 0:
                continue
            while first < run and ends[first] + reach <= ends[run - 1] - offset:
                first += 1
            other = first
            while other < run and ends[other - 1] - reach < ends[run] - offset:
                if codes[other] == codes[run]:
                    one, two = run, other
                    while parents[one] != parents[two]:  # Rem's union, which shortens paths as it climbs
                        if parents[one] < parents[two]:
                            one, two = two, one
                        above, parents[one] = parents[one], parents[two]
                        one = above
                other += 1
    parts, count = np.zeros(ends.size, np.int64), 0
    for run in range(ends.size):
        if codes[run]:
            count += parents[run] == run
            parts[run] = count if parents[run] == run else parts[parents[run]]
    return parts


def measure(padded: Padded, objects: int) -> tuple[Floats, Floats]:
    """The voxels and the centre of each object. The runs hold the objects' numbers, from 1."""
    moments = np.zeros((objects, 4))
    _add_moments(*padded.runs, padded.plane, padded.shape[-1], moments)
    sizes = moments[:, 0].copy()
    return sizes, moments[:, [1, 2, 3] if padded.line else [1, 3]] / sizes[:, None] - padded.margin


@kernel
def _add_moments(ends: Ints, numbers: Ints, plane: int, width: int, moments: Floats) -> None:
    z = y = line_start = 0
    for run in range(1, ends.size):
        if numbers[run]:
            start, length, row = ends[run - 1], ends[run] - ends[run - 1], np.uint64(numbers[run] - 1)
            if start >= line_start + width:  # dividing is slow, so only once per line
                z, y, line_start = start // plane, start % plane // width, start - start % width
            moments[row, 0] += length
            moments[row, 1] += length * z
            moments[row, 2] += length * y
            moments[row, 3] += length * (start - line_start + (length - 1) / 2)


def dilate(padded: Padded, times: int) -> Padded:
    """Dilate the labelled voxels, as one label, with the 18-neighbourhood. The margin must exceed `times`."""
    rows = [(z, y) for z in (-1, 0, 1) for y in (-1, 0, 1)]
    shifts = np.array([[z * padded.plane + y * padded.line] for z, y in rows])
    reaches = np.array([[not (z and y)] for z, y in rows])
    starts, lengths, _ = padded.strips()
    stops = starts + lengths
    for _ in range(times if starts.size else 0):
        # Sorted apart, starts and stops still show the gaps of the union. A stable sort merges the nine copies.
        starts = np.sort(starts + (shifts - reaches), None, "stable")
        stops = np.sort(stops + (shifts + reaches), None, "stable")
        gaps = starts[1:] > stops[:-1]
        starts, stops = starts[np.append(True, gaps)], stops[np.append(gaps, True)]
    ends = np.append(np.column_stack((starts, stops)), padded.runs.ends[-1])
    return padded._replace(runs=Runs(ends, np.arange(ends.size) % 2))
