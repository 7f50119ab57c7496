"""Voxels of a file, through one small buffer and up to the file's checksum."""

import bz2
import contextlib
import os
from collections.abc import Iterator
from typing import Any, BinaryIO, Protocol

import numpy as np
from zlib_ng import zlib_ng

from segscore import limits
from segscore.arrays import Array
from segscore.errors import DamagedError, SegscoreError
from segscore.loaders.values import check_type
from segscore.masks.encoding import BUFFER_BYTES

DEFLATE_RATIO = 1032  # the most that deflate can shrink anything
BZIP2_RATIO = 50_000_000
GZIP_MAGIC, BZIP2_MAGIC = b"\x1f\x8b", b"BZh"
_GZIP_OR_ZLIB = 32 + zlib_ng.MAX_WBITS
_COMPRESSED_BYTES = 2**19


class Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...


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


class Inflated:
    """A gzip, zlib or bzip2 stream. Unlike the gzip module it allows bytes after the end, as ITK does."""

    def __init__(self, file: Stream, magic: bytes = GZIP_MAGIC) -> None:
        self._file, self._magic = file, magic
        self._inflater = self._new_inflater()

    def read(self, size: int) -> bytes:
        """Less than `size` only at the end, whose checksum is then verified."""
        pieces = []
        while size > 0:
            compressed = b""
            if self._inflater.eof:
                compressed = self._inflater.unused_data + self._file.read(_COMPRESSED_BYTES)
                if not compressed.startswith(self._magic):
                    break
                self._inflater = self._new_inflater()  # a further member
            elif self._inflater.needs_input:
                compressed = self._file.read(_COMPRESSED_BYTES)
                if not compressed:
                    raise DamagedError("it is damaged or cut short: its compressed data have no end")
            try:
                pieces.append(self._inflater.decompress(compressed, size))
            except (zlib_ng.error, OSError, SystemError) as error:  # type: ignore[misc]  # the last: a preset dictionary
                raise DamagedError(f"it is damaged ({error})") from None
            size -= len(pieces[-1])
        return pieces[0] if len(pieces) == 1 else b"".join(pieces)

    def _new_inflater(self) -> Any:
        # zlib's public class would copy the unused input with every block.
        return bz2.BZ2Decompressor() if self._magic == BZIP2_MAGIC else zlib_ng._ZlibDecompressor(_GZIP_OR_ZLIB)


def inflated_if_gzipped(file: BinaryIO) -> tuple[Stream, int]:
    """The content of a file that may be gzipped, whatever its name says, and the most bytes that it can hold."""
    size = os.fstat(file.fileno()).st_size
    is_gzipped = file.read(2) == GZIP_MAGIC
    file.seek(0)
    return (Inflated(file), size * DEFLATE_RATIO) if is_gzipped else (file, size)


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
        yield np.frombuffer(content, dtype)
    while surplus := stream.read(4096):
        spare_bytes -= len(surplus)
        if spare_bytes < 0:
            raise DamagedError("it is damaged: it holds more bytes of voxels than the sizes in its header say")
