"""TIFF pictures and stacks, a strip or a row of tiles at a time."""

import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile
from zlib_ng import zlib_ng

from segscore.arrays import Array
from segscore.errors import DamagedError, InputError
from segscore.loaders import tiff_tags
from segscore.loaders.arrays import bare_stack
from segscore.loaders.inflating import DEFLATE_RATIO
from segscore.loaders.pixels import ORIENTATION_TAG, from_rgba, picture_origin, upright
from segscore.loaders.request import Request, Stack, require_channels
from segscore.loaders.streams import check_claim, decoding
from segscore.loaders.values import encode_labels
from segscore.loaders.volumes import Axes, axes_of
from segscore.masks.encoding import encode, slabs
from segscore.masks.mask import Mask, Origin, c_order

_BEST_RATIOS = {1: 1, 5: 4096, 8: DEFLATE_RATIO, 32773: 128, 32946: DEFLATE_RATIO}  # by compression code
_JPEG, _DEFLATE = (6, 7), (8, 32946)
_RGB, _PALETTE, _YCBCR = 2, 3, 6
_ALPHA = (1, 2)  # as kinds of extra sample
_UNNAMED = "IQ"  # tifffile's letters for an axis that the file does not name
_FURTHER_AXES = {"C": "channels", "S": "bands", "T": "time points"}
_COMPRESSED_BYTES = 2**22
_HEADER_BUFFER_BYTES = 2**16  # holds the tags of many compressed pages, so that reading them seldom leaves Python


class _Image:
    """A file's one image, without its thumbnails and masks of validity."""

    def __init__(self, file: Any) -> None:
        self.series = [one for one in file.series if not (one.keyframe.is_mask or one.keyframe.is_reduced)]
        self.validity = [one for one in file.series if one.keyframe.is_mask and not one.keyframe.is_reduced]
        first = self.series[0]
        self.page, self.dtype, self.is_shaped = first.keyframe, first.dtype, file.is_shaped
        self.letters, self.sizes = "I" + first.axes, (len(self.series), *first.shape)
        self.tags = {code: self.page.tags.valueof(code) for code in tiff_tags.CODES if code in self.page.tags}
        self.orientation = self.page.tags.valueof(ORIENTATION_TAG, 1)
        self.pages = [page for series in self.series for page in series]
        if any((series.shape, series.dtype) != (first.shape, first.dtype) for series in self.series):
            raise InputError("its pages differ in size or type, so they are not one stack")
        _check_whole(file, self.pages)


def read(path: str, request: Request) -> Mask | Stack:
    with open(path, "rb", _HEADER_BUFFER_BYTES) as handle:
        with decoding():
            image = _Image(tifffile.TiffFile(handle))
        page = image.page
        if page.photometric not in (tiff_tags.WHITE_IS_ZERO, 1, _RGB, _PALETTE, _YCBCR):
            raise InputError("its colour model is not grey, palette or RGB")
        if _is_colour(image):
            return _finished(_colour_mask(image), image)
        letters = image.letters
        if image.is_shaped:  # tifffile stores a stack with 3 or 4 pages or columns as colour, unless told otherwise
            letters = letters.replace("S", "Q") if page.photometric == _RGB else letters
        return _grey(image, letters, request)


