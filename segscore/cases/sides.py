"""One side's sources by the name of their case: from a folder, a sequence or a mapping."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from segscore.cases.case import Structures, name_of
from segscore.cases.files import File, by_name, find_files
from segscore.errors import InputError, UsageError
from segscore.loaders.sources import is_path
from segscore.options.globs import Glob
from segscore.wording import comparable, natural_order, option, valid_text


class Side(NamedTuple):
    sources: dict[str, Any]
    place: str  # for messages
    metadata: Mapping[str, Mapping[str, str]] = {}
    files: Sequence[File] = ()
    is_by_position: bool = False
    is_lone: bool = False  # a folder of structures with no subfolder, or one label map beside such a folder


def folder_side(folder: Any, glob: Glob | None, glob_option: str, *, of_structures: bool = False) -> Side:
    files = find_files(folder, glob)
    if not files and glob and glob.is_optional:
        return folder_side(folder, glob.otherwise, glob_option, of_structures=of_structures)
    if not files:
        raise InputError(f"{os.fspath(folder)}: it holds no masks" + (f" that match {glob.text}" if glob else ""))
    if of_structures:
        return _structures(files, os.fspath(folder), glob_option)
    named = by_name(((file.case, file) for file in files), glob_option)
    metadata = {name: _metadata(file) for name, file in named.items() if file.fields}
    return Side({name: file.path for name, file in named.items()}, os.fspath(folder), metadata, files)


def _metadata(file: File) -> dict[str, str]:
    return {column: text for column, text in file.fields.items() if column != "case"}


def _structures(files: list[File], folder: str, glob_option: str) -> Side:
    """Each subfolder is a case, unless a glob names the cases."""
    own_name = valid_text(os.path.basename(os.path.realpath(folder)))
    by_case: dict[str, list[tuple[str, File]]] = {}
    for file in files:
        subfolder, _, structure = file.name.rpartition("/")
        by_case.setdefault(file.fields.get("case", subfolder or own_name), []).append((structure, file))
    sources, metadata = {}, {}
    for case in sorted(by_case, key=natural_order):
        sources[case] = Structures({name: file.path for name, file in by_name(by_case[case], glob_option).items()})
        metadata[case] = _metadata(by_case[case][0][1])
    is_lone = not any("/" in file.name or "case" in file.fields for file in files)
    return Side(sources, folder, metadata, [file for file in files if file.identity], is_lone=is_lone)


def given_side(source: Any, place: str, glob: Glob | None, glob_option: str) -> Side:
    """Masks or paths that were given one by one."""
    if glob and not glob.is_optional:
        raise UsageError(f"{option(glob_option)} is for folders")
    if isinstance(source, Mapping):
        named = {valid_text(str(name)): mask for name, mask in source.items()}
        if len(set(map(comparable, named))) < len(source):
            raise InputError("two cases have names that differ only in letter case or type")
        return Side(named, place)
    if not isinstance(source, Iterable) or isinstance(source, set | frozenset):
        raise InputError(f"a {type(source).__name__} is not a folder, a sequence or a mapping of masks")
    masks = list(source)
    names = [str(place) for place in range(len(masks))]
    if all(map(is_path, masks)) and len({comparable(name_of(mask)) for mask in masks}) == len(masks):
        names = list(map(name_of, masks))
    return Side(dict(zip(names, masks, strict=True)), place, is_by_position=True)
