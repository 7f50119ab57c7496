"""Grey and palette PNGs, streamed like volumes.

Pillow would take most of a case's time and hold the whole picture. Here zlib-ng inflates a block
of rows, and a kernel undoes PNG's filters (ISO/IEC 15948, section 9). Pillow decodes the rest:
colour, alpha and interlaced files.
"""

import functools
import io
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from zlib_ng import zlib_ng

from segscore.arrays import Array, Bytes
from segscore.errors import DamagedError, InputError
from segscore.jit import helper, kernel
from segscore.loaders.inflating import DEFLATE_RATIO, Inflated
from segscore.loaders.pixels import unpacked
from segscore.loaders.streams import check_claim
from segscore.masks.encoding import encode
from segscore.masks.grid import Grid, mask_shape
from segscore.masks.mask import Mask, Origin

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, PALETTE = 0, 3
_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)
_DEPTHS = {GREY: (1, 2, 4, 8, 16), 2: (8, 16), PALETTE: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}  # by colour type
_HEADER = struct.Struct(">IIBBBBB")
_BLOCK_BYTES = 2**19
_SMALL_PIXELS = 2**16
_CHUNK_START, _CHECKSUM = struct.Struct(">I4s"), struct.Struct(">I")


class Png(NamedTuple):
    shape: tuple[int, ...]
    depth: int
    colour_type: int
    interlaced: bool
    palette: bytes | None
    exif: bytes
    compressed: bytes

    @property
    def streams(self) -> bool:
        return self.colour_type in (GREY, PALETTE) and not self.interlaced


def parse(content: bytes) -> Png:
    """Find the chunks, and verify the checksum of each."""
    view, position, kind = memoryview(content), len(SIGNATURE), b""
    chunks: dict[bytes, list[memoryview]] = {}
    while kind != b"IEND":
        try:
            length, kind = _CHUNK_START.unpack_from(content, position)
            end = position + 8 + length
            (checksum,) = _CHECKSUM.unpack_from(content, end)
        except struct.error:
            raise DamagedError("it is damaged or cut short: the PNG has no end") from None
        if zlib_ng.crc32(view[position + 4 : end]) != checksum:
            raise DamagedError("it is damaged: a PNG chunk fails its checksum")
        chunks.setdefault(kind, []).append(view[position + 8 : end])
        position = end + 4
    if b"acTL" in chunks:
        raise InputError("it is an animation; save a stack of masks as TIFF")
    if b"IDAT" not in chunks or b"IHDR" not in chunks or len(chunks[b"IHDR"][0]) != _HEADER.size:
        raise DamagedError("it is damaged: the PNG has no header or no pixels")
    width, height, depth, colour_type, compression, filtering, interlace = _HEADER.unpack(chunks[b"IHDR"][0])
    if depth not in _DEPTHS.get(colour_type, ()):
        raise DamagedError(f"it is damaged: PNG has no depth {depth} for colour type {colour_type}")
    if compression or filtering or interlace > 1 or (colour_type == PALETTE and b"PLTE" not in chunks):
        raise DamagedError("it is damaged: its header names a method that PNG lacks, or its palette is missing")
    shape = mask_shape((height, width))
    check_claim(height * width * depth // 8, len(content) * DEFLATE_RATIO)
    palette = bytes(chunks[b"PLTE"][0]) if colour_type == PALETTE else None
    exif = bytes(chunks[b"eXIf"][0]) if b"eXIf" in chunks else b""
    return Png(shape, depth, colour_type, bool(interlace), palette, exif, b"".join(chunks[b"IDAT"]))


def read_samples(png: Png) -> Mask:
    grid, origin = _form(png.shape, png.depth, png.palette)
    if png.depth == 8 and grid.size <= _SMALL_PIXELS:  # whole batches of these are counted without runs
        return Mask(grid, (0, 1), _small_samples(png), origin)
    return Mask(grid, (0, 1), encode(_sample_blocks(png)), origin)


@functools.lru_cache(64)
def _form(shape: tuple[int, ...], depth: int, palette: bytes | None) -> tuple[Grid, Origin]:
    """Pictures of one form share a grid, which spares pairing them any comparison."""
    scale = 2**depth - 1 if depth >= 8 and palette is None else 0
    return Grid(shape), Origin("picture", scale, palette=palette)


def _small_samples(png: Png) -> Array:
    height, width = png.shape
    stream, decoded = zlib_ng.decompressobj(), np.zeros((height + 1, width), np.uint8)
    try:
        block = stream.decompress(png.compressed, height * (width + 1) + 1)
    except zlib_ng.error:  # type: ignore[misc]
        block = b""
    if len(block) != height * (width + 1) or not stream.eof:
        return np.concatenate(list(_sample_blocks(png)))  # which says what is wrong
    _decode_rows(block, decoded, 1)
    return decoded.ravel()[width:]


def _sample_blocks(png: Png) -> Iterator[Array]:
    height, width = png.shape
    row_bytes = -(-width * png.depth // 8)
    step = min(height, max(1, _BLOCK_BYTES // row_bytes))
    decoded = np.zeros((step + 1, row_bytes), np.uint8)  # the first row is the one above the block
    stream = Inflated(io.BytesIO(png.compressed))
    for top in range(0, height, step):
        rows = min(step, height - top)
        block = stream.read(rows * (row_bytes + 1))
        if len(block) < rows * (row_bytes + 1):
            raise DamagedError("it is damaged: its pixels end before its header says they do")
        _decode_rows(block, decoded, max(1, png.depth // 8))
        yield unpacked(decoded[1 : rows + 1], png.depth, width).reshape(-1)
        decoded[0] = decoded[-1]
    if stream.read(1):
        raise DamagedError("it is damaged: it holds more pixels than its header says")


def _decode_rows(block: bytes, decoded: Bytes, pixel_bytes: int) -> None:
    if not _unfilter(np.frombuffer(block, np.uint8), decoded, pixel_bytes):
        raise DamagedError("it is damaged: a row has an unknown filter")


@kernel
def _unfilter(filtered: Bytes, decoded: Bytes, pixel_bytes: int) -> bool:
    width = decoded.shape[1]
    for number in range(filtered.size // (width + 1)):
        start = number * (width + 1)  # each row begins with the kind of its filter
        kind, source = filtered[start], filtered[start + 1 : start + 1 + width]
        above, row = decoded[number], decoded[number + 1]
        if kind > _PAETH:
            return False
        if kind in (_NONE, _UP):
            keep = np.uint8(255 if kind == _UP else 0)
            for x in range(width):
                row[x] = source[x] + (above[x] & keep)
            continue
        for lane in range(pixel_bytes):
            left = corner = np.int64(0)
            for x in range(np.uint64(lane), np.uint64(width), np.uint64(pixel_bytes)):
                up = np.int64(above[x])
                if kind == _SUB or (kind == _PAETH and up == corner):
                    predicted = left
                elif kind == _AVERAGE:
                    predicted = (left + up) >> 1
                else:
                    predicted = _paeth(left, up, corner)
                left, corner = (np.int64(source[x]) + predicted) & 255, up
                row[x] = left
    return True


@helper
def _paeth(left: np.int64, up: np.int64, corner: np.int64) -> np.int64:
    to_left, to_up, to_corner = abs(up - corner), abs(left - corner), abs(left + up - 2 * corner)
    if to_left <= to_up and to_left <= to_corner:
        return left
    return up if to_up <= to_corner else corner
