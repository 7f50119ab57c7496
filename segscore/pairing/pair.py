"""Two masks on one grid."""

import enum
import functools
import math
from typing import NamedTuple

import numpy as np
from zlib_ng import zlib_ng

from segscore.errors import InputError
from segscore.masks.mask import Mask
from segscore.masks.runs import Runs
from segscore.pairing.label_set import Meaning
from segscore.wording import by

_NO_MEANING = Meaning()
_MOST_SHEAR = 0.01  # the cosine between two axes; a right angle's is 0


class Frame(NamedTuple):
    """A pair's grid as the kernels see it: in memory order, without axes of length 1."""

    axes: tuple[int, ...]  # the reference's axis behind each of these
    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    in_mm: bool  # or else in pixels
    voxel_size: float
    diagonal: float


class Shade(enum.Enum):
    """What a prediction of whole numbers was to the threshold.

    One of only 0 and 1 is binary, unless others in its run are soft: it is then a map too faint to count. Both
    readings are scored, and the run keeps one.
    """

    PLAIN = enum.auto()
    SOFT = enum.auto()
    ZERO_AND_ONE = enum.auto()
    IF_FAINT = enum.auto()


class Pair(NamedTuple):
    name: str  # of its case
    reference: Mask
    prediction: Mask
    frame: Frame
    meaning: Meaning
    checksums: tuple[int, int]
    notes: tuple[str, ...]
    shade: Shade
    has_given_spacing: bool
    skipped: tuple[str, ...] = ()  # structures that the prediction lacks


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


def make_pair(
    name: str,
    reference: Mask,
    prediction: Mask,
    spacing: tuple[float, ...] | None,
    checksums: tuple[int, int],
    notes: tuple[str, ...],
    shade: Shade,
) -> Pair:
    """Of two masks on one grid. The prediction's grid is the one that they share."""
    try:
        frame = _frame(reference.grid.shape, reference.order, spacing or prediction.grid.spacing)
    except InputError as error:
        raise InputError(f"{reference.source}: {error.message}") from None
    origin, meaning = reference.origin, _NO_MEANING
    zero_is_label = origin.zero_is_label or prediction.origin.zero_is_label
    if reference.names or prediction.names or reference.overlaps or prediction.overlaps or origin.rgb or zero_is_label:
        names, overlaps = {**prediction.names, **reference.names}, {**reference.overlaps, **prediction.overlaps}
        meaning = Meaning(
            tuple(names.items()), tuple(overlaps.items()), origin.has_only_names, bool(origin.rgb), zero_is_label
        )
    return Pair(name, reference, prediction, frame, meaning, checksums, notes, shade, bool(spacing))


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
    return Frame(
        axes,
        tuple(shape[axis] for axis in axes),
        tuple(step_of[axis] for axis in axes),
        bool(spacing),
        math.prod(step_of[axis] for axis in kept),
        math.hypot(*(shape[axis] * step_of[axis] for axis in kept)),
    )


def check_lengths(pair: Pair) -> None:
    """Distances and sizes need a spacing that is beyond doubt, along axes at right angles."""
    if pair.has_given_spacing:
        return
    for mask in (pair.reference, pair.prediction):
        if mask.grid.doubt:
            raise InputError(
                f"{mask.source}: {mask.grid.doubt}, so distances and sizes could be off. "
                "Give `--spacing` with the right voxel size, or only overlap `--metrics`"
            )
    affine = pair.reference.grid.affine
    if affine is None:
        return
    directions = affine[:3, pair.frame.axes] / pair.frame.spacing
    if np.abs(directions.T @ directions - np.eye(len(pair.frame.axes))).max() > _MOST_SHEAR:
        raise InputError(
            f"{pair.reference.source}: its axes are not at right angles (a tilted gantry?), so distances and "
            "sizes would be off. Give `--spacing` to treat them as if they were, or only overlap `--metrics`"
        )


def slice_axis(pair: Pair) -> int:
    """The frame's axis that slices run across: the thickest of an anisotropic scan, else the one nearest to axial.

    With no orientation, that is the reference's last axis, as in a NIfTI file, or the pages of a stack of pictures.
    """
    spacing, affine = pair.frame.spacing, pair.reference.grid.affine
    second_thickest, thickest = sorted(spacing)[-2:]
    if thickest > 1.01 * second_thickest:
        return spacing.index(thickest)
    if affine is not None:
        return int(np.abs(affine[2, pair.frame.axes] / spacing).argmax())
    return pair.frame.axes.index(0 if pair.reference.origin.kind == "picture" else 2)
