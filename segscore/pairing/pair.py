"""Two masks on one grid."""

import functools
import math
from typing import NamedTuple

import numpy as np
from zlib_ng import zlib_ng

from segscore import limits
from segscore.errors import InputError
from segscore.masks.mask import Mask
from segscore.masks.runs import Runs
from segscore.pairing.label_set import Meaning
from segscore.wording import by

_MOST_SHEAR = 0.01  # the cosine between two axes; a right angle's is 0


class Frame(NamedTuple):
    """A pair's grid as the kernels see it: in memory order, without axes of length 1."""

    axes: tuple[int, ...]  # the reference's axis behind each of these
    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    in_mm: bool  # or else in pixels
    voxel_size: float
    diagonal: float


class Pair(NamedTuple):
    name: str  # of its case
    reference: Mask
    prediction: Mask
    frame: Frame
    meaning: Meaning
    checksums: tuple[int, int] = (0, 0)
    notes: tuple[str, ...] = ()


def checksums_of(reference: Mask, reading: str) -> tuple[int, int]:
    """Of how a reference is stored and read, and of where its labels lie. They tell saved results apart.

    A caller's array gets none, because that would take as long as scoring it.
    """
    content, affine = reference.content, reference.grid.affine
    if isinstance(content, Runs):
        outline, form = np.ascontiguousarray(content.ends), "runs"
    elif reference.origin.kind == "array":
        return 0, 0
    else:
        outline, form = content, content.dtype.char
    storage = _storage_checksum(reference.shape, reference.order, form + reading)
    if affine is not None:
        storage = zlib_ng.crc32(affine.tobytes(), storage)
    return storage, zlib_ng.crc32(outline.data)


@functools.lru_cache(256)
def _storage_checksum(shape: tuple[int, ...], order: tuple[int, ...], form: str) -> int:
    return zlib_ng.crc32(f"{shape}{order}{form}".encode())


def frame_of(reference: Mask, spacing: tuple[float, ...] | None) -> Frame:
    try:
        return _frame(reference.grid.shape, reference.order, spacing)
    except InputError as error:
        raise InputError(f"{reference.source}: {error.message}") from None


@functools.lru_cache(256)
def _frame(shape: tuple[int, ...], order: tuple[int, ...], spacing: tuple[float, ...] | None) -> Frame:
    kept = list(range(len(shape)))
    if len(shape) == 3 and 1 in shape:
        kept.remove(2 - shape[::-1].index(1))
    if spacing and len(spacing) not in (len(shape), len(kept)):
        raise InputError(f"`--spacing` has {len(spacing)} values, but the shape is {by(shape)}")
    given = spacing or (1.0,) * len(shape)
    step_of = dict(zip(range(len(shape)) if len(given) == len(shape) else kept, given, strict=True))
    axes = tuple(axis for axis in order if axis in kept)
    if not all(limits.SPACING[0] <= step_of[axis] <= limits.SPACING[1] for axis in axes):
        raise InputError(f"its header gives a voxel size of {by(given)}; give `--spacing`")
    return Frame(
        axes,
        tuple(shape[axis] for axis in axes),
        tuple(step_of[axis] for axis in axes),
        bool(spacing),
        math.prod(step_of[axis] for axis in kept),
        math.hypot(*(shape[axis] * step_of[axis] for axis in kept)),
    )


def refuse_shear(pair: Pair) -> None:
    """Distances and sizes are worked out along axes at right angles."""
    affine = pair.reference.grid.affine
    if affine is None:
        return
    directions = affine[:3, pair.frame.axes] / pair.frame.spacing
    if np.abs(directions.T @ directions - np.eye(len(pair.frame.axes))).max() > _MOST_SHEAR:
        raise InputError(
            f"{pair.reference.source}: its axes are not at right angles (a tilted gantry?), so distances and "
            "sizes would be off. Give `--spacing` to treat them as if they were, or only overlap `--metrics`"
        )
