"""Find the masks in folders, and match their names."""

import fnmatch
import itertools
import os
import re
from collections.abc import Iterable, Iterator

from segscore.errors import InputError
from segscore.loaders.sources import mask_ending
from segscore.wording import comparable, listing, natural_order, valid_text

_SEPARATORS = "_-."


def find_masks(folder: str | os.PathLike[str], glob: str | None, glob_flag: str) -> dict[str, str]:
    """The path of each mask by its name: the relative path without the ending. In natural order."""
    found: dict[str, list[tuple[str, str]]] = {}
    for relative, path in walk(os.fspath(folder)):
        if (ending := mask_ending(relative)) and (glob is None or _matches(relative, glob)):
            name = valid_text(relative[: -len(ending)])
            found.setdefault(comparable(name), []).append((name, path))
    if not found:
        raise InputError(f"{folder}: it holds no masks" + (f" that match {glob}" if glob else ""))
    masks = {}
    for candidates in found.values():
        if len(candidates) > 1:  # an .img belongs to its .hdr
            headers = [entry for entry in candidates if (mask_ending(entry[1]) or "").startswith(".hdr")]
            if len(headers) != 1 or any(
                (mask_ending(path) or "")[:4] not in (".hdr", ".img") for _, path in candidates
            ):
                paths = " and ".join(sorted(path for _, path in candidates))
                raise InputError(f"{paths} are candidates for one case; choose with {glob_flag}")
            candidates = headers
        masks[candidates[0][0]] = candidates[0][1]
    return {name: masks[name] for name in sorted(masks, key=natural_order)}


def walk(folder: str, prefix: str = "", parents: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """The relative and full path of each file that is not hidden, through links but not in circles."""
    try:
        with os.scandir(folder) as scan:
            entries = [entry for entry in scan if not entry.name.startswith((".", "__MACOSX"))]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    for entry in entries:
        if (
            entry.is_symlink() and not os.path.isdir(entry.path)
        ) or not entry.is_dir():  # unlike is_dir, this survives a link to itself
            yield prefix + entry.name, entry.path
        elif os.path.realpath(entry.path) not in (inside := (*parents, os.path.realpath(folder))):
            yield from walk(entry.path, f"{prefix}{entry.name}/", inside)


def _matches(relative: str, glob: str) -> bool:
    """Whether the glob matches the relative path or the file's name, in any letter case."""
    relative, glob = comparable(relative), comparable(glob).removeprefix("**/")
    return fnmatch.fnmatchcase(relative, glob) or fnmatch.fnmatchcase(relative.rpartition("/")[2], glob)


def match_names(references: Iterable[str], predictions: Iterable[str], *, chosen: bool = False) -> dict[str, str]:
    """The prediction for each reference that has one: by equal names, or else without affixes.

    Where a glob has `chosen` one file in each subfolder, its whole name can count as a suffix.
    """
    left, right = ({comparable(name): name for name in names} for names in (references, predictions))
    best = {name: right[key] for key, name in left.items() if key in right}
    if best:
        return best
    for (left_affix, left_stems), (right_affix, right_stems) in itertools.product(
        _stripped(left, chosen), list(_stripped(right, chosen))
    ):
        matched = {name: right_stems[stem] for stem, name in left_stems.items() if stem in right_stems}
        if len(matched) > len(best) and not _tell_cases_apart(left_affix, right_affix, list(left_stems)):
            best = matched
    return best


def _stripped(names: dict[str, str], chosen: bool) -> Iterator[tuple[str, dict[str, str]]]:
    """Each constant prefix or suffix, the empty one first, and the names by what is left without it."""
    yield "", names
    parts = [key.rpartition("/") for key in names]
    files = [file for _, _, file in parts]
    prefix, suffix = _common_start(files), _common_start([file[::-1] for file in files])[::-1]
    for length in range(1, min(map(len, files))):
        if length <= len(prefix) and prefix[length - 1] in _SEPARATORS:
            stems = [folder + slash + file[length:] for folder, slash, file in parts]
            yield prefix[:length], dict(zip(stems, names.values(), strict=True))
        if length <= len(suffix) and suffix[-length] in _SEPARATORS:
            yield suffix[-length:], {key[:-length]: name for key, name in names.items()}
    if chosen and len(set(files)) == 1 and all(folder for folder, _, _ in parts):
        yield f"/{files[0]}", {key.rpartition("/")[0]: name for key, name in names.items()}


def _common_start(names: list[str]) -> str:
    pairs = zip(min(names), max(names), strict=False)
    return "".join(first for first, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


def _tell_cases_apart(left: str, right: str, stems: list[str]) -> bool:
    """Whether two affixes are themselves the identity: case_1 is not case_2, nor ann_seg bob_seg."""
    if not left or not right:
        return False
    numbers = [set(re.findall(r"\d+", affix)) for affix in (left, right)]
    lone = len(stems) == 1 and not re.search(r"\d", stems[0])
    if all(numbers) and numbers[0] != numbers[1]:
        return lone or re.sub(r"\d+", "", left) == re.sub(r"\d+", "", right)
    return lone and left[-1] in _SEPARATORS and right[-1] in _SEPARATORS


def describe_unmatched(missing: list[str], unused: list[str], place: object) -> str:
    spare = f" Not paired there: {listing(unused, 5)}." if unused else ""
    return (
        f"{place} has no prediction for {listing(missing, 20)}.{spare} "
        "Give `--missing miss` to score them as empty or `--missing skip` to leave them out, "
        "or narrow the files with `--reference-glob` and `--prediction-glob`"
    )
