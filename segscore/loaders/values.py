"""From stored values to labels: scaling, rounding and the threshold for floats."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from segscore.arrays import Array, Ints
from segscore.errors import DamagedError, InputError
from segscore.loaders.request import Request
from segscore.masks.encoding import RunEncoder, encode
from segscore.masks.runs import Runs, overlay

ROUNDING = 0.05
Scaling = tuple[float, float]  # slope and intercept


def check_type(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise InputError(f"its values are of type {dtype}; a mask holds booleans, integers or floats")


def full_scale(dtype: np.dtype[Any]) -> int:
    """What stands for a probability of 1, in a type that can hold probabilities as whole numbers. Else 0."""
    return (1 << 8 * dtype.itemsize) - 1 if dtype.kind == "u" and dtype.itemsize <= 2 else 0


def scaled(stored: Array, scaling: Scaling | None) -> Array:
    return stored.astype(np.float64) * scaling[0] + scaling[1] if scaling else stored


def encode_labels(
    buffers: Iterable[Array], dtype: np.dtype[Any], request: Request, scaling: Scaling | None = None
) -> Runs:
    """The runs of stored voxels. Whole numbers stay labels: pairing applies the threshold to those."""
    check_type(dtype)
    if dtype.kind != "f" and not scaling:
        return encode(buffers)
    with np.errstate(invalid="ignore", over="ignore"):  # what is not finite is refused
        if request.threshold is None:
            return encode(buffers, lambda stored: rounded_labels(scaled(stored, scaling)))
        return encode_soft((scaled(buffer, scaling) for buffer in buffers), request, RunEncoder.add)


def rounded_labels(values: Array) -> Ints:
    values = values.astype(np.float64, copy=False)
    largest = np.abs(values).max()
    refuse_nan(largest)
    if largest >= 2**63:
        raise InputError(f"it holds {largest:g}, which is too large for a label")
    labels = np.rint(values)
    error = np.abs(values - labels)
    farthest = error.max()
    if farthest > 0:
        _refuse_divided_labels(values)
    if farthest > ROUNDING:
        raise InputError(
            f"it holds values that are not whole numbers, such as {values[error.argmax()]:.4g}. "
            "If they are probabilities, give `--threshold 0.5`; if labels were interpolated, "
            "resample them again by nearest neighbour"
        )
    return labels.astype(np.int64)


def _refuse_divided_labels(values: Array) -> None:
    """Picture readers for deep learning divide by 255, after which rounding or a threshold would erase the labels."""
    levels = values[(values != 0) & (values != 1)] * 255
    if not levels.size or levels.min() < 0 or levels.max() > 255 / 2:
        return
    if np.allclose(levels, np.rint(levels), rtol=1e-6, atol=0):
        raise InputError(
            f"it holds values such as {levels.min():.0f}/255. If they are labels that ToTensor or plt.imread has "
            "divided, multiply them by 255; if they are predicted probabilities, give `--threshold 0.5`"
        )


def refuse_nan(extreme: Any) -> None:
    """Check the maximum of some values, which is NaN if any of them is."""
    if extreme != extreme:
        raise DamagedError("it holds NaN, which is neither a label nor a score")


def encode_soft(buffers: Iterable[Any], request: Request, add: Callable[[RunEncoder, Any], None]) -> Runs:
    """Threshold floats before encoding them, unless they turn out to be labels.

    The buffers may be arrays or tensors; `add` gives one to an encoder.
    """
    above, labels, marks = RunEncoder(), RunEncoder(rounded_labels), RunEncoder(rounded_labels)
    keeps_marks = request.is_reference or request.has_nodata
    highest = farthest = 0.0  # the latter from a whole number
    for buffer in buffers:
        own_highest = float(buffer.max())
        refuse_nan(own_highest)
        highest = max(highest, own_highest)
        add(above, buffer > request.threshold)
        if farthest <= ROUNDING or keeps_marks:
            largest = 2**15 if buffer.itemsize < 4 else 2**53  # beyond this, whole numbers are no labels
            rounded = buffer.round().clip(-largest, largest)
        if farthest <= ROUNDING:
            farthest = max(farthest, float(abs(buffer - rounded).max()))
        if farthest <= ROUNDING:
            add(labels, rounded)
        if keeps_marks:
            rounded[(rounded != buffer) | ((buffer >= 0) & (buffer <= 1))] = 0
            add(marks, rounded)
    if request.is_reference and highest <= (request.threshold or 0):
        _refuse_divided_labels(np.array([highest]))
    if farthest <= ROUNDING:
        whole = labels.finish()
        is_confident = farthest > 0 and whole.values.min() >= 0 and whole.values.max() <= 1  # probabilities after all
        if not is_confident:
            return whole
    if not keeps_marks:
        return above.finish()
    cut, marked = overlay(above.finish(), marks.finish())
    return cut.with_values(np.where(marked.values, marked.values, cut.values))
