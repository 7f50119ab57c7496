"""Apply one side's map. Only the runs' values are touched."""

from collections.abc import Collection
from dataclasses import replace

from segscore.errors import InputError
from segscore.masks.mask import Mask
from segscore.options.labels import Key, name_key
from segscore.options.maps import LabelMap
from segscore.options.stages import Reading
from segscore.pairing.names import renumbered
from segscore.wording import listing, option


def with_void_hidden(reference: Mask, label_map: LabelMap, reading: Reading) -> Mask:
    """`--ignore` goes by the values after a map. A map to names leaves none, unless `--labels` gives those values."""
    origin, void = reference.origin, reading.ignored - {0}
    has_own_values = origin.named_by == "dicom" or not (origin.has_only_names or origin.rgb == "colour")
    if not label_map.gives_names or not has_own_values:
        return reference
    if reading.labels.value_by_name:
        void -= {*label_map.targets, *(label_map.file.values if label_map.file else ())}
    return _without_values(reference, void)


def apply_map(mask: Mask, label_map: LabelMap, option_name: str) -> Mask:
    if label_map.file:
        mask = _named_by_file(mask, label_map, option_name)
    elif not mask.names and not label_map.names_values and label_map.targets and mask.values() != [0]:
        raise InputError(f"{mask.source}: {option(option_name)} renames labels, but this mask has no names of its own")
    held = _held(mask) | set(mask.names)
    listed: dict[int, Key] = {}
    for label in held:
        own: Key = name_key(mask.names[label]) if label in mask.names else label
        target = label_map.targets.get(own, label_map.targets.get(label))
        if target is not None:
            listed[label] = target
    renames_only = mask.names and not label_map.offset and not any(listed.values()) and not label_map.names_values
    if label_map.gives_names or renames_only:
        return _to_names(mask, held, listed, label_map)
    return _to_values(mask, held, listed, label_map, option_name)


def _held(mask: Mask) -> set[int]:
    return {label for value in mask.values() for label in mask.overlaps.get(value, (value,))}


def _without_values(mask: Mask, void: Collection[int]) -> Mask:
    if not void:
        return mask
    hidden = [value for value in mask.values() if any(label in void for label in mask.overlaps.get(value, (value,)))]
    return mask.without(mask.relabelled(dict.fromkeys(hidden, 1)).runs) if hidden else mask


def _named_by_file(mask: Mask, label_map: LabelMap, option_name: str) -> Mask:
    """A value that the file ignores, or calls the background, is no label."""
    assert label_map.file is not None
    names = {}
    for key, (value, *others), _ in label_map.file.listed:
        if others or not isinstance(value, int) or not isinstance(key, str):
            raise InputError(
                f"{option(option_name)}: a label file must give each value a name of its own, unlike {key}"
            )
        names[value] = key
    values = _held(mask)
    if values <= {0, 255} and 255 not in names and 255 not in label_map.file.ignored and list(names) == [1]:
        names = {255: names[1]}
    unknown = sorted(values - names.keys() - {0, *label_map.file.ignored} - label_map.targets.keys())
    if unknown and label_map.rest is None:
        raise InputError(
            f"{mask.source}: it holds {listing(unknown)}, which its label file does not name. "
            f"Give the right file, or add {option(option_name, '*=0')} if they are background"
        )
    if option_name == "reference_map":
        mask = _without_values(mask, label_map.file.ignored)
    return replace(mask, names=names, origin=mask.origin._replace(named_by="label file"))


def _to_names(mask: Mask, held: set[int], listed: dict[int, Key], label_map: LabelMap) -> Mask:
    """Labels that get one name become one. A value with no name is background."""
    value_of: dict[str, int] = {}
    names: dict[int, str] = {}
    mapping = {}
    unheld = {own: target for own, target in label_map.targets.items() if isinstance(own, int) and own not in held}
    for label in sorted(held | unheld.keys()):
        keeps_name = label in mask.names and (label_map.rest is None or label_map.file)
        name = listed.get(label, unheld.get(label, mask.names[label] if keeps_name else 0))
        if isinstance(name, str):
            mapping[label] = value_of.setdefault(name_key(name), len(value_of) + 1)
            names.setdefault(mapping[label], name)
        else:
            mapping[label] = 0
    named_by = mask.origin.named_by if mask.names else "label file"
    origin = mask.origin._replace(has_only_names=True, named_by=named_by, rgb=None, full_scale=0, zero_is_label=False)
    return replace(renumbered(mask, mapping, names), origin=origin)


def _to_values(mask: Mask, held: set[int], listed: dict[int, Key], label_map: LabelMap, option_name: str) -> Mask:
    mapping = {label: int(target) for label, target in listed.items()}
    targets = set(label_map.targets.values()) - {0}
    for label in sorted(held - mapping.keys()):
        if label_map.rest is not None:
            mapping[label] = label_map.rest
        elif mask.origin.has_only_names:
            mapping[label] = 0
        elif label + label_map.offset in targets:
            raise InputError(
                f"{mask.source}: it holds {label}, which {option(option_name)} does not list but maps others to. "
                f"Add {label}=0 if it is background, or {label}={label + label_map.offset} to merge them"
            )
        else:
            mapping[label] = label + label_map.offset
    origin = mask.origin._replace(has_only_names=False, rgb=None, full_scale=0)
    if label_map.targets.get(0, label_map.offset) and 0 not in label_map.targets.values():
        origin = origin._replace(zero_is_label=False)  # channel 0 has moved, and no other takes its place
    return renumbered(replace(mask, origin=origin), mapping, {})
