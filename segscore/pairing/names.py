"""Masks that name their labels pair by name: Slicer's segments, structure files, DICOM, and sides with a label file."""

from collections.abc import Mapping
from dataclasses import replace

from segscore.errors import InputError
from segscore.masks.mask import Mask
from segscore.options.labels import LabelChoice, name_key
from segscore.options.stages import Reading
from segscore.pairing.label_set import SPARE_VALUES
from segscore.wording import comma_list, listing, option


def match_names(reference: Mask, prediction: Mask, reading: Reading) -> tuple[Mask, Mask, list[str]]:
    """Renumber both masks so that equal names have equal values. Also gives the names that are skipped."""
    skipped: list[str] = []
    if (reference.names or prediction.names) and reference.origin.rgb != "colour":
        for mask in (reference, prediction):
            _require_named_values(mask, reading.labels)
        reference = _clear_of_ignored(reference, reading.ignored, is_mapped=reading.reference_map is not None)
        prediction = _clear_of_ignored(prediction, reading.ignored, is_mapped=reading.prediction_map is not None)
        reference, prediction = _named_like(reference, prediction, reading), _named_like(prediction, reference, reading)
        if not reference.names and prediction.origin.has_only_names:  # so that it is known which structures it lacks
            reference = replace(reference, names=reading.labels.name_by_value)
        is_by_name = bool(reference.names and prediction.names)
        if is_by_name and "dicom" in (reference.origin.named_by, prediction.origin.named_by):
            _require_equal_names(reference, prediction, reading)
        lists_structures = reference.origin.has_only_names and reference.origin.named_by != "label file"
        if is_by_name and (_share_a_name(reference, prediction) or lists_structures):
            reference, prediction, skipped = _by_names(reference, prediction, reading)
            reference, prediction = _on_declared_values(reference, reading.labels, prediction)
        else:
            reference, prediction = _by_values(reference, prediction, reading)
    if reference.overlaps and prediction.overlaps:  # each side's stand-ins must be its own
        shift = max(reference.overlaps) + 1 - min(prediction.overlaps)
        shifted = {value: value + shift for value in prediction.overlaps}
        overlaps = {shifted[value]: held for value, held in prediction.overlaps.items()}
        unchanged = {value: value for value in prediction.values()}
        prediction = prediction.relabelled(unchanged | shifted, overlaps=overlaps)
    return reference, prediction, skipped


def renumbered(mask: Mask, mapping: Mapping[int, int], names: Mapping[int, str]) -> Mask:
    """A copy with its labels changed, also where they overlap. Labels that `mapping` lacks stay."""
    values = {value: mapping.get(value, value) for value in mask.values()}
    overlaps = {}
    for stand_in, held in mask.overlaps.items():
        labels = {mapping.get(label, label) for label in held}
        if not mask.origin.zero_is_label:
            labels.discard(0)
        if len(labels) == 1 or not (labels or mask.origin.zero_is_label):
            values[stand_in] = min(labels, default=0)
        else:
            overlaps[stand_in] = tuple(sorted(labels))
    return mask.relabelled(values, names=names, overlaps=overlaps)


def _clear_of_ignored(mask: Mask, ignored: frozenset[int], *, is_mapped: bool) -> Mask:
    """A value that reading made up for a name is not one that `--ignore` means. DICOM's numbers are its own."""
    is_made_up = mask.origin.has_only_names and (is_mapped or mask.origin.named_by != "dicom")
    if not is_made_up or ignored.isdisjoint(mask.names):
        return mask
    moved = {value: max(ignored) + value for value in mask.names}
    return renumbered(mask, moved, {moved[value]: name for value, name in mask.names.items()})


def _by_key(mask: Mask) -> dict[str, int]:
    return {name_key(name): value for value, name in mask.names.items()}


def _share_a_name(mask: Mask, other: Mask) -> bool:
    return not _by_key(mask).keys().isdisjoint(_by_key(other))


