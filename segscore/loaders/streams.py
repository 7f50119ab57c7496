"""Voxels of a file, through one small buffer and up to the file's checksum."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from segscore import limits
from segscore.arrays import Array
from segscore.errors import DamagedError, SegscoreError
from segscore.loaders.inflating import BLANK, Stream
from segscore.loaders.values import check_type
from segscore.masks.encoding import BUFFER_BYTES


@contextlib.contextmanager
def decoding() -> Iterator[None]:
    """Around calls of another library's decoder, and nothing else: each has its own errors for a broken file."""
    try:
        yield
    except (SegscoreError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise
        raise DamagedError(f"it is damaged or cut short ({error})") from error


def check_claim(claimed: int, capacity: int) -> None:
    if claimed > capacity:
        raise DamagedError(
            f"it is cut short or its header is damaged: the header promises {claimed:,} bytes, "
            "which is more than the file can hold"
        )


def skip(stream: Stream, count: int) -> None:
    limits.check(count, limits.HEADER_BYTES, "bytes of header")
    if count < 0 or len(stream.read(count)) < count:
        raise DamagedError("it is cut short or its header is damaged: the voxels are not where the header says")


def stream_voxels(
    stream: Stream, capacity: int, dtype: np.dtype[Any], count: int, *, spare_bytes: float = 2
) -> Iterator[Array]:
    """Yield `count` items in buffers, then read on to the end, where the checksum is verified.

    More than `spare_bytes` after them show that the header is wrong. By default that is room for a line break.
    """
    check_type(dtype)
    check_claim(count * dtype.itemsize, capacity)
    for left in range(count * dtype.itemsize, 0, -BUFFER_BYTES):
        content = stream.read(min(left, BUFFER_BYTES))
        if len(content) < min(left, BUFFER_BYTES):
            raise DamagedError("it is cut short: the voxels end before the header says they do")
        stride = 0 if content is BLANK else dtype.itemsize  # so that nobody looks through the zeros again
        yield np.ndarray(len(content) // dtype.itemsize, dtype, content, strides=stride)
    while surplus := stream.read(4096):
        spare_bytes -= len(surplus)
        if spare_bytes < 0:
            raise DamagedError("it is damaged: it holds more bytes of voxels than the sizes in its header say")
