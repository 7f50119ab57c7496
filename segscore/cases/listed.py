"""Find the cases that `--cases` lists: among a side's names, or at the paths that it gives."""

import os
from collections.abc import Collection, Sequence
from typing import Any

from segscore.cases.matching import match_names
from segscore.errors import InputError, UsageError
from segscore.loaders.sources import is_path, mask_ending
from segscore.options.case_lists import ListedCase
from segscore.wording import listing


def find_listed(listed: Sequence[ListedCase], names: Collection[str], place: str) -> dict[str, ListedCase]:
    """By the name that each has among `names`, in their order. A list may give files, with or without their folders."""
    by_stem = {}
    for case in listed:
        name = case.name if case.name in names else case.name.replace("\\", "/")
        ending = None if name in names else mask_ending(name)
        by_stem[name[: -len(ending)] if ending else name] = case
    found = match_names(by_stem, names, chosen=True)
    unknown = [case.name for stem, case in by_stem.items() if stem not in found]
    if unknown:
        raise InputError(f"`--cases` lists {listing(unknown)}, which {place} lacks; it has {listing(names, 4)}")
    by_name = {name: by_stem[stem] for stem, name in found.items()}
    return {name: by_name[name] for name in names if name in by_name}


def path_inside(folder: Any, relative: str, case: str) -> str | None:
    """None if there is nothing at that path."""
    if not is_path(folder) or not os.path.isdir(folder):
        raise UsageError("the paths in `--cases` need folders to lie in")
    if not relative:
        return None
    path, root = os.path.join(folder, relative.replace("\\", "/")), os.path.abspath(folder)
    if os.path.commonpath([root, os.path.abspath(path)]) != root:
        raise InputError(f"`--cases`: the path of {case}, {relative}, does not lie inside {os.fspath(folder)}")
    return path if os.path.exists(path) else None