def _named_like(mask: Mask, dicom: Mask, reading: Reading) -> Mask:
    """A mask with no names takes a DICOM mask's, where there is just one structure or their numbers are the same."""
    if mask.names or dicom.origin.named_by != "dicom" or not dicom.names or not mask.labels:
        return mask
    if reading.labels.values or reading.has_one_label:
        return mask
    held, drawn = mask.labels, dicom.labels
    scored = [name for name in dicom.names.values() if reading.labels.may_score(name)]
    if len(scored) > 1:
        scored = [dicom.names[value] for value in drawn]
    if len(scored) == 1 and held in ((1,), (255,)):
        names: Mapping[int, str] = {held[0]: scored[0]}
    elif held == drawn or (dicom.origin.is_box and set(held) <= dicom.names.keys()):  # segments' numbers are values
        names = dicom.names
    else:
        return mask
    return replace(mask, names=names, origin=mask.origin._replace(named_by="segments", has_borrowed_names=True))


def _require_equal_names(reference: Mask, prediction: Mask, reading: Reading) -> None:
    """Plans hold structures that no model draws, yet a model must not gain by omitting one. So the user chooses."""
    if reading.labels.listed or reading.has_one_label:
        return
    in_reference, in_prediction = _only_in(reference, prediction), _only_in(prediction, reference)
    if in_reference or in_prediction:
        predicted = _by_key(prediction)
        shared = [name for name in reference.names.values() if name_key(name) in predicted]
        to_score = f"{option('labels', comma_list(shared))} to score the shared ones, and " if shared else ""
        raise InputError(
            f"{reference.source} and {prediction.source} hold different structures.\n"
            f"  only in the reference:  {listing(in_reference, 200) or 'none'}\n"
            f"  only in the prediction: {listing(in_prediction, 200) or 'none'}\n"
            f"Give {to_score}`--prediction-map THEIRS=OURS` for any under another name"
        )


def _only_in(mask: Mask, other: Mask) -> list[str]:
    """The names of the labels that a mask holds, and that the other does not name."""
    known = _by_key(other)
    held = [mask.names[value] for value in mask.labels if value in mask.names]
    return [name for name in held if name_key(name) not in known]


def _by_names(reference: Mask, prediction: Mask, reading: Reading) -> tuple[Mask, Mask, list[str]]:
    """The prediction takes the reference's values."""
    in_reference, predicted = _by_key(reference), _by_key(prediction)
    lacking = {value: name for value, name in reference.names.items() if name_key(name) not in predicted}
    skipped = []
    if reference.origin.named_by == "label file":  # what only that side names is background
        dropped = lacking
    else:
        skipped = _lacking_structures(reference, prediction, lacking, reading)
        dropped = {value: name for value, name in lacking.items() if name in skipped}
    if dropped:
        kept = {value: name for value, name in reference.names.items() if value not in dropped}
        reference = renumbered(reference, dict.fromkeys(dropped, 0), kept)

    mapping, names = {}, {}
    for value, name in prediction.names.items():
        if name_key(name) in in_reference or prediction.origin.named_by != "label file":
            mapping[value] = in_reference.get(name_key(name), SPARE_VALUES + value)
            names[mapping[value]] = reference.names.get(mapping[value], name)
        else:
            mapping[value] = 0
    return reference, renumbered(prediction, mapping, names), skipped


