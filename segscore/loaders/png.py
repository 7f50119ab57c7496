"""Grey and palette PNGs, streamed like volumes.

Pillow would take most of a case's time and hold the whole picture. Here zlib-ng inflates a block
of rows, and a kernel undoes PNG's filters (ISO/IEC 15948, section 9). Pillow decodes the rest:
colour, alpha and interlaced files.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from zlib_ng import zlib_ng

from segscore.arrays import Array, Bytes
from segscore.errors import DamagedError, InputError
from segscore.jit import helper, kernel
from segscore.loaders.streams import DEFLATE_RATIO, INFLATED_BYTES, check_claim, inflate
from segscore.masks.encoding import encode
from segscore.masks.grid import Grid, mask_shape
from segscore.masks.mask import Mask, Origin

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, PALETTE = 0, 3
_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)


class Png(NamedTuple):
    shape: tuple[int, ...]
    depth: int
    colour_type: int
    interlaced: bool
    palette: bytes | None
    compressed: list[memoryview]

    @property
    def streams(self) -> bool:
        return self.colour_type in (GREY, PALETTE) and not self.interlaced


def parse(content: bytes) -> Png:
    """Find the chunks, and verify the checksum of each."""
    view, position = memoryview(content), len(SIGNATURE)
    chunks: dict[bytes, list[memoryview]] = {}
    while b"IEND" not in chunks:
        end = position + 8 + int.from_bytes(view[position : position + 4])
        if end + 4 > len(content):
            raise DamagedError("it is cut short: the PNG has no end")
        if zlib_ng.crc32(view[position + 4 : end]) != int.from_bytes(view[end : end + 4]):
            raise DamagedError("it is damaged: a PNG chunk fails its checksum")
        chunks.setdefault(content[position + 4 : position + 8], []).append(view[position + 8 : end])
        position = end + 4
    if b"acTL" in chunks:
        raise InputError("it is an animation; save a stack of masks as TIFF")
    width, height, depth, colour_type, _, _, interlace = struct.unpack(">IIBBBBB", chunks[b"IHDR"][0])
    shape = mask_shape((height, width))
    check_claim(height * width * depth // 8, len(content) * DEFLATE_RATIO)
    palette = bytes(chunks[b"PLTE"][0]) if colour_type == PALETTE else None
    return Png(shape, depth, colour_type, bool(interlace), palette, chunks[b"IDAT"])


def read_samples(png: Png) -> Mask:
    origin = Origin("picture", eight_bit=png.depth == 8 and png.colour_type == GREY, palette=png.palette)
    return Mask(Grid(png.shape), (0, 1), encode(_sample_blocks(png)), origin)


def _sample_blocks(png: Png) -> Iterator[Array]:
    height, width = png.shape
    row_bytes = -(-width * png.depth // 8)
    rows = min(height, max(1, INFLATED_BYTES // row_bytes))
    decoded = np.zeros((rows + 1, row_bytes), np.uint8)  # the first row is the one above the block
    for block in inflate(png.compressed, height * (row_bytes + 1), rows * (row_bytes + 1)):
        filtered = np.frombuffer(block, np.uint8).reshape(-1, row_bytes + 1)
        if not _unfilter(filtered, decoded, max(1, png.depth // 8)):
            raise DamagedError("it is damaged: a row has an unknown filter")
        yield _samples(decoded[1 : len(filtered) + 1], png.depth, width).reshape(-1)
        decoded[0] = decoded[-1]


def _samples(rows: Bytes, depth: int, width: int) -> Array:
    if depth >= 8:
        return rows.view(">u2") if depth == 16 else rows
    if depth == 1:
        return np.unpackbits(rows, axis=1, count=width)
    samples = np.empty((len(rows), rows.shape[1] * 8 // depth), np.uint8)
    for place, shift in enumerate(range(8 - depth, -1, -depth)):
        samples[:, place :: 8 // depth] = (rows >> shift) & (2**depth - 1)
    return samples[:, :width]


@kernel
def _unfilter(filtered: Bytes, decoded: Bytes, pixel_bytes: int) -> bool:
    width = decoded.shape[1]
    for number in range(len(filtered)):
        kind, source, above, row = (filtered[number, 0], filtered[number, 1:], decoded[number], decoded[number + 1])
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
