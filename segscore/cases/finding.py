"""The cases of a run, from folders, files, sequences or mappings."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from segscore.cases import advice
from segscore.cases.case import SKIPPED, Case, Cases, Structures, name_of
from segscore.cases.exports import match_exports
from segscore.cases.listed import find_listed, path_inside
from segscore.cases.matching import match_names
from segscore.cases.scans import with_scans
from segscore.cases.sides import Side, folder_side, given_side
from segscore.errors import InputError, UsageError
from segscore.loaders.sources import is_path, may_be_dicom, package_of
from segscore.masks.mask import Mask
from segscore.options.case_lists import ListedCase
from segscore.options.labels import name_key
from segscore.options.maps import LabelMap
from segscore.options.stages import Finding, Reading
from segscore.wording import counted, listing, option

_FOR_FOLDERS = ("reference_glob", "prediction_glob", "cases")


class _Model(NamedTuple):
    """What was found of one model, by the name of the reference."""

    predictions: dict[str, Any]
    metadata: dict[str, Mapping[str, str]]
    notes: list[str]


def is_folder(source: Any) -> bool:
    return is_path(source) and os.path.isdir(source)


def is_collection(source: Any) -> bool:
    """Whether a source holds several cases. A list of numbers, or of lists of them, is one mask."""
    if isinstance(source, list | tuple):
        return not source or not isinstance(source[0], list | tuple | int | float | np.generic)
    return is_folder(source) or isinstance(source, Mapping)


def single_case(reference: Any, predictions: Sequence[Any], finding: Finding) -> Case:
    if any(prediction is None for prediction in predictions):
        raise InputError("the prediction is None")
    for name in _FOR_FOLDERS:
        given = getattr(finding, name)
        if given and not getattr(given, "is_optional", False):
            raise UsageError(f"{option(name)} is for folders")
    if finding.layout == "structures":
        raise UsageError("`--layout structures` needs folders")
    case = Case(name_of(reference), reference, tuple(predictions), finding.valid)
    return with_scans([case], finding.images)[0] if any(map(may_be_dicom, (reference, *predictions))) else case


def list_cases(references: Any, models: Sequence[Any], finding: Finding, reading: Reading) -> Cases:
    """Pair each model's predictions with the references. Missing ones are refused before any scoring.

    Of `reading`, only the names of structures matter here.
    """
    sources = [references, *models]
    for source in filter(is_path, [*sources, finding.valid]):
        if not os.path.exists(source):
            raise InputError(f"{os.fspath(source)}: there is no such file or folder")
    if all(map(_is_one_mask, sources)):
        return Cases([single_case(references, models, finding)], [[] for _ in models], [[] for _ in models])
    if any(map(_is_one_mask, sources)) and finding.layout != "structures":
        raise UsageError("one side is a single mask and the other is several; give two files or two folders")
    if finding.layout == "structures" and not any(map(is_folder, sources)):
        raise UsageError("`--layout structures` needs folders")

    side, listed = _references(references, models[0], finding, reading)
    names = list(listed or side.sources)
    found = [_model(side, listed, references, model, finding, reading) for model in models]
    valid = _valid_regions(side, names, finding.valid)
    absent = SKIPPED if finding.missing == "skip" else None
    cases = []
    for name in names:
        predictions = tuple([model.predictions.get(name, absent) for model in found])
        metadata = side.metadata.get(name, {})
        if listed:
            metadata = {**metadata, **listed[name].metadata}
        cases.append(Case(name, side.sources[name], predictions, valid.get(name), metadata))
    cases = with_scans(cases, finding.images, os.fspath(references) if is_path(references) else "")
    skipped = [[name for name in names if absent and name not in model.predictions] for model in found]
    folders = [os.fspath(source) for source in filter(is_path, [*sources, finding.valid])]
    return Cases(cases, skipped, [model.notes for model in found], folders, [model.metadata for model in found])


def _is_one_mask(source: Any) -> bool:
    is_image = isinstance(source, Mask) or package_of(source) not in (None, "torch")
    return is_image or (is_path(source) and not is_folder(source))


def _side(source: Any, other: Any, role: str, finding: Finding, label_map: LabelMap | None) -> Side:
    glob, glob_option = getattr(finding, f"{role}_glob"), f"{role}_glob"
    if _is_one_mask(source):
        return Side({name_of(source): source}, f"the {role}", is_lone=True)
    if not is_path(source):
        return given_side(source, f"the {role}s", glob, glob_option)
    if finding.layout != "structures" or (label_map and label_map.names_values):
        return folder_side(source, glob, glob_option)
    side = folder_side(source, glob, glob_option, of_structures=True)
    if any(file.identity for file in side.files):  # a DICOM file holds all its structures
        return folder_side(source, glob, glob_option)
    if side.is_lone and is_folder(other):  # its files may be label maps, named like the other side's subfolders
        subfolders = [entry.name for entry in os.scandir(other) if os.path.isdir(entry.path)]
        if match_names(subfolders, next(iter(side.sources.values()))):
            return folder_side(source, glob, glob_option)
    return side


def _references(references: Any, model: Any, finding: Finding, reading: Reading) -> tuple[Side, dict[str, ListedCase]]:
    if finding.cases and finding.cases[0].reference is not None:
        paths = {case.name: path_inside(references, case.reference or "", case.name) for case in finding.cases}
        lacking = [f"{case.name} ({case.reference})" for case in finding.cases if paths[case.name] is None]
        if lacking:
            raise InputError(f"`--cases`: {os.fspath(references)} has no reference for {listing(lacking)}")
        return Side(paths, os.fspath(references)), {case.name: case for case in finding.cases}
    side = _side(references, model, "reference", finding, reading.reference_map)
    if not side.sources:
        raise InputError("there are no masks to score")
    return side, find_listed(finding.cases, side.sources, side.place) if finding.cases else {}


def _model(
    side: Side, listed: Mapping[str, ListedCase], references: Any, source: Any, finding: Finding, reading: Reading
) -> _Model:
    names = list(listed or side.sources)
    model, unused, globs = _Model({}, {}, []), [], ""
    if finding.cases and finding.cases[0].prediction is not None:
        for name in names:
            path = path_inside(source, listed[name].prediction or "", name)
            if path:
                model.predictions[name] = path
        place = os.fspath(source)
    else:
        own = _side(source, references, "prediction", finding, reading.prediction_map)
        partners = _partners(side, own, chosen=bool(finding.reference_glob or finding.prediction_glob))
        model.predictions.update({name: own.sources[partners[name]] for name in names if name in partners})
        model.metadata.update({name: own.metadata[other] for name, other in partners.items() if other in own.metadata})
        used = set(partners.values())
        place, unused = own.place, [name for name in own.sources if name not in used]
        if len(model.predictions) < len(names) and finding.missing == "error":
            globs = advice.pairing_globs(side.files, own.files, leaving_none=True)

    missing = [name for name in names if name not in model.predictions]
    if missing and (finding.missing == "error" or not model.predictions):
        raise InputError(advice.some_are_missing(missing, unused, place, globs))
    if missing and finding.missing == "miss":
        model.notes.append(f"{place}: no prediction for {listing(missing)}; scored as empty.")
    if unused and not listed:
        model.notes.append(f"{place}: {counted(len(unused), 'prediction')} with no reference: {listing(unused)}.")
    if finding.layout == "structures":
        for name, files in model.predictions.items():
            if isinstance(files, Structures) and isinstance(side.sources[name], Structures):
                model.predictions[name] = _shared_structures(name, side.sources[name], files, reading, model.notes)
    return model


def _partners(references: Side, other: Side, *, chosen: bool) -> dict[str, str]:
    """The other side's name for each reference that has a partner there."""
    if not other.sources:
        raise InputError("there are no masks to score")
    is_by_position = references.is_by_position and other.is_by_position
    is_lone = (references.is_lone or other.is_lone) and len(references.sources) == len(other.sources) == 1
    if not is_by_position and not (is_lone and references.is_lone == other.is_lone):
        by_name = match_names(references.sources, other.sources, chosen=chosen)
        partners = match_exports(references, other, by_name, chosen=chosen)
        if not partners:
            globs = advice.pairing_globs(references.files, other.files)
            raise InputError(advice.nothing_pairs(list(references.sources), list(other.sources), other.place, globs))
        return partners
    if len(other.sources) != len(references.sources):
        raise InputError(
            f"there are {len(references.sources):,} references but {len(other.sources):,} in {other.place}"
        )
    partners = dict(zip(references.sources, other.sources, strict=True))
    if is_by_position and all(map(is_path, [*references.sources.values(), *other.sources.values()])):
        _check_order(partners)
    return partners


