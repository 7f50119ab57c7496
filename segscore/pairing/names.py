"""Masks that name their labels pair by name: Slicer's segments, structure files, DICOM, and sides with a label file."""

from collections.abc import Mapping
from dataclasses import replace

from segscore.errors import InputError
from segscore.masks.mask import Mask
from segscore.options.labels import LabelChoice, name_key
from segscore.options.stages import Reading
from segscore.pairing.label_set import SPARE_VALUES
from segscore.wording import listing, option


def match_names(reference: Mask, prediction: Mask, reading: Reading) -> tuple[Mask, Mask, list[str]]:
    """Renumber both masks so that equal names have equal values. Also gives the names that `--missing skip` leaves out."""
    skipped: list[str] = []
    if (reference.names or prediction.names) and not reference.origin.rgb:
        if not reference.names and prediction.origin.has_only_names:  # so that it is known which structures it lacks
            reference = replace(reference, names=reading.labels.name_by_value)
        is_by_name = bool(reference.names and prediction.names)
        if is_by_name and (_share_a_name(reference, prediction) or reference.origin.has_only_names):
            reference, prediction, skipped = _by_names(reference, prediction, reading)
            reference, prediction = _on_declared_values(reference, reading.labels, prediction)
        else:
            reference, prediction = _by_values(reference, prediction, reading)
    if reference.overlaps and prediction.overlaps:  # each side's stand-ins must be its own
        shift = max(reference.overlaps) + 1 - min(prediction.overlaps)
        mapping = {value: value + shift if value in prediction.overlaps else value for value in prediction.values()}
        prediction = prediction.relabelled(
            mapping, overlaps={value + shift: held for value, held in prediction.overlaps.items()}
        )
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


def _by_key(mask: Mask) -> dict[str, int]:
    return {name_key(name): value for value, name in mask.names.items()}


def _share_a_name(mask: Mask, other: Mask) -> bool:
    return not _by_key(mask).keys().isdisjoint(_by_key(other))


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
    """The scored structures that the prediction does not name follow `--missing`. In a Slicer file they are just missed."""
    if prediction.origin.named_by == "segments" or reading.labels.mode == "foreground":
        return []
    held = set(reference.labels) if lacking and not reference.origin.has_only_names else set(lacking)
    names = [name for value, name in lacking.items() if value in held and reading.labels.may_score(name)]
    if names and reading.missing == "error":
        shared = [name for value, name in reference.names.items() if value not in lacking]
        spare = [name for name in prediction.names.values() if name_key(name) not in _by_key(reference)]
        raise InputError(
            f"{prediction.source} has no {listing(names, 30)}. Its names that the reference lacks: {listing(spare, 30) or 'none'}. "
            f"Give `--prediction-map` for one under another name, as in THEIRS={names[0]}, "
            f"{option('labels', ','.join(shared))} to score the shared ones, or `--missing miss` to score the rest as missed"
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
    values = {value: 2 * SPARE_VALUES + value if new is None else new for value, new in mapping.items()}
    changed = [renumbered(one, values, {values[value]: name for value, name in one.names.items()}) for one in masks]
    return tuple(replace(one, origin=one.origin._replace(has_only_names=False)) for one in changed)


def _by_values(reference: Mask, prediction: Mask, reading: Reading) -> tuple[Mask, Mask]:
    """For masks of which at most one has names that the other could have."""
    (reference,), (prediction,) = (
        _on_declared_values(reference, reading.labels),
        _on_declared_values(prediction, reading.labels),
    )
    if reading.labels.mode == "foreground" or reading.instances == "ids" or not prediction.labels:
        return reference, prediction
    for mask, other_side in ((reference, "prediction_map"), (prediction, "reference_map")):
        if mask.origin.has_only_names:
            raise InputError(
                f"{mask.source}: only names identify its labels ({listing(mask.names.values())}), and the other mask has "
                f"none of them. Give {option(other_side)} or `--labels` with a label file that names the other's values"
            )
    if reference.names and prediction.names and reading.labels.mode == "present":
        raise InputError(
            f"{prediction.source}: none of its names ({listing(prediction.names.values())}) is one of the "
            f"reference's ({listing(reference.names.values())}); give `--prediction-map` with the names that "
            "correspond, or `--labels` with values to pair them by value"
        )
    return reference, prediction
