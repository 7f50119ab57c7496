"""Write output files whole or not at all."""

import contextlib
import os
import secrets
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from segscore.errors import OutputError, UsageError

FORMAT_BY_ENDING = {".csv": "csv", ".json": "json", ".html": "html", ".md": "markdown", ".tex": "latex"}


def format_of(path: Path, formats: Collection[str] = FORMAT_BY_ENDING.values()) -> str:
    if (found := FORMAT_BY_ENDING.get(path.suffix.lower())) and found in formats:
        return found
    endings = ", ".join(ending for ending, name in FORMAT_BY_ENDING.items() if name in formats)
    raise UsageError(f"{path}: the ending of an output file chooses its format, and must be one of {endings}")


@contextlib.contextmanager
def _draft(path: Path) -> Iterator[tuple[BinaryIO, Path, Path]]:
    """A new file beside the target, which is gone afterwards unless it was renamed."""
    target = Path(os.path.realpath(path))  # unlike resolve, this survives a link to itself
    draft = target.with_name(f".segscore-{secrets.token_hex(8)}")
    try:
        if target.is_dir():
            raise OutputError("it is a folder")
        if target.exists() and not os.access(target, os.W_OK):
            raise OutputError("it is read-only")
        with draft.open("xb") as file:
            yield file, draft, target
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def check_writable(path: Path) -> None:
    with _draft(path):
        pass


def write_whole(path: Path, pieces: Iterable[str | bytes]) -> None:
    with _draft(path) as (file, draft, target):
        for piece in pieces:
            file.write(piece if isinstance(piece, bytes) else piece.encode(errors="backslashreplace"))
        file.close()
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