def _lacking_structures(reference: Mask, prediction: Mask, lacking: Mapping[int, str], reading: Reading) -> list[str]:
    """Scored structures that the prediction does not name follow `--missing`. A Slicer file just misses them."""
    if prediction.origin.named_by == "segments" or reading.labels.mode == "foreground":
        return []
    is_unpicked_plan = reference.origin.named_by == "dicom" and not reading.labels.listed
    may_be_empty = is_unpicked_plan or not reference.origin.has_only_names
    held = set(reference.labels) if lacking and may_be_empty else set(lacking)
    names = [name for value, name in lacking.items() if value in held and reading.labels.may_score(name)]
    if names and reading.missing == "error":
        shared = [name for value, name in reference.names.items() if value not in lacking]
        known = _by_key(reference)
        spare = [name for name in prediction.names.values() if name_key(name) not in known]
        raise InputError(
            f"{prediction.source} has no {listing(names, 30)}. "
            f"Its names that the reference lacks: {listing(spare, 30) or 'none'}. "
            f"Give `--prediction-map` for one under another name, as in THEIRS={names[0]}, "
            f"{option('labels', comma_list(shared))} to score the shared ones, "
            "or `--missing miss` to score the rest as missed"
        )
    return names if reading.missing == "skip" else []


def _on_declared_values(mask: Mask, choice: LabelChoice, *others: Mask) -> tuple[Mask, ...]:
    """Where `--labels` gives a mask's names values, it and the masks that are numbered like it take those."""
    masks = mask, *others
    names = {value: name for one in reversed(masks) for value, name in one.names.items()}
    mapping = {value: choice.value_by_name.get(name_key(name)) for value, name in names.items()}
    if all(value is None for value in mapping.values()):
        return masks
    if not mask.origin.has_only_names:
        for value in (choice.values - set(mapping.values())).intersection(mask.labels):
            if value in names and mapping[value] is None:
                raise InputError(
                    f"{mask.source}: its other segments pair with `--labels` by name, but {names[value]} has none of "
                    f"those names; give its side a map, as in {option('reference_map', f'{names[value]}=NAME')}"
                )
    values = {}
    for value, declared in mapping.items():
        values[value] = 2 * SPARE_VALUES + value if declared is None else declared
    changed = []
    for one in masks:
        own_names = {values[value]: name for value, name in one.names.items()}
        changed.append(_with_real_values(renumbered(one, values, own_names)))
    return tuple(changed)


def _require_named_values(mask: Mask, choice: LabelChoice) -> None:
    """Else a structure that such a value stands for would be left out."""
    if not mask.origin.has_only_names or not choice.value_by_name:
        return
    nameless = choice.values - {0, *choice.value_by_name.values()}
    unplaced = [name for name in mask.names.values() if name_key(name) not in choice.value_by_name]
    if nameless and unplaced:
        raise InputError(
            f"{mask.source}: only names identify its labels, and `--labels` has none for {listing(sorted(nameless))}. "
            f"Give each value its name, such as {listing(unplaced, 3)}"
        )


def _with_real_values(mask: Mask) -> Mask:
    return replace(mask, origin=mask.origin._replace(has_only_names=False))


def _by_values(reference: Mask, prediction: Mask, reading: Reading) -> tuple[Mask, Mask]:
    """For masks of which at most one has names that the other could have."""
    if reading.labels.values and not reading.labels.value_by_name:  # DICOM's numbers are asked for
        if reference.origin.named_by == "dicom":
            reference = _with_real_values(reference)
        if prediction.origin.named_by == "dicom":
            prediction = _with_real_values(prediction)
    (reference,) = _on_declared_values(reference, reading.labels)
    (prediction,) = _on_declared_values(prediction, reading.labels)
    if reading.has_one_label or not prediction.labels:
        return reference, prediction
    for mask, other_side in ((reference, "prediction_map"), (prediction, "reference_map")):
        if mask.origin.has_only_names:
            raise InputError(
                f"{mask.source}: only names identify its labels ({listing(mask.names.values())}), "
                "and the other mask has "
                f"none of them. Give {option(other_side)} or `--labels` with a label file that names the other's values"
            )
    if reference.names and prediction.names and reading.labels.mode == "present":
        raise InputError(
            f"{prediction.source}: none of its names ({listing(prediction.names.values())}) is one of the "
            f"reference's ({listing(reference.names.values())}); give `--prediction-map` with the names that "
            "correspond, or `--labels` with values to pair them by value"
        )
    return reference, prediction
