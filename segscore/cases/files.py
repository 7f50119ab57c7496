"""Find the masks in a folder."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from segscore.errors import InputError
from segscore.loaders.sources import mask_ending
from segscore.options.globs import Glob
from segscore.wording import comparable, listing, natural_order, option, valid_text


class File(NamedTuple):
    name: str  # the path inside the folder, without the ending
    path: str
    fields: Mapping[str, str] = {}  # what a glob's placeholders matched

    @property
    def case(self) -> str:
        return self.fields.get("case", self.name)


def find_files(folder: str | os.PathLike[str], glob: Glob | None) -> list[File]:
    files = []
    for relative, path in walk(os.fspath(folder)):
        ending = mask_ending(relative)
        if ending is None:
            continue
        if not relative.isascii():
            relative = unicodedata.normalize("NFC", valid_text(relative))
        name = relative[: -len(ending)]
        if glob is None:
            files.append(File(name, path))
        elif (fields := glob.match(name, ending)) is not None:
            files.append(File(name, path, fields))
    return _without_data_files(files)


def _without_data_files(files: list[File]) -> list[File]:
    """An .img belongs to its .hdr."""
    headers = {file.name for file in files if file.path.endswith((".hdr", ".hdr.gz", ".HDR"))}
    return [file for file in files if not (file.name in headers and re.search(r"(?i)\.img(\.gz)?$", file.path))]


def by_name(named: Iterable[tuple[str, File]], glob_option: str) -> dict[str, File]:
    """In natural order. Two files for one name are refused."""
    candidates: dict[str, list[tuple[str, File]]] = {}
    for name, file in named:
        candidates.setdefault(comparable(name), []).append((name, file))
    files = {}
    for (name, file), *others in candidates.values():
        if others:
            paths = listing(sorted([file.path, *(other.path for _, other in others)]), 4)
            raise InputError(f"{paths} are candidates for one case; choose with {option(glob_option)}")
        files[name] = file
    return {name: files[name] for name in sorted(files, key=natural_order)}


def walk(folder: str, prefix: str = "", parents: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """The relative and full path of each file that is not hidden, through links but not in circles."""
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
        if os.path.realpath(entry.path) not in inside:
            yield from walk(entry.path, f"{prefix}{entry.name}/", inside)