def _check_whole(file: Any, pages: Sequence[Any]) -> None:
    """tifffile only logs a broken chain of pages, and would give the pages before the break."""
    file.filehandle.seek(file.pages.next_page_offset)
    if None in pages or struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))[0]:
        raise DamagedError("it is cut short: its last pages are missing")
    keyframe = pages[0].keyframe
    best_ratio = _BEST_RATIOS.get(keyframe.compression, 2**17)
    for page in pages:
        check_claim(max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))), file.filehandle.size)
        if len(page.dataoffsets) < math.prod(keyframe.chunked):
            raise DamagedError("it is damaged: it has fewer strips or tiles than its size needs")
    check_claim(math.prod(keyframe.chunks) * keyframe.bitspersample // 8, max(file.filehandle.size * best_ratio, 2**26))
    if all(pages[0].databytecounts):  # a sparse file leaves out empty tiles
        check_claim(keyframe.size * keyframe.bitspersample // 8, file.filehandle.size * best_ratio)


def _is_colour(image: _Image) -> bool:
    """Samples are colours or alpha only where the file says so. Any others are bands."""
    page = image.page
    colours = 3 if page.photometric in (_RGB, _YCBCR) else 1
    has_alpha = page.samplesperpixel == colours + 1 and all(kind in _ALPHA for kind in page.extrasamples)
    if "S" not in image.letters or not (page.samplesperpixel == colours or has_alpha):
        return False
    return not (image.is_shaped and colours == 3 and (image.letters[-1] != "S" or image.dtype != np.uint8))


def _axes(letters: str, sizes: Sequence[int]) -> Axes:
    """Depth is the axis called so, or else the last one with no name."""
    longer = [axis for axis, letter in enumerate(letters) if sizes[axis] > 1 and letter in "Z" + _UNNAMED]
    depth = next((axis for axis in longer if letters[axis] == "Z"), longer[-1] if longer else None)
    return axes_of(sizes, [letter in "YX" or axis == depth for axis, letter in enumerate(letters)])


def _colour_mask(image: _Image) -> Mask:
    samples = image.letters.index("S")
    axes = _axes(image.letters.replace("S", ""), [size for axis, size in enumerate(image.sizes) if axis != samples])
    if image.dtype != np.uint8 or axes.voxels > math.prod(axes.shape):
        raise InputError("it has colours of more than 8 bits, or beside channels or time; save it as grey")
    blocks = _blocks(image) if image.letters[-1] == "S" else [np.moveaxis(_whole(image), samples, -1)]
    if image.page.samplesperpixel == 2:
        blocks = (block[..., [0, 0, 0, 1]] for block in blocks)
    return from_rgba(blocks, axes.shape, lossy=image.page.compression in _JPEG)


def _grey(image: _Image, letters: str, request: Request) -> Mask | Stack:
    axes, origin = _axes(letters, image.sizes), _origin(image)
    unnamed = [axis for axis, letter in enumerate(letters) if letter in _UNNAMED and image.sizes[axis] > 1]
    is_bare = len(unnamed) == sum(size > 1 for size in image.sizes) - 2 > 0

    def single() -> Mask:
        buffers = (slab for block in _blocks(image) for slab in slabs(_as_values(block, image)))
        runs = encode_labels(buffers, image.dtype, request._replace(has_nodata=origin.nodata is not None))
        grid, order = tiff_tags.grid_of(image.tags, axes.shape), c_order(len(axes.shape))
        return _finished(Mask(grid, order, runs, origin._replace(may_be_channels=is_bare)), image)

    has_further_axis = axes.further is not None and axes.sizes[axes.further] > 1
    if not has_further_axis and not (is_bare and request.channels):
        return single()
    if axes.further is not None and has_further_axis:
        what = _FURTHER_AXES.get(letters[axes.further], "channels or frames")
        require_channels(request, axes.sizes[axes.further], what)
    if image.orientation != 1 or image.validity:
        raise InputError("it has channels or frames, and also an orientation or a mask of validity; save it without")
    voxels = _as_values(_whole(image), image)
    if is_bare:
        mask = None if has_further_axis else single()
        return bare_stack(voxels.squeeze(), np.moveaxis, origin, request, lambda: mask)
    return Stack(axes.arranged(voxels), tiff_tags.grid_of(image.tags, axes.shape), origin)


def _origin(image: _Image) -> Origin:
    with decoding():
        colours = image.page.colormap if image.page.photometric == _PALETTE else None
        palette = None if colours is None else (colours.T >> 8).astype(np.uint8).tobytes()
    origin = picture_origin(image.dtype, lossy=image.page.compression in _JPEG, palette=palette)
    if image.dtype.kind == "f" and tiff_tags.nodata_of(image.tags) is not None:
        return origin._replace(nodata=tiff_tags.FLOAT_NODATA)
    return tiff_tags.with_nodata(origin, image.tags)


def _as_values(samples: Array, image: _Image) -> Array:
    """Grey as it is shown, and a float's mark for no data as a whole number."""
    if image.page.photometric == tiff_tags.WHITE_IS_ZERO and not tiff_tags.only_shown_inverted(image.tags):
        if image.page.bitspersample not in (1, 8):
            raise InputError(
                "it says that white is zero, so either way round could be meant; save it with black as zero"
            )
        return np.asarray(~samples)
    nodata = tiff_tags.nodata_of(image.tags)
    if samples.dtype.kind != "f" or nodata is None:
        return samples
    is_nodata = np.isnan(samples) if math.isnan(nodata) else np.isclose(samples, np.float64(nodata), rtol=1e-6, atol=0)
    return np.where(is_nodata, np.float32(tiff_tags.FLOAT_NODATA), samples)


def _finished(mask: Mask, image: _Image) -> Mask:
    if len(mask.shape) == 2 and image.validity and image.validity[0].shape == mask.shape:
        is_invalid = (slab == 0 for block in _page_blocks(image.validity[0].keyframe) for slab in slabs(block))
        mask = mask.without(encode(is_invalid))
    if mask.origin.rgb:
        mask = replace(mask, grid=tiff_tags.grid_of(image.tags, mask.shape))
    return upright(mask, image.orientation)


def _whole(image: _Image) -> Array:
    with decoding():
        return np.stack([series.asarray(maxworkers=1) for series in image.series])


def _blocks(image: _Image) -> Iterator[Array]:
    """The samples in stored order. The pages of a huge ImageJ stack have no entries of their own."""
    if len(image.pages) * image.page.size != math.prod(image.sizes):
        yield _whole(image)
        return
    if _is_plain_deflate(image.page) and all(_has_strips_like(page, image.page) for page in image.pages):
        yield from _inflated_strips(image.page, image.pages)
        return
    for page in image.pages:
        yield from _page_blocks(page)


def _page_blocks(page: Any) -> Iterator[Array]:
    keyframe = page.keyframe
    planes, depth, height, width, samples = keyframe.shaped
    with decoding():
        if planes > 1 or depth > 1:
            yield page.asarray(maxworkers=1)
            return
        for segment, place, size in page.segments(maxworkers=1, buffersize=_COMPRESSED_BYTES):
            (top, left), (rows, columns) = place[2:4], size[1:3]
            rows, columns = min(rows, height - top), min(columns, width - left)
            if segment is not None and columns == width:
                yield segment[0, :rows, :width]
                continue
            if left == 0:
                block = np.empty((rows, width, samples), keyframe.dtype)
            block[:, left : left + columns] = keyframe.nodata if segment is None else segment[0, :rows, :columns]
            if left + columns == width:
                yield block


def _is_plain_deflate(keyframe: Any) -> bool:
    is_plain = keyframe.predictor == keyframe.fillorder == 1 and keyframe.bitspersample == 8 * keyframe.dtype.itemsize
    is_in_strips = not keyframe.is_tiled and keyframe.shaped[:2] == (1, 1)
    return bool(is_plain and is_in_strips and keyframe.compression in _DEFLATE)


def _has_strips_like(page: Any, keyframe: Any) -> bool:
    return all(page.databytecounts) and (page.keyframe is keyframe or page.keyframe.hash == keyframe.hash)


def _inflated_strips(keyframe: Any, pages: Sequence[Any]) -> Iterator[Array]:
    """On masks, zlib-ng is over twice as fast as tifffile's decoder."""
    file, (height, width, samples) = keyframe.parent.filehandle, keyframe.shaped[2:]
    dtype, strip_rows = keyframe.dtype.newbyteorder(keyframe.parent.byteorder), keyframe.rowsperstrip
    most = strip_rows * width * samples * dtype.itemsize  # the last strip may be padded
    with decoding():
        for page in pages:
            for strip, top in enumerate(range(0, height, strip_rows)):
                file.seek(page.dataoffsets[strip])
                inflater = zlib_ng._ZlibDecompressor()
                content = inflater.decompress(file.read(page.databytecounts[strip]), most + 1)
                if not inflater.eof:
                    raise DamagedError("it is damaged: a strip is cut short or too long")
                yield np.ndarray((min(strip_rows, height - top), width, samples), dtype, content)
