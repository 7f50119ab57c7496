"""The array types that the stages hand to each other, and a few helpers for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Points = NDArray[np.int32]


_FEW = 300  # values, which Python tells apart faster than NumPy
_COUNTABLE = 2**16


def distinct(values: Ints) -> set[int]:
    if values.size <= _FEW:
        return set(values.tolist())
    if values.view(np.uint64).max() < _COUNTABLE:  # many times faster than sorting
        return set(np.bincount(values).nonzero()[0].tolist())
    return set(np.unique(values).tolist())


def joined_records(parts: Sequence[Array]) -> Array:
    """Structured arrays of one type, end to end. As bytes they are copied whole, and not field by field."""
    return np.concatenate([np.ascontiguousarray(part).view(np.uint8) for part in parts]).view(parts[0].dtype)


def narrowed(integers: Array) -> Array:
    """The integers in the narrowest type that holds them all."""
    low, high = int(integers.min(initial=0)), int(integers.max(initial=0))
    return integers.astype(np.min_scalar_type(high if low == 0 else min(low, -high - 1)))


def expand(firsts: Ints, lengths: Ints, step: int = 1) -> Ints:
    """`first, first + step, ...` for each first and length, one after the other."""
    before = np.cumsum(lengths) - lengths
    return np.asarray(np.repeat(firsts - before * step, lengths) + np.arange(lengths.sum()) * step)


def offsets_of(lengths: Any) -> Ints:
    """Where each of some consecutive pieces starts, and last where they end."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    offsets[1:] = lengths
    return offsets.cumsum()
