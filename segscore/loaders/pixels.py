"""Decoded pictures: channels, alpha, packed colours and orientation."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from segscore.arrays import Array, Ints
from segscore.errors import InputError
from segscore.loaders.arrays import array_mask
from segscore.loaders.request import Request
from segscore.loaders.values import full_scale
from segscore.masks.encoding import SLAB_ITEMS, encode
from segscore.masks.grid import Grid, mask_shape
from segscore.masks.mask import Mask, Origin, c_order
from segscore.masks.turning import turn

GREY_STEP = 0x010101
ORIENTATION_TAG = 274
# By TIFF's and EXIF's code: whether the stored rows, and the stored columns, come in reverse. From 5 on they also swap.
_REVERSED = {2: (0, 1), 3: (1, 1), 4: (1, 0), 5: (0, 0), 6: (1, 0), 7: (1, 1), 8: (0, 1)}


def colour_name(colour: int) -> str:
    return f"#{colour:06x}"


def picture_origin(dtype: np.dtype[Any], *, lossy: bool = False, palette: bytes | None = None) -> Origin:
    return Origin("picture", 0 if palette else full_scale(dtype), lossy, palette)


def from_samples(samples: Array, request: Request, *, lossy: bool = False, palette: bytes | None = None) -> Mask:
    """A picture with one sample per pixel."""
    origin = picture_origin(samples.dtype, lossy=lossy, palette=palette)
    return array_mask(samples, Grid(mask_shape(samples.shape)), origin, request)


def from_rgba(blocks: Iterable[Array], shape: tuple[int, ...], *, lossy: bool = False) -> Mask:
    """A picture in blocks whose last axis holds red, green, blue and perhaps alpha, in bytes."""
    runs = encode(_packed(blocks))
    runs = runs.with_values(_without_alpha(runs.values))
    if not (runs.values % GREY_STEP).any():
        origin = Origin("picture", 255, lossy, rgb="grey")
        return Mask(Grid(shape), c_order(len(shape)), runs._replace(values=runs.values // GREY_STEP), origin)
    names = {colour: colour_name(colour) for colour in np.unique(runs.values).tolist() if colour}
    return Mask(Grid(shape), c_order(len(shape)), runs, Origin("picture", lossy=lossy, rgb="colour"), names=names)


def _packed(blocks: Iterable[Array]) -> Iterator[Array]:
    for block in blocks:
        flat = block.reshape(-1, block.shape[-1])
        for start in range(0, len(flat), SLAB_ITEMS):
            pixels = flat[start : start + SLAB_ITEMS]
            if pixels.shape[1] == 3:
                opaque = np.full((len(pixels), 4), 255, np.uint8)
                for channel in range(3):
                    opaque[:, channel] = pixels[:, channel]
                pixels = opaque
            yield np.ascontiguousarray(pixels).view(">u4").reshape(-1)


def _without_alpha(rgba: Ints) -> Ints:
    """Alpha may go where it is opaque, or where it is transparent exactly on black."""
    colours, alpha = rgba >> 8, rgba & 255
    if (alpha != 255).any() and ((alpha == 0) != (colours == 0)).any():
        raise InputError(
            "its alpha channel differs from its colours, so either could be the mask; "
            "save the labels as a grey or palette picture"
        )
    return colours


def unpacked(rows: Array, depth: int, width: int) -> Array:
    """The samples of rows of bytes, which hold the leftmost sample in their highest bits."""
    if depth >= 8:
        return (rows.view(">u2") if depth == 16 else rows)[:, :width]
    if depth == 1:
        return np.unpackbits(rows, axis=1, count=width)
    samples = np.empty((len(rows), rows.shape[1] * 8 // depth), np.uint8)
    for place, shift in enumerate(range(8 - depth, -1, -depth)):
        samples[:, place :: 8 // depth] = (rows >> shift) & (2**depth - 1)
    return samples[:, :width]


def upright(mask: Mask, orientation: Any) -> Mask:
    """A picture in C order as a viewer shows it."""
    if not isinstance(orientation, int) or orientation not in _REVERSED:
        return mask
    pages = list(range(len(mask.shape) - 2))
    axes = [*pages, len(pages) + 1, len(pages)] if orientation >= 5 else list(range(len(mask.shape)))
    runs = turn(mask.runs, mask.shape, axes, [False] * len(pages) + list(map(bool, _REVERSED[orientation])))
    spacing = mask.spacing and tuple(mask.spacing[axis] for axis in axes)
    return replace(
        mask, grid=mask.grid._replace(shape=tuple(mask.shape[axis] for axis in axes), spacing=spacing), content=runs
    )
