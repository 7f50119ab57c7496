"""The pixels of a GIF (GIF89a, appendices E and F). Pillow reads the header, but decodes a pixel at a time.

A mask's LZW strings are long. Each is a stretch of the pixels that came before, so it can be copied whole.
"""

from typing import Any

import numpy as np

from segscore.arrays import Bytes
from segscore.errors import DamagedError
from segscore.jit import kernel
from segscore.loaders.pixels import from_samples
from segscore.loaders.request import PLAIN
from segscore.masks.mask import Mask

_WIDEST_CODE = 12  # bits
_PASSES = (0, 8), (4, 8), (2, 4), (1, 2)  # of an interlaced picture: the first row, and the step


def read_whole_frame(picture: Any, content: bytes) -> Mask | None:
    """For a GIF that Pillow has opened. None if its frame covers only a part of the picture."""
    if len(picture.tile) != 1 or picture.mode not in ("L", "P"):
        return None
    _, box, offset, (root_bits, is_interlaced, *_) = picture.tile[0]
    if box != (0, 0, *picture.size) or not 2 <= root_bits <= 8:
        return None
    pixels = np.empty((picture.height, picture.width), np.uint8)
    if _expand(_joined_blocks(content, offset), root_bits, pixels.reshape(-1)) < pixels.size:
        raise DamagedError("it is damaged or cut short: its pixels end before its header says they do")
    if is_interlaced:
        rows = np.concatenate([np.arange(first, picture.height, step) for first, step in _PASSES])
        pixels = pixels[np.argsort(rows)]
    mask = from_samples(pixels, PLAIN, palette=bytes(picture.palette.getdata()[1]) if picture.mode == "P" else None)
    mask.origin = mask.origin._replace(gif=True)
    return mask


def _joined_blocks(content: bytes, position: int) -> Bytes:
    """Each block begins with its length, and an empty one ends them."""
    blocks = []
    while position < len(content) and content[position]:
        end = position + 1 + content[position]
        blocks.append(content[position + 1 : end])
        position = end
    return np.frombuffer(b"".join(blocks), np.uint8)


@kernel
def _expand(packed: Bytes, root_bits: int, pixels: Bytes) -> int:
    """Gives the number of pixels that were filled."""
    starts, lengths = np.empty(2**_WIDEST_CODE, np.int64), np.empty(2**_WIDEST_CODE, np.int64)
    clear = 1 << root_bits  # the codes below are pixels, the next one ends the data, and those above are strings
    code_bits, next_code = root_bits + 1, clear + 2
    bits = bits_held = filled = length = 0
    for byte in packed:
        bits |= byte << bits_held
        bits_held += 8
        while bits_held >= code_bits:
            code = bits & ((1 << code_bits) - 1)
            bits, bits_held = bits >> code_bits, bits_held - code_bits
            if code == clear:
                code_bits, next_code, length = root_bits + 1, clear + 2, 0
                continue
            if length and next_code < starts.size:  # a new string: the last one, and the first pixel of this one
                starts[next_code], lengths[next_code] = filled - length, length + 1
                next_code += 1
                if next_code == 1 << code_bits and code_bits < _WIDEST_CODE:
                    code_bits += 1
            if code == clear + 1 or code >= next_code or filled == pixels.size:
                return filled
            if code < clear:
                pixels[filled], length = code, 1
            else:
                length = min(lengths[code], pixels.size - filled)
                source, target = pixels[starts[code] :], pixels[filled:]
                for index in range(length - 1):
                    target[index] = source[index]
                target[length - 1] = source[length - 1]  # which may be the first one that was just copied
            filled += length
    return filled
