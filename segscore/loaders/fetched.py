"""Small PNGs, read ahead in one tight loop.

A system call leaves the processor's caches cold. Between the steps of a tiny case, that adds about a third to its time.
"""

import os
from typing import Any

_MOST_BYTES = 2**16
_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)  # a pipe must not hang the run


class Fetched(str):
    """A file's path, with its content."""

    content: bytes


def fetched(source: Any) -> Any:
    """Any other source stays as it is, and so does a file with a fault, which its loader will name."""
    if type(source) is not str or not source.endswith(".png"):
        return source
    try:
        descriptor = os.open(source, _FLAGS)
        try:
            content = os.read(descriptor, _MOST_BYTES)
        finally:
            os.close(descriptor)
    except OSError:
        return source
    if not content.endswith(b"IEND\xaeB`\x82"):
        return source
    path = Fetched(source)
    path.content = content
    return path
