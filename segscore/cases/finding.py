"""The cases of a run, from folders, files, sequences or mappings. Nothing is loaded yet."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from segscore.cases.case import SKIPPED, Case, Cases, Structures, name_of
from segscore.cases.folders import describe_unmatched, find_masks, match_names
from segscore.errors import InputError, UsageError
from segscore.loaders.sources import is_path, package_of
from segscore.masks.mask import Mask
from segscore.options.stages import Finding
from segscore.wording import comparable, counted, listing


def is_folder(source: Any) -> bool:
    return is_path(source) and os.path.isdir(source)


def is_collection(source: Any) -> bool:
    """Whether a source holds several cases. A list of lists of numbers is one mask."""
    if isinstance(source, list | tuple):
        return not source or not isinstance(source[0], list | tuple | int | float | np.generic)
    return is_folder(source) or isinstance(source, Mapping)


def single_case(reference: Any, predictions: Sequence[Any]) -> Case:
    for prediction in predictions:
        if prediction is None:
            raise InputError("the prediction is None")
    return Case(name_of(reference), reference, tuple(predictions))


def list_cases(references: Any, models: Sequence[Any], settings: Finding) -> Cases:
    """Pair each model's predictions with the references. Missing ones are refused before any scoring."""
    sources = [references, *models]
    for source in filter(is_path, sources):
        if not os.path.exists(source):
            raise InputError(f"{os.fspath(source)}: there is no such file or folder")
    if all(map(_is_one_mask, sources)):
        return Cases([single_case(references, models)], [[] for _ in models], [[] for _ in models])
    if any(map(_is_one_mask, sources)):
        raise UsageError("one side is a single mask and the other is several; give two files or two folders")

    named = _by_name(references, settings.reference_glob, "`--reference-glob`", settings)
    notes: list[list[str]] = [[] for _ in models]
    skipped: list[list[str]] = [[] for _ in models]
    columns = []
    for model, own_notes, own_skipped in zip(models, notes, skipped, strict=True):
        found = _predictions(named, references, model, settings, own_notes)
        if settings.missing == "skip":
            if not found:
                raise InputError("no reference has a prediction, so there is nothing to score")
            own_skipped += [name for name in named if name not in found]
        if settings.layout == "structures":
            found = {name: _match_structures(name, named[name], found[name], settings, own_notes) for name in found}
        columns.append([found.get(name, SKIPPED if settings.missing == "skip" else None) for name in named])
    cases = [Case(name, named[name], tuple(row)) for name, row in zip(named, zip(*columns, strict=True), strict=True)]
    return Cases(cases, skipped, notes, [os.fspath(source) for source in filter(is_path, sources)])


def _is_one_mask(source: Any) -> bool:
    is_image = isinstance(source, Mask) or package_of(source) not in (None, "torch")
    return is_image or (is_path(source) and not is_folder(source))


def _by_name(source: Any, glob: str | None, glob_flag: str, settings: Finding) -> dict[str, Any]:
    if is_path(source):
        files = find_masks(source, glob, glob_flag)
        return _by_subfolder(files, Path(source)) if settings.layout == "structures" else files
    if settings.layout == "structures":
        raise UsageError("`--layout structures` needs folders")
    if isinstance(source, Mapping):
        named = {str(name): mask for name, mask in source.items()}
        if len({comparable(name) for name in named}) < len(source):
            raise InputError("two cases have names that differ only in letter case or type")
        return named
    if not isinstance(source, Iterable) or isinstance(source, set | frozenset):
        raise InputError(f"a {type(source).__name__} is not a folder, a sequence or a mapping of masks")
    masks = list(source)
    names = [name_of(mask) for mask in masks]
    by_file = all(map(is_path, masks)) and len(set(map(comparable, names))) == len(names)
    return dict(zip(names if by_file else map(str, range(len(masks))), masks, strict=True))


def _by_subfolder(masks: dict[str, str], folder: Path) -> dict[str, Any]:
    cases: dict[str, Structures] = {}
    for name, path in masks.items():
        subfolder, _, structure = name.rpartition("/")
        cases.setdefault(subfolder or folder.resolve().name, Structures())[structure] = path
    return cases


def _predictions(
    named: dict[str, Any], references: Any, model: Any, settings: Finding, notes: list[str]
) -> dict[str, Any]:
    """One model's predictions by the name of their reference."""
    found = _by_name(model, settings.prediction_glob, "`--prediction-glob`", settings)
    if not named or not found:
        raise InputError("there are no masks to score")
    by_position = not any(is_path(side) or isinstance(side, Mapping) for side in (references, model))
    is_lone = settings.layout == "structures" and _is_own_case(named, references) and _is_own_case(found, model)
    if by_position or is_lone:
        if len(found) != len(named):
            raise InputError(f"there are {len(named):,} references but {len(found):,} predictions")
        partners = dict(zip(named, found, strict=True))
        if by_position and all(map(is_path, [*named.values(), *found.values()])):
            _check_order(partners)
    else:
        partners = match_names(named, found, chosen=bool(settings.reference_glob or settings.prediction_glob))

    place = os.fspath(model) if is_path(model) else "the predictions"
    used = set(partners.values())
    missing = [name for name in named if name not in partners]
    unused = [name for name in found if name not in used]
    if missing and settings.missing == "error":
        raise InputError(describe_unmatched(missing, unused, place))
    if missing and settings.missing == "miss":
        notes.append(f"{place}: no prediction for {listing(missing)}; scored as empty.")
    if unused:
        notes.append(f"{place}: {counted(len(unused), 'prediction')} with no reference: {listing(unused)}.")
    return {name: found[partner] for name, partner in partners.items()}


def _is_own_case(cases: dict[str, Any], folder: Any) -> bool:
    """Whether a folder of structures has no subfolders. It is then named after itself, so pairs with any such."""
    return list(cases) == [Path(folder).resolve().name]


def _check_order(partners: dict[str, str]) -> None:
    """Lists of files from two globs often come in two orders."""
    for reference, namesake in match_names(partners, partners.values()).items():
        if partners[reference] != namesake:
            raise InputError(
                f"the lists are in different orders: {reference} stands beside {partners[reference]}, "
                f"not {namesake}; sort them, or give the folders"
            )


def _match_structures(case: str, reference: Structures, files: Structures, settings: Finding, notes: list[str]) -> Any:
    partners = match_names(reference, files)
    missing = [f"{case}/{name}" for name in reference if name not in partners]
    unused = [name for name in files if name not in partners.values()]
    if missing and settings.missing == "error":
        raise InputError(describe_unmatched(missing, unused, Path(next(iter(files.values()))).parent))
    if unused:
        notes.append(f"{case}: predicted structures with no reference: {listing(unused)}.")
    return Structures({name: files[partner] for name, partner in partners.items()}) or None
