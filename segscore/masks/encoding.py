"""From voxels to runs, one buffer at a time."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from segscore import limits
from segscore.arrays import Array, Ints
from segscore.errors import InputError
from segscore.jit import kernel_per_type, raw_bits
from segscore.lanes import LANES, changes, lowest_bit, others
from segscore.masks.runs import Runs

BUFFER_BYTES = 2**21  # stays in the cache, and is large enough that threads seldom meet at the GIL
SLAB_ITEMS = 2**20
_PENDING_RUNS = 2**17

# Once glibc has seen a block this large freed, it reuses smaller ones. Until then it returns each
# buffer to the system, and the page faults cost as much as inflating does.
np.empty(2**24, np.uint8)


def integer_labels(stored: Array) -> Ints:
    if stored.dtype.kind == "b":
        stored = stored.view(np.uint8) != 0  # Pillow stores True as 255
    elif stored.dtype.kind == "u" and stored.itemsize == 8 and stored.max(initial=0) >= 2**63:
        raise InputError(f"the value {stored.max()} is too large for a label; the limit is 2**63 - 1")
    return stored.astype(np.int64)


class RunEncoder:
    """Collects the runs of consecutive buffers. `to_labels` sees only the runs' values, and may refuse them."""

    def __init__(self, to_labels: Callable[[Array], Ints] = integer_labels) -> None:
        self._to_labels = to_labels
        self._starts: list[Ints] = []
        self._values: list[Ints] = []
        self._size = self._count = self._pending = 0
        self._found: Array | None = None  # the pending runs' bits, after those of the run before them

    def add(self, buffer: Array) -> None:
        if self._found is None:
            self._dtype, self._find = buffer.dtype, _find_runs(str(buffer.itemsize))
            self._found = np.empty(_PENDING_RUNS + 1, f"u{buffer.itemsize}")
            self._found_starts = np.empty(_PENDING_RUNS, np.int64)
        is_uniform = buffer.strides == (0,)  # as broadcast from one value
        bits, done = raw_bits(buffer[:1] if is_uniform else buffer), 0
        while done < bits.size:
            done, self._pending = self._find(bits, done, self._size, self._found_starts, self._found, self._pending)
            if done < bits.size or self._to_labels is not integer_labels:
                self._flush()
        self._size += buffer.size

    def add_runs(self, starts: Ints, stored: Array, size: int) -> None:
        """Add a buffer of `size` voxels whose runs are known."""
        self._keep(starts + self._size, stored)
        self._size += size

    def finish(self) -> Runs:
        self._flush(is_last=True)
        ends = np.concatenate((*self._starts, (self._size,)))[1:]
        return Runs(ends, np.concatenate(self._values) if len(self._values) > 1 else self._values[0])

    def _flush(self, *, is_last: bool = False) -> None:
        if self._found is not None and self._pending:
            starts = self._found_starts[: self._pending]
            self._keep(starts if is_last else starts.copy(), self._found[1 : self._pending + 1].view(self._dtype))
            self._found[0], self._pending = self._found[self._pending], 0

    def _keep(self, starts: Ints, stored: Array) -> None:
        values = self._to_labels(stored)
        if self._to_labels is not integer_labels:  # rounding can make neighbours equal
            differs = np.append(True, values[1:] != values[:-1])
            starts, values = starts[differs], values[differs]
        if self._values and values[0] == self._values[-1][-1]:
            starts, values = starts[1:], values[1:]
        if values.size:
            self._starts.append(starts)
            self._values.append(values)
            self._count += values.size
            limits.check(self._count, limits.RUNS, "changes of value")


def encode(buffers: Iterable[Array], to_labels: Callable[[Array], Ints] = integer_labels) -> Runs:
    encoder = RunEncoder(to_labels)
    for buffer in buffers:
        encoder.add(buffer)
    return encoder.finish()


def slabs(array: Array) -> Iterator[Array]:
    """The voxels in C order as flat pieces, copied only where they are not contiguous."""
    if array.size <= SLAB_ITEMS:
        yield array.ravel() if array.flags.aligned else array.flatten()
        return
    step = SLAB_ITEMS // (array.size // len(array))
    for start in range(0, len(array), step or 1):
        yield from slabs(array[start : start + step] if step else array[start])


@kernel_per_type
def _find_runs(items: Array, position: int, offset: int, starts: Ints, found: Array, count: int) -> tuple[int, int]:
    """Go on from `position` until the items end or `starts` is full. Gives the new position and count."""
    size, room = items.size, starts.size - LANES
    while position < size and count < room:
        if position == 0 or position + LANES > size:
            if items[position] != found[count] or position + offset == 0:
                starts[count], found[count + 1] = position + offset, items[position]
                count += 1
            position += 1
            continue
        bits = changes(items, position)
        if bits == 0:  # probably the background: hurry on
            value = found[count]
            while position + 5 * LANES <= size and not (
                others(items, position + LANES, value)
                | others(items, position + 2 * LANES, value)
                | others(items, position + 3 * LANES, value)
                | others(items, position + 4 * LANES, value)
            ):
                position += 4 * LANES
        while bits:
            start = position + lowest_bit(bits)
            starts[np.uint64(count)], found[np.uint64(count + 1)] = start + offset, items[np.uint64(start)]
            count += 1
            bits &= bits - np.uint64(1)
        position += LANES
    return position, count
