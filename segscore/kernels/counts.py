"""The sparse table of (reference value, predicted value, voxels), from which all overlap follows."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segscore.arrays import Array, Bytes, Ints, offsets_of
from segscore.jit import inner_helper, kernel, kernel_per_type, raw_bits
from segscore.lanes import LANES, bit_count, changes, lowest_bit, occurrences, others
from segscore.masks.encoding import integer_labels
from segscore.masks.mask import Mask
from segscore.masks.runs import Runs
from segscore.parallel import SERIAL, THREADED_BYTES, Workers

_BLOCK = LANES**2
_ROW = 264  # of the dense table; 256 would crowd its rows into the same cache sets
_WORTH_JOINING = 2**17  # bytes; to copy a larger array costs more than a call of its own
_THREADED_RUNS = 50_000
_FEW_PAIRS = 48  # up to here, one vector pass per pair of values beats a histogram


class Overlaps(NamedTuple):
    """A pair of values may stand in several rows."""

    reference: Ints
    prediction: Ints
    voxels: Ints

    def where(self, keep: Array | slice) -> "Overlaps":
        return Overlaps(self.reference[keep], self.prediction[keep], self.voxels[keep])


def count_masks(references: Sequence[Mask], predictions: Sequence[Mask], workers: Workers) -> tuple[Overlaps, Ints]:
    """Count pairs of aligned masks. Pair `n` has the rows from `offsets[n]` up to `offsets[n + 1]`."""
    reference_voxels, predicted_voxels = _small_arrays(references), _small_arrays(predictions)
    if len(reference_voxels) == len(predicted_voxels) == len(references) > 1:
        ends = offsets_of([voxels.size for voxels in reference_voxels])[1:]
        counted = count_voxels(_end_to_end(reference_voxels), _end_to_end(predicted_voxels), ends, workers)
        if counted is not None:
            return counted
    parts = [_count_one(*masks, workers) for masks in zip(references, predictions, strict=True)]
    if len(parts) == 1:
        return parts[0], np.array([0, parts[0].voxels.size])
    offsets = offsets_of([part.voxels.size for part in parts])
    return Overlaps(*map(np.concatenate, zip(*parts, strict=True))), offsets


def _small_arrays(masks: Sequence[Mask]) -> list[Array]:
    contents = [mask.content for mask in masks]
    return [voxels for voxels in contents if not isinstance(voxels, Runs) and voxels.nbytes <= _WORTH_JOINING]


def _count_one(reference: Mask, prediction: Mask, workers: Workers) -> Overlaps:
    """Arrays skip the runs, of which noise has as many as voxels."""
    if not isinstance(reference.content, Runs) and not isinstance(prediction.content, Runs):
        counted = count_voxels(reference.content, prediction.content, np.array([reference.content.size]), workers)
        if counted is not None:
            return counted[0]
    return count_runs(*runs_of(reference, prediction, workers), workers)


def runs_of(reference: Mask, prediction: Mask, workers: Workers) -> tuple[Runs, Runs]:
    pending = min(0 if isinstance(mask.content, Runs) else mask.content.nbytes for mask in (reference, prediction))
    runs = workers.for_work(pending, THREADED_BYTES).map(lambda mask: mask.runs, [reference, prediction])
    return runs[0], runs[1]


def count_runs(reference: Runs, prediction: Runs, workers: Workers = SERIAL) -> Overlaps:
    workers = workers.for_work(reference.ends.size, _THREADED_RUNS)
    parts = workers.map(functools.partial(_count_stretch, reference, prediction), workers.split(reference.ends.size))
    reference_values, predicted_values, voxels = np.concatenate([rows for part in parts for rows in part]).T.copy()
    return Overlaps(reference_values, predicted_values, voxels)


def _count_stretch(reference: Runs, prediction: Runs, stretch: slice) -> list[Ints]:
    """Under some of the reference's runs.

    A full hash table is set aside, not rebuilt: objects are local, so few pairs turn up again.
    """
    ends, values = reference.ends[stretch], reference.values[stretch]
    position = int(reference.ends[stretch.start - 1]) if stretch.start else 0
    run, other_run = 0, int(prediction.ends.searchsorted(position, "right"))
    found, slots = [], 2**10
    while run < ends.size:
        table = np.zeros((slots, 3), np.int64)
        run, other_run, position = _count_runs(ends, values, *prediction, run, other_run, position, table)
        found.append(table.take(table[:, 2].nonzero()[0], axis=0))
        slots *= 2
    return found


@kernel
def _count_runs(
    first_ends: Ints,
    first_values: Ints,
    second_ends: Ints,
    second_values: Ints,
    first_start: int,
    second_start: int,
    position: int,
    table: Ints,
) -> tuple[int, int, int]:
    """Add up overlaps from the given runs and position until the table is half full. Gives where to go on."""
    first, second, wrap, used = np.uint64(first_start), np.uint64(second_start), np.uint64(len(table) - 1), 0
    while first < np.uint64(first_ends.size) and 2 * used < len(table):
        first_end, second_end = first_ends[first], second_ends[second]
        one, other = first_values[first], second_values[second]
        mixed = (one * 0x2545F4914F6CDD1D + other) * 0x5851F42D4C957F2D
        slot = np.uint64((mixed ^ (mixed >> 29)) * 0x2545F4914F6CDD1D >> 32) & wrap
        while table[slot, 2] and (table[slot, 0] != one or table[slot, 1] != other):
            slot = (slot + np.uint64(1)) & wrap
        if table[slot, 2] == 0:
            table[slot, 0], table[slot, 1] = one, other
            used += 1
        end = min(first_end, second_end)
        table[slot, 2] += end - position
        position = end
        first += np.uint64(first_end <= second_end)
        second += np.uint64(second_end <= first_end)
    return int(np.int64(first)), int(np.int64(second)), position


def count_voxels(reference: Array, prediction: Array, ends: Ints, workers: Workers) -> tuple[Overlaps, Ints] | None:
    """Count pairs that lie end to end in two flat integer arrays. None if a value needs more than a byte."""
    count = _count_voxels(str(reference.itemsize), str(prediction.itemsize))
    reference_bits, prediction_bits = raw_bits(reference), raw_bits(prediction)
    if ends.size > 1 or reference.nbytes < THREADED_BYTES:
        rows, offsets = count(reference_bits, prediction_bits, ends)
    else:

        def count_part(part: slice) -> Ints:
            return count(reference_bits[part], prediction_bits[part], np.array([part.stop - part.start]))[0]

        parts = workers.map(count_part, workers.split(reference.size))
        if not all(part.size for part in parts):
            return None
        rows = np.concatenate(parts, axis=1)
        offsets = np.array([0, rows.shape[1]])
    if not rows.size:
        return None
    return Overlaps(_as_stored(rows[0], reference), _as_stored(rows[1], prediction), rows[2]), offsets


def _end_to_end(arrays: Sequence[Array]) -> Array:
    if len({array.dtype for array in arrays}) > 1:
        arrays = list(map(integer_labels, arrays))
    return np.concatenate(arrays)


def _as_stored(bits: Ints, array: Array) -> Ints:
    is_other_byte = array.itemsize == 1 and array.dtype.kind != "u"
    return integer_labels(bits.astype(np.uint8).view(array.dtype)) if is_other_byte else bits


@inner_helper
def _bit_bounds(first: Array, second: Array) -> tuple[np.uint64, np.uint64, bool]:
    """The bits that any value of each block has, and whether both blocks are uniform."""
    first_type, second_type = first.dtype.type, second.dtype.type  # numba would widen all to 64 bits
    first_seen = first_common = first[0]
    second_seen = second_common = second[0]
    for index in range(first.size):
        first_seen, first_common = first_type(first_seen | first[index]), first_type(first_common & first[index])
        second_seen = second_type(second_seen | second[index])
        second_common = second_type(second_common & second[index])
    return np.uint64(first_seen), np.uint64(second_seen), first_seen == first_common and second_seen == second_common


@inner_helper
def _count_few(first: Array, second: Array, pairs: Bytes, dense: Ints) -> bool:
    """Count a whole block of values below 16 with a vector pass per pair of values, if that is the faster way."""
    first_top = second_top = np.uint8(0)
    for index in range(_BLOCK):
        one, other = np.uint8(first[index]), np.uint8(second[index])
        pairs[index] = one << 4 | other
        first_top, second_top = max(first_top, one), max(second_top, other)
    affordable = 8  # passes; each costs about as much as a stretch in this eighth of the block
    for start in range(1, _BLOCK - LANES, 8 * LANES):
        affordable += bit_count(changes(pairs, start))
    if (first_top + 1) * (second_top + 1) > min(affordable, _FEW_PAIRS):
        return False
    dense[0] += _BLOCK
    for row in range(first_top + 1):
        for column in range(int(row == 0), second_top + 1):
            matches = occurrences(pairs, row << 4 | column)
            dense[row * _ROW + column] += matches
            dense[0] -= matches
    return True


@inner_helper
def _cell(pair: np.uint16) -> np.uint64:
    """The place in the dense table of a pair of bytes."""
    return np.uint64(pair + (pair >> 8) * (_ROW - 256))


@inner_helper
def _count_many(first: Array, second: Array, slots: Array, dense: Ints) -> None:
    """Count stretches of equal pairs where there are such, else voxel by voxel. `slots[0]` is spare."""
    for index in range(first.size):
        slots[index + 1] = np.uint16(first[index]) << 8 | np.uint16(second[index])
    in_lanes = first.size - first.size % LANES
    for start in range(1, in_lanes, LANES):
        bits, lanes = changes(slots, start), slots[start:]
        if bit_count(bits) > LANES // 4:
            for lane in range(0, LANES, 4):  # read first, so that no read waits for a write
                a, b, c, d = lanes[lane], lanes[lane + 1], lanes[lane + 2], lanes[lane + 3]
                dense[_cell(a)] += 1
                dense[_cell(b)] += 1
                dense[_cell(c)] += 1
                dense[_cell(d)] += 1
            continue
        begin = 0
        while bits:
            end = lowest_bit(bits)
            dense[_cell(lanes[np.uint64(begin)])] += end - begin
            begin, bits = end, bits & (bits - np.uint64(1))
        dense[_cell(lanes[np.uint64(begin)])] += LANES - begin
    for index in range(in_lanes, first.size):
        dense[_cell(slots[index + 1])] += 1


@inner_helper
def _count_pair(first: Array, second: Array, pairs: Bytes, slots: Array, dense: Ints, side: int) -> int:
    """Count into a square of zeros in `dense`, which grows as needed. Gives its side, or 0 for a value above 255."""
    for start in range(0, first.size, _BLOCK):
        first_block, second_block = first[start : start + _BLOCK], second[start : start + _BLOCK]
        first_seen, second_seen, is_uniform = _bit_bounds(first_block, second_block)
        seen = first_seen | second_seen
        if seen > 255:
            return 0
        while side <= np.int64(seen):
            for index in range(side + 1):
                dense[side * _ROW + index] = dense[index * _ROW + side] = 0
            side += 1
        if is_uniform:
            dense[np.int64(first_seen) * _ROW + np.int64(second_seen)] += first_block.size
        elif seen > 15 or first_block.size < _BLOCK or not _count_few(first_block, second_block, pairs, dense):
            _count_many(first_block, second_block, slots, dense)
    return side


@inner_helper
def _take_counts(dense: Ints, side: int, found: Ints, used: int) -> int:
    """Move the square's counts to the rows of `found` from `used` on, and leave zeros. Gives the rows now used."""
    for row in range(side):
        for first_column in range(0, side, LANES):
            bits = others(dense, row * _ROW + first_column, 0)
            while bits:
                column = first_column + lowest_bit(bits)
                if column >= side:
                    break
                found[used, 0], found[used, 1], found[used, 2] = row, column, dense[row * _ROW + column]
                dense[row * _ROW + column] = 0
                used += 1
                bits &= bits - np.uint64(1)
    return used


