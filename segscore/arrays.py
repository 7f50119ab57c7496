"""The array types that the stages hand to each other, and two helpers for them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Points = NDArray[np.int32]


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
