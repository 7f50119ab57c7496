"""From stored values to labels: scaling, rounding and the threshold for floats."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from segscore.arrays import Array, Ints
from segscore.errors import DamagedError, InputError
from segscore.masks.encoding import RunEncoder, encode
from segscore.masks.runs import Runs

ROUNDING = 0.05
Scaling = tuple[float, float]  # slope and intercept


def check_type(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise InputError(f"its values are of type {dtype}; a mask holds booleans, integers or floats")


def encode_labels(
    buffers: Iterable[Array], dtype: np.dtype[Any], threshold: float | None, scaling: Scaling | None = None
) -> Runs:
    """The runs of stored voxels. Whole numbers stay labels: pairing applies the threshold to those."""
    check_type(dtype)
    if dtype.kind != "f" and not scaling:
        return encode(buffers)

    def scaled(stored: Array) -> Array:
        return stored.astype(np.float64) * scaling[0] + scaling[1] if scaling else stored

    if threshold is None:
        return encode(buffers, lambda stored: rounded_labels(scaled(stored)))
    return encode_soft(map(scaled, buffers), threshold, RunEncoder.add)


def rounded_labels(values: Array) -> Ints:
    values = values.astype(np.float64, copy=False)
    largest = np.abs(values).max()
    refuse_nan(largest)
    if largest >= 2**63:
        raise InputError(f"it holds {largest:g}, which is too large for a label")
    labels = np.rint(values)
    error = np.abs(values - labels)
    if error.max() > ROUNDING:
        raise InputError(
            f"it holds values that are not whole numbers, such as {values[error.argmax()]:.4g}. "
            "If they are probabilities, give `--threshold 0.5`; if labels were interpolated, "
            "resample them again by nearest neighbour"
        )
    return labels.astype(np.int64)


def refuse_nan(extreme: Any) -> None:
    """Check the maximum of some values, which is NaN if any of them is."""
    if extreme != extreme:
        raise DamagedError("it holds NaN, which is neither a label nor a score")


def encode_soft(buffers: Iterable[Any], threshold: float, add: Callable[[RunEncoder, Any], None]) -> Runs:
    """Threshold floats before encoding them, unless they turn out to be labels.

    The buffers may be arrays or tensors; `add` gives one to an encoder.
    """
    above, labels = RunEncoder(), RunEncoder(rounded_labels)
    farthest = 0.0  # from a whole number
    for buffer in buffers:
        refuse_nan(buffer.max())
        add(above, buffer > threshold)
        if farthest <= ROUNDING:
            rounded = buffer.round()
            could_be_labels = float(abs(rounded).max()) < 2**53
            farthest = max(farthest, float(abs(buffer - rounded).max()) if could_be_labels else 1.0)
            if farthest <= ROUNDING:
                add(labels, rounded)
    if farthest > ROUNDING:
        return above.finish()
    whole = labels.finish()
    confident_probabilities = farthest > 0 and whole.values.min() >= 0 and whole.values.max() <= 1
    return above.finish() if confident_probabilities else whole
