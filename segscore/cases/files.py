"""Find the masks in a folder."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from segscore.errors import InputError
from segscore.loaders.dicom.headers import Identity, read_header, read_mask_header
from segscore.loaders.dicom.series import Series, all_series
from segscore.loaders.sources import mask_ending, may_be_dicom
from segscore.options.globs import Glob
from segscore.wording import comparable, listing, natural_order, option, valid_text


class File(NamedTuple):
    name: str  # the path inside the folder, without the ending
    path: str
    fields: Mapping[str, str] = {}  # what a glob's placeholders matched
    identity: Identity | None = None  # of a DICOM mask

    @property
    def case(self) -> str:
        return self.fields.get("case", self.name)


def find_files(folder: str | os.PathLike[str], glob: Glob | None) -> list[File]:
    files = []
    for relative, path in walk(os.fspath(folder)):
        ending, identity = mask_ending(relative) or "", None
        if ending in ("", ".dcm"):
            header = read_mask_header(path)
            if header is None:
                continue
            identity = header.identity
        if not relative.isascii():
            relative = unicodedata.normalize("NFC", valid_text(relative))
        name = relative[: len(relative) - len(ending)]
        if glob is None:
            files.append(File(name, path, {}, identity))
        elif (fields := glob.match(name, ending)) is not None:
            files.append(File(name, path, fields, identity))
    return _without_data_files(files)


def find_series(folder: str | os.PathLike[str], depth: int = -1) -> list[Series]:
    headers = [read_header(path) for _, path in walk(os.fspath(folder) or ".", depth=depth) if may_be_dicom(path)]
    return all_series(header for header in headers if header)


def series_beside(mask_folder: str) -> list[Series]:
    return find_series(mask_folder, depth=2)


def _without_data_files(files: list[File]) -> list[File]:
    """An .img belongs to its .hdr."""
    headers = {file.name for file in files if file.path.endswith((".hdr", ".hdr.gz", ".HDR"))}
    return [file for file in files if not (file.name in headers and re.search(r"(?i)\.img(\.gz)?$", file.path))]


def by_name(named: Iterable[tuple[str, File]], glob_option: str) -> dict[str, File]:
    """In natural order. Two files for one name are refused."""
    files: dict[str, File] = {}
    seen: dict[str, File] = {}
    for name, file in named:
        first = seen.setdefault(comparable(name), file)
        if first is not file:
            paths = listing(sorted([first.path, file.path]))
            raise InputError(f"{paths} are candidates for one case; choose with {option(glob_option)}")
        files[name] = file
    return {name: files[name] for name in sorted(files, key=natural_order)}


def walk(folder: str, prefix: str = "", parents: tuple[str, ...] = (), depth: int = -1) -> Iterator[tuple[str, str]]:
    """The relative and full path of each file that is not hidden, through links but not in circles.

    A `depth` limits the levels of subfolders.
    """
    try:
        with os.scandir(folder) as scan:
            entries = [entry for entry in scan if not entry.name.startswith((".", "__MACOSX"))]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    for entry in entries:
        is_folder = os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()  # a link may lead to itself
        if not is_folder:
            yield prefix + entry.name, entry.path
            continue
        inside = (*parents, os.path.realpath(folder))
        if depth and os.path.realpath(entry.path) not in inside:
            yield from walk(entry.path, f"{prefix}{entry.name}/", inside, depth - 1)
