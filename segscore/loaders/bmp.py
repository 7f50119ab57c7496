"""Uncompressed BMPs with a palette. Pillow misreads those of 4 or 8 bits whose palette is just black and white."""

import struct

import numpy as np

from segscore.errors import DamagedError
from segscore.loaders.pixels import from_samples, unpacked
from segscore.loaders.request import PLAIN
from segscore.loaders.streams import check_claim
from segscore.masks.grid import mask_shape
from segscore.masks.mask import Mask

SIGNATURE = b"BM"
_HEADER = struct.Struct("<10xIIii2xHI12xI4x")  # the file's header, and the first 40 bytes of the picture's
_FILE_HEADER_BYTES = 14
_ALL_GREYS = np.arange(256, dtype=np.uint8).repeat(3).tobytes()
_BLACK_AND_WHITE = b"\0\0\0\xff\xff\xff"


def read_indexed(content: bytes) -> Mask | None:
    """None for any other kind of BMP."""
    if len(content) < _HEADER.size:
        return None
    offset, header_bytes, width, height, depth, compression, colours = _HEADER.unpack_from(content)
    if header_bytes < 40 or compression != 0 or depth not in (1, 4, 8):
        return None
    rows, row_bytes = mask_shape((abs(height), width))[0], (width * depth + 31) // 32 * 4
    palette_start, colours = _FILE_HEADER_BYTES + header_bytes, colours or 2**depth
    if colours > 256 or offset < palette_start + 4 * colours:
        raise DamagedError("its header is damaged: the palette does not fit before the pixels")
    check_claim(offset + rows * row_bytes, len(content))
    palette = np.frombuffer(content, np.uint8, 4 * colours, palette_start).reshape(-1, 4)[:, 2::-1].tobytes()
    samples = unpacked(np.frombuffer(content, np.uint8, rows * row_bytes, offset).reshape(rows, -1), depth, width)
    samples = np.ascontiguousarray(samples[::-1] if height > 0 else samples)
    if palette == _BLACK_AND_WHITE and samples.max() <= 1:
        return from_samples(samples.view(bool), PLAIN)
    return from_samples(samples, PLAIN, palette=None if _ALL_GREYS.startswith(palette) else palette)
