"""Compressed streams: gzip, zlib and bzip2.

Over half of the time to inflate a gzipped mask goes into its CRC-32, and most of a scan's mask is zeros. So gzip's
frame (RFC 1952) is read here, and the CRC is carried across the zeros at both ends of a buffer by arithmetic.
"""

import bz2
import io
import os
import struct
from typing import Any, Protocol

import numpy as np
from zlib_ng import zlib_ng

from segscore.arrays import Bytes
from segscore.errors import DamagedError
from segscore.jit import kernel
from segscore.lanes import LANES, others
from segscore.masks.encoding import BUFFER_BYTES

DEFLATE_RATIO = 1032  # the most that deflate can shrink anything
BZIP2_RATIO = 50_000_000
BLANK = bytes(BUFFER_BYTES)  # a whole buffer of zeros is read as this very object
_GZIP_MAGIC, _BZIP2_MAGIC = b"\x1f\x8b", b"BZh"
_DEFLATE = 8
_HAS_CRC, _HAS_EXTRA, _HAS_NAME, _HAS_COMMENT, _RESERVED = 2, 4, 8, 16, 224  # gzip's flags
_TRAILER = struct.Struct("<II")  # the CRC, and the length
_ALL_BITS = 2**32 - 1
_WORTH_TRIMMING = 2**20  # bytes
_COMPRESSED_BYTES = 2**20  # read at a time; a gzip header must fit


class Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Inflated:
    """Unlike the gzip module, this allows bytes after the end, as ITK does."""

    def __init__(self, file: Stream) -> None:
        self._file, self._unread = file, file.read(_COMPRESSED_BYTES)
        self._is_gzip, self._is_bzip2 = self._unread.startswith(_GZIP_MAGIC), self._unread.startswith(_BZIP2_MAGIC)
        self._has_ended = False
        self._crc = self._length = 0  # of a gzip member, so far
        self._begin_member()

    def read(self, size: int) -> bytes:
        """Less than `size` only at the end, whose checksum is then verified."""
        pieces = []
        while size > 0 and not self._has_ended:
            if self._inflater.eof:
                self._end_member()
                continue
            piece = self._inflate(size)
            pieces.append(self._checksummed(piece) if self._is_gzip else piece)
            size -= len(piece)
        return pieces[0] if len(pieces) == 1 else b"".join(pieces)

    def _inflate(self, size: int) -> bytes:
        compressed = b""
        if self._inflater.needs_input:
            compressed, self._unread = self._unread or self._file.read(_COMPRESSED_BYTES), b""
            if not compressed:
                raise DamagedError("it is damaged or cut short: its compressed data have no end")
        try:
            piece: bytes = self._inflater.decompress(compressed, size)
        except (zlib_ng.error, OSError, SystemError) as error:  # type: ignore[misc]  # the last: a preset dictionary
            raise DamagedError(f"it is damaged ({error})") from None
        return piece

    def _checksummed(self, piece: bytes) -> bytes:
        self._length += len(piece)
        start, stop = 0, len(piece)
        if len(piece) >= _WORTH_TRIMMING:
            start, stop = _between_zeros(np.frombuffer(piece, np.uint8))
        self._crc = _after_zeros(self._crc, start)
        self._crc = zlib_ng.crc32(memoryview(piece)[start:stop], self._crc)
        self._crc = _after_zeros(self._crc, len(piece) - stop)
        return BLANK if start == len(piece) == len(BLANK) else piece

    def _begin_member(self) -> None:
        # zlib's public class would copy the unused input with every block.
        self._inflater: Any
        if self._is_gzip:
            self._unread = self._unread[_gzip_header_length(self._unread) :]
            self._inflater = zlib_ng._ZlibDecompressor(-zlib_ng.MAX_WBITS)
            self._crc = self._length = 0
        elif self._is_bzip2:
            self._inflater = bz2.BZ2Decompressor()
        else:
            self._inflater = zlib_ng._ZlibDecompressor()

    def _end_member(self) -> None:
        """Tools that compress in parallel write several members, one after the other."""
        rest = self._inflater.unused_data
        if len(rest) < _COMPRESSED_BYTES:
            rest += self._file.read(_COMPRESSED_BYTES)
        if self._is_gzip:
            if not rest.startswith(_TRAILER.pack(self._crc, self._length & _ALL_BITS)):
                raise DamagedError("it is damaged or cut short: it fails its checksum")
            rest = rest[_TRAILER.size :]
        self._unread = rest
        self._has_ended = not rest.startswith(_BZIP2_MAGIC if self._is_bzip2 else _GZIP_MAGIC)
        if not self._has_ended:
            self._begin_member()


@kernel
def _between_zeros(content: Bytes) -> tuple[int, int]:
    """A start and a stop, outside which there are only zeros."""
    start, stop, zero = 0, content.size, np.uint8(0)
    while start + 2 * LANES <= stop and not others(content, start, zero) | others(content, start + LANES, zero):
        start += 2 * LANES
    while start + LANES <= stop and not others(content, stop - LANES, zero):
        stop -= LANES
    return start, stop


def _after_zeros(crc: int, count: int) -> int:
    """Zeros only shift the CRC's register, which holds its complement."""
    return zlib_ng.crc32_combine(crc ^ _ALL_BITS, 0, count) ^ _ALL_BITS


def _gzip_header_length(start: bytes) -> int:
    if len(start) < 10 or start[2] != _DEFLATE or start[3] & _RESERVED:
        raise DamagedError("it is damaged or cut short: its gzip header is not whole")
    flags, length = start[3], 10
    if flags & _HAS_EXTRA:
        length += 2 + int.from_bytes(start[length : length + 2], "little")
    for text in (_HAS_NAME, _HAS_COMMENT):
        if flags & text:
            length += len(start[length:].partition(b"\0")[0]) + 1
    if not flags & _HAS_CRC:
        return length
    if start[length : length + 2] != zlib_ng.crc32(start[:length]).to_bytes(4, "little")[:2]:
        raise DamagedError("it is damaged: its gzip header fails its checksum")
    return length + 2


def inflated_if_gzipped(file: io.BufferedReader) -> tuple[Stream, int]:
    """The content of a file that may be gzipped, whatever its name says, and the most bytes that it can hold."""
    size = os.fstat(file.fileno()).st_size
    if file.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC):
        return Inflated(file), size * DEFLATE_RATIO
    return file, size