@kernel_per_type
def _count_voxels(first: Array, second: Array, ends: Ints) -> tuple[Ints, Ints]:
    """The three rows of the overlaps, and their offsets, for pairs that lie end to end. No columns for a wide value."""
    dense = np.empty(256 * _ROW, np.int64)
    pairs, slots = np.empty(_BLOCK, np.uint8), np.empty(_BLOCK + 1, np.uint16)
    found = np.empty((min(first.size, ends.size * 256 * 256), 3), np.int64)
    offsets = np.zeros(ends.size + 1, np.int64)
    used = start = side = 0
    for pair in range(ends.size):
        side = _count_pair(first[start : ends[pair]], second[start : ends[pair]], pairs, slots, dense, side)
        if side == 0:
            used = 0
            break
        used = _take_counts(dense, side, found, used)
        offsets[pair + 1], start = used, ends[pair]
    rows = np.empty((3, used), np.int64)
    for index in range(used):
        rows[0, index], rows[1, index], rows[2, index] = found[index, 0], found[index, 1], found[index, 2]
    return rows, offsets


@kernel
def count_labels(
    offsets: Ints, reference: Ints, prediction: Ints, voxels: Ints, codes: Ints, columns: Ints, counts: Ints
) -> None:
    """Fill some columns of `counts`, whose axes are TP, FP, FN, TN and presence; the pairs; and the labels.

    The rows hold classes. Class `c` is in the label at `columns[codes[c] - 1]`, or in none if its code is 0.
    Presence has bit 0 for the reference and bit 1 for the prediction.
    """
    for pair in range(offsets.size - 1):
        total = 0
        for row in range(np.uint64(offsets[pair]), np.uint64(offsets[pair + 1])):
            actual, predicted = codes[np.uint64(reference[row])], codes[np.uint64(prediction[row])]
            total += voxels[row]
            if predicted:
                counts[0 if predicted == actual else 1, pair, columns[predicted - 1]] += voxels[row]
            if actual and actual != predicted:
                counts[2, pair, columns[actual - 1]] += voxels[row]
        for column in columns:
            tp, fp, fn = counts[0, pair, column], counts[1, pair, column], counts[2, pair, column]
            counts[3, pair, column] = total - tp - fp - fn
            counts[4, pair, column] = (tp + fn > 0) + 2 * (tp + fp > 0)
