"""Voxels of a file, through one small buffer and up to the file's checksum."""

import contextlib
import gzip
import math
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, cast

import numpy as np
from zlib_ng import gzip_ng, zlib_ng

from segscore import limits
from segscore.arrays import Array
from segscore.errors import DamagedError, SegscoreError
from segscore.loaders.values import Scaling, check_type, encode_labels
from segscore.masks.encoding import BUFFER_BYTES
from segscore.masks.grid import Grid
from segscore.masks.mask import Mask, Origin, fortran_order

DEFLATE_RATIO = 1032  # the most that deflate can shrink anything
INFLATED_BYTES = 2**18  # a good block for `inflate`, which copies as it fills one
STREAM_ERRORS: tuple[Any, ...] = (
    zlib_ng.error,
    zlib.error,
    gzip.BadGzipFile,
    gzip_ng.BadGzipFile,
    zipfile.BadZipFile,
    EOFError,
)


@contextlib.contextmanager
def decoding() -> Iterator[None]:
    """Around calls of another library's decoder, and nothing else: each has its own errors for a broken file."""
    try:
        yield
    except (SegscoreError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise DamagedError(f"it is damaged or cut short ({error})") from error


@contextlib.contextmanager
def open_inflated(path: str) -> Iterator[tuple[BinaryIO, int]]:
    """Open a file that may be gzipped, whatever its name says. Also gives the most bytes it can hold."""
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if file.peek(2)[:2] == b"\x1f\x8b":
            with gzip_ng.GzipNGFile(fileobj=file) as inflated:
                yield cast(BinaryIO, inflated), size * DEFLATE_RATIO
        else:
            yield file, size


def check_claim(claimed: int, capacity: int) -> None:
    if claimed > capacity:
        raise DamagedError(
            f"it is cut short or its header is damaged: the header promises {claimed:,} bytes, "
            "which is more than the file can hold"
        )


def skip_to(stream: BinaryIO, offset: int) -> None:
    limits.check(offset, limits.HEADER_BYTES, "bytes of header")
    stream.seek(offset)


def read_buffers(stream: BinaryIO, dtype: np.dtype[Any], count: int) -> Iterator[Array]:
    """Yield `count` items, then read on to the end, where the checksum is verified."""
    check_type(dtype)
    for left in range(count * dtype.itemsize, 0, -BUFFER_BYTES):
        content = stream.read(min(left, BUFFER_BYTES))  # gzip's readinto would do this, and then copy
        if len(content) < min(left, BUFFER_BYTES):
            raise DamagedError("it is cut short: the voxels end before the header says they do")
        yield np.frombuffer(content, dtype)
    while stream.read(4096):
        pass


def inflate(pieces: Iterable[bytes | memoryview], size: int, block: int) -> Iterator[bytes]:
    """Yield the `size` bytes of a zlib stream in blocks of `block`, and verify its checksum."""
    inflater, held, total = zlib_ng.decompressobj(), b"", 0
    # In short pieces, because zlib copies what is left of one with each block.
    for piece in (whole[start : start + 2**16] for whole in pieces for start in range(0, len(whole), 2**16)):
        while not inflater.eof:
            more = inflater.decompress(piece, block - len(held))
            held, total, piece = held + more, total + len(more), inflater.unconsumed_tail
            if total > size:
                raise DamagedError("it is damaged: it holds more voxels than its header says")
            if len(held) < block:
                break
            yield held
            held = b""
    if total < size or not inflater.eof:
        raise DamagedError("it is cut short: the voxels end before the header says they do")
    if held:
        yield held


def volume_mask(
    buffers: Iterable[Array], grid: Grid, dtype: np.dtype[Any], threshold: float | None, scaling: Scaling | None = None
) -> Mask:
    """The mask of a medical volume, all of which store their first axis fastest."""
    runs = encode_labels(buffers, dtype, threshold, scaling)
    origin = Origin("volume", eight_bit=dtype == np.uint8 and not scaling)
    return Mask(grid, fortran_order(len(grid.shape)), runs, origin)


def stream_voxels(stream: BinaryIO, capacity: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Iterator[Array]:
    """The buffers of an image, after checking that the file is large enough for it."""
    count = math.prod(shape)
    check_claim(count * dtype.itemsize, capacity)
    return read_buffers(stream, dtype, count)