def _check_order(partners: dict[str, str]) -> None:
    """Lists of files from two globs often come in two orders."""
    for reference, namesake in match_names(partners, partners.values()).items():
        if partners[reference] != namesake:
            raise InputError(
                f"the lists are in different orders: {reference} stands beside {partners[reference]}, "
                f"not {namesake}; sort them, or give the folders"
            )


def _valid_regions(references: Side, names: Sequence[str], valid: Any) -> dict[str, Any]:
    """One mask serves every case. A case with none is refused whatever `--missing` says."""
    if valid is None:
        return {}
    if not is_collection(valid):
        return dict.fromkeys(names, valid)
    if is_path(valid):
        side = folder_side(valid, None, "valid")
    else:
        side = given_side(valid, "the valid regions", None, "valid")
    partners = _partners(references, side, chosen=True)
    lacking = [name for name in names if name not in partners]
    if lacking:
        raise InputError(f"`--valid`: {side.place} has no mask for {listing(lacking)}")
    return {name: side.sources[partners[name]] for name in names}


def _shared_structures(case: str, reference: Structures, files: Structures, reading: Reading, notes: list[str]) -> Any:
    """The predicted structures that the reference has. Those that it has and they lack follow `--missing`."""
    wanted = {_key_after(name, reading.reference_map, reading): name for name in reference}
    wanted.pop("0", None)
    keys = {name: _key_after(name, reading.prediction_map, reading) for name in files}
    if wanted.keys().isdisjoint(keys.values()):  # perhaps by a prefix or a suffix
        files = Structures({name: files[partner] for name, partner in match_names(reference, files).items()} or files)
        keys = {name: _key_after(name, reading.prediction_map, reading) for name in files}
    predicted = set(keys.values())
    missing = []
    for key, name in wanted.items():
        if key not in predicted and reading.labels.may_score(key):
            missing.append(f"{case}/{name}")
    unused = [name for name, key in keys.items() if key not in wanted and key != "0"]
    if missing and reading.missing == "error":
        raise InputError(
            f"{os.path.dirname(next(iter(files.values())))} has no prediction for {listing(missing, 20)}. "
            "Not paired there: "
            f"{listing(unused, 5) or 'none'}. Give `--prediction-map` with any that are under another name, as in "
            "THEIRS=OURS; or `--missing skip` to leave them out, or `--missing miss` to score them as empty"
        )
    if unused:
        notes.append(f"{case}: predicted structures with no reference: {listing(unused)}.")
    return Structures({name: path for name, path in files.items() if keys[name] in wanted}) or None


def _key_after(name: str, label_map: LabelMap | None, reading: Reading) -> str:
    renamed = label_map.renamed(name) if label_map else name
    if isinstance(renamed, int) and renamed:
        renamed = reading.labels.name_by_value.get(renamed, renamed)
    return name_key(str(renamed))
