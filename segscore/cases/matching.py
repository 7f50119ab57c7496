"""Match two sides' names. They pair rightly or not at all: never by sort order, and never fuzzily."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from segscore.wording import comparable

_SEPARATORS = "_-."
_LONE_NUMBER = re.compile(r"(?<![^\W_])\d+(?![^\W_])")
Names = dict[str, str]  # by what is compared of each


def match_names(references: Iterable[str], predictions: Iterable[str], *, chosen: bool = False) -> dict[str, str]:
    """The prediction for each reference that has one.

    Equal relative paths pair. If none do, the paths or else the file names pair without a constant prefix or suffix.
    Where a glob has `chosen` one file in each subfolder, the subfolders pair.
    """
    left = {comparable(name): name for name in references}
    right = {comparable(name): name for name in predictions}
    equal = {name: right[key] for key, name in left.items() if key in right}
    if equal or not left or not right:
        return equal
    attempts = [_without_affixes(left, right)]
    if len(attempts[0]) < min(len(left), len(right)) and any("/" in key for key in (*left, *right)):
        attempts.append(_by_file_name(left, right))
        if chosen:
            attempts += [_equal_or_affixed(one, other) for one, other in _by_subfolder(left, right)]
    return max(attempts, key=len)


def repeated_file_names(names: Iterable[str]) -> list[str]:
    """The names whose last part is also another's."""
    names = list(names)
    uses = Counter(comparable(name).rpartition("/")[2] for name in names)
    return [name for name in names if uses[comparable(name).rpartition("/")[2]] > 1]


def _equal_or_affixed(left: Names, right: Names) -> dict[str, str]:
    return {name: right[key] for key, name in left.items() if key in right} or _without_affixes(left, right)


def _by_file_name(left: Names, right: Names) -> dict[str, str]:
    files = [{key.rpartition("/")[2]: name for key, name in names.items()} for names in (left, right)]
    if len(files[0]) < len(left) or len(files[1]) < len(right):
        return {}
    matched = _equal_or_affixed(files[0], files[1])
    # patient1/scan is not patient2/scan.
    folders = {(one.rpartition("/")[0], other.rpartition("/")[0]) for one, other in matched.items()}
    return {} if any(_differ_only_in_numbers(*pair) for pair in folders) else matched


def _by_subfolder(left: Names, right: Names) -> Iterator[tuple[Names, Names]]:
    folders = []
    for names in (left, right):
        own = {key.rpartition("/")[0]: name for key, name in names.items()}
        folders.append(own if len(own) == len(names) and "" not in own else None)
    for one, other in ((folders[0], folders[1]), (folders[0], right), (left, folders[1])):
        if one and other and not (one is folders[0] and other is folders[1] and _name_other_cases(one, other)):
            yield one, other


def _name_other_cases(left: Names, right: Names) -> bool:
    """Whether files in subfolders of one name have numbers of their own that differ, as in two folds."""
    sides = []
    for names in (left, right):
        numbers = {key: set(map(int, re.findall(r"\d+", name.rpartition("/")[2]))) for key, name in names.items()}
        constant = set.intersection(*numbers.values()) if len(names) > 1 else set()
        sides.append({key: own - constant for key, own in numbers.items()})
    return any(own and sides[1].get(key) and own != sides[1][key] for key, own in sides[0].items())


def _without_affixes(left: Names, right: Names) -> dict[str, str]:
    """The most pairs that any two affixes give, unless others give as many and disagree."""
    best: dict[str, str] = {}
    is_ambiguous = False
    for (left_affix, left_stems), (right_affix, right_stems) in itertools.product(_stripped(left), _stripped(right)):
        shared = left_stems.keys() & right_stems.keys()
        if not shared or len(shared) < len(best) or _tell_cases_apart(left_affix, right_affix, left_stems, right_stems):
            continue
        matched = {name: right_stems[stem] for stem, name in left_stems.items() if stem in shared}
        is_ambiguous = len(matched) == len(best) and (is_ambiguous or matched != best)
        best = matched
    return {} if is_ambiguous else best


def _stripped(names: Names) -> Iterator[tuple[str, Names]]:
    """Each constant prefix or suffix, the empty one first, and the names by what is left without it."""
    yield "", names
    parts = [key.rpartition("/") for key in names]
    files = [file for _, _, file in parts]
    prefix, suffix = os.path.commonprefix(files), os.path.commonprefix([file[::-1] for file in files])[::-1]
    for length in range(1, min(map(len, files))):
        if length <= len(prefix) and prefix[length - 1] in _SEPARATORS:
            stems = [folder + slash + file[length:] for folder, slash, file in parts]
            yield prefix[:length], dict(zip(stems, names.values(), strict=True))
        if length <= len(suffix) and suffix[-length] in _SEPARATORS:
            yield suffix[-length:], {key[:-length]: name for key, name in names.items()}


def _tell_cases_apart(left: str, right: str, left_stems: Names, right_stems: Names) -> bool:
    """Whether two affixes are themselves the identity: case_1 is not case_2, nor ann_seg bob_seg."""
    prefixes = [affix if affix[-1:] in tuple(_SEPARATORS) else "" for affix in (left, right)]
    if _LONE_NUMBER.findall(prefixes[0]) != _LONE_NUMBER.findall(prefixes[1]):  # task-1-piece-2 is not task-2
        return True
    if not left or not right:
        return False
    if _differ_only_in_numbers(left, right):
        return True
    shared = left_stems.keys() & right_stems.keys()
    if len(left_stems) > 1 and len(right_stems) > 1:
        return False
    # Any part of a lone name is constant, so what is left must itself look like a case's name.
    has_number = any(letter.isdigit() for letter in next(iter(shared)))
    if all(prefixes):
        return not has_number or len(left_stems) != len(right_stems)
    numbers = [re.findall(r"\d+", affix) for affix in (left, right)]
    return not has_number and all(numbers) and numbers[0] != numbers[1]


def _differ_only_in_numbers(one: str, other: str) -> bool:
    numbers = [list(map(int, re.findall(r"\d+", text))) for text in (one, other)]
    return numbers[0] != numbers[1] and re.sub(r"\d+", "0", one) == re.sub(r"\d+", "0", other)
