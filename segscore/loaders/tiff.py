"""TIFF pictures and stacks."""

import math
import struct
from typing import Any

import numpy as np

from segscore.errors import DamagedError, InputError
from segscore.loaders.pixels import from_rgba, picture_origin
from segscore.loaders.streams import DEFLATE_RATIO, check_claim, decoding
from segscore.loaders.values import encode_labels
from segscore.masks.encoding import slabs
from segscore.masks.grid import Grid, mask_shape
from segscore.masks.mask import Mask, c_order

_BEST_RATIOS = {1: 1, 5: 4096, 8: DEFLATE_RATIO, 32773: 128, 32946: DEFLATE_RATIO}  # by compression code
_JPEG = (6, 7)
_PALETTE = 3
_COLOUR_MODELS_READ = (0, 1, 2, _PALETTE, 6)  # the two greys, RGB, palette and JPEG's YCbCr


def read(path: str, threshold: float | None) -> Mask:
    import tifffile  # not at the top: it is slow to import, and pictures.py imports this module

    with decoding(), tifffile.TiffFile(path) as file:
        first: Any = file.series[0].keyframe
        pages = _whole_pages(file)
        if first.photometric not in _COLOUR_MODELS_READ:
            raise InputError("its colour model is not grey, palette or RGB")
        shape, channels = _layout(file)
        lossy = first.compression in _JPEG
        if channels is None:
            colours = first.colormap if first.photometric == _PALETTE else None
            palette = None if colours is None else (colours.T >> 8).astype(np.uint8).tobytes()
            # A page at a time where each has an entry of its own, which those of a huge ImageJ stack do not.
            parts = pages if len(pages) * first.size == math.prod(shape) else file.series
            buffers = (slab for part in parts for slab in slabs(part.asarray(maxworkers=1)))
            origin = picture_origin(first.dtype, lossy=lossy, palette=palette)
            return Mask(Grid(shape), c_order(len(shape)), encode_labels(buffers, first.dtype, threshold), origin)
        stack = np.stack([series.asarray(maxworkers=1) for series in file.series])
    pixels = np.moveaxis(stack, channels, -1).reshape(*shape, -1)
    if pixels.dtype != np.uint8 or pixels.shape[-1] > 4:
        raise InputError("it has several samples per pixel that are not 8-bit colour; save it as grey")
    return from_rgba(pixels[..., [0, 0, 0, 1]] if pixels.shape[-1] == 2 else pixels, lossy=lossy)


def _whole_pages(file: Any) -> list[Any]:
    """tifffile only logs a broken chain of pages, and would give the pages before the break."""
    pages = [page for series in file.series for page in series]
    file.filehandle.seek(file.pages.next_page_offset)
    if None in pages or struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))[0]:
        raise DamagedError("it is cut short: its last pages are missing")
    for page in pages:
        for offset, length in zip(page.dataoffsets, page.databytecounts, strict=True):
            check_claim(offset + length, file.filehandle.size)
    return pages


def _layout(file: Any) -> tuple[tuple[int, ...], int | None]:
    """The shape by (page,) row and column, and the place of any colour axis in the stack of all series."""
    first = file.series[0]
    if any((series.shape, series.dtype) != (first.shape, first.dtype) for series in file.series):
        raise InputError("its pages differ in size or type, so they are not one stack")
    capacity = file.filehandle.size * _BEST_RATIOS.get(first.keyframe.compression, 2**17)
    check_claim(first.size * first.keyframe.bitspersample // 8, capacity)
    axes = "I" + first.axes
    # tifffile stores a stack with 3 or 4 pages or columns as colour, unless told otherwise.
    is_stack = file.is_shaped and ("SY" in axes or first.dtype != np.uint8)
    channels = axes.index("S") if "S" in axes and not is_stack else None
    lengths = enumerate(zip(axes, (len(file.series), *first.shape), strict=True))
    kept = [length for place, (axis, length) in lengths if place != channels and (length > 1 or axis in "YX")]
    return mask_shape(kept), channels
