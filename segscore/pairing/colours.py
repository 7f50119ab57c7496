"""Give colours and palettes their labels.

A palette picture gives its indices. But GIF writers and PNG optimisers keep only the colours in use, which renumbers
them, and GIF stores grey as a palette. Palettes and label files decide the reading; the other mask's values can only
refuse it.
"""

from collections.abc import Mapping

from segscore.errors import InputError
from segscore.loaders.pixels import GREY_STEP, colour_name
from segscore.masks.mask import Mask
from segscore.options.labels import SHARED_COLOUR, LabelChoice
from segscore.options.maps import LabelMap
from segscore.wording import listing, option

_WHITE_ON_BLACK = [0xFFFFFF, 0]


def resolve_colours(mask: Mask, other: Mask, choice: LabelChoice, label_map: LabelMap | None, map_option: str) -> Mask:
    """Colours are looked up in this side's label file, or else in that of `--labels`."""
    table = label_map.file.colours if label_map and label_map.file else choice.colours
    own_map = None if label_map else map_option  # a side that has a map has declared its reading
    if mask.origin.rgb:
        return mask if mask.origin.lossy and len(mask.values()) > 2 else _from_rgb(mask, other, table, own_map)
    if not mask.origin.palette or other.origin.rgb:
        return mask
    if other.origin.palette:
        return _against_palette(mask, other, table)
    return _against_values(mask, other, own_map)


def as_region(mask: Mask) -> Mask:
    """A mask of which only black or 0 lies outside, whatever the order of its palette."""
    if mask.origin.lossy:
        return mask.relabelled({value: 1 for value in mask.values() if value > 127})
    palette = _palette(mask)
    if not palette or any(colour % GREY_STEP for colour in palette) or not any(palette):
        return mask
    return mask.relabelled({index: 1 for index, colour in enumerate(palette) if colour})


def _from_rgb(mask: Mask, other: Mask, table: Mapping[int, int], own_map: str | None) -> Mask:
    """Look RGB up in the label file, then in the other mask's palette; else take it as grey or as itself."""
    is_grey = mask.origin.rgb == "grey"
    colours = {value: value * GREY_STEP if is_grey else value for value in mask.values()}
    black = {} if 0 in table.values() else {0: 0}  # the background, unless the table has its own
    lookups = [{**black, **table}] if table else []
    if other.origin.palette:
        lookups.append(_indices_by_colour(other))
    for lookup in lookups:
        if all(colour in lookup for colour in colours.values()):
            found = {value: lookup[colour] for value, colour in colours.items()}
            shared = [colour_name(colours[value]) for value in found if found[value] == SHARED_COLOUR]
            if shared:
                raise InputError(f"{mask.source}: the label file gives its colour {shared[0]} to several labels")
            if is_grey and other.origin.palette:
                _refuse_if_other_reading_fits(mask, found, {value: value for value in found}, other, own_map)
            return mask.relabelled(found, names={}, origin=mask.origin._replace(rgb=None, full_scale=0))
    if not table and other.origin.rgb and "colour" in (mask.origin.rgb, other.origin.rgb):
        names = {colour: colour_name(colour) for colour in colours.values() if colour}
        return mask.relabelled(colours, names=names, origin=mask.origin._replace(rgb="colour", full_scale=0))
    if is_grey:
        return mask
    unknown = [colour for colour in colours.values() if not any(colour in lookup for lookup in lookups or [black])]
    raise InputError(
        f"{mask.source}: it is in colour, and nothing says which labels these colours are: "
        f"{listing(map(colour_name, unknown or colours.values()))}. "
        "Give `--labels` with a table of value, name and colour"
    )


def _against_values(mask: Mask, other: Mask, own_map: str | None) -> Mask:
    palette, indices = _palette(mask), mask.values()
    if any(colour % GREY_STEP for colour in palette) or max(indices, default=0) >= len(palette):
        return mask
    if palette[:2] == _WHITE_ON_BLACK and not any(palette[2:]) and own_map:
        raise InputError(
            f"{mask.source}: its palette shows index 0 as white and index 1 as black, so either could be "
            "the foreground; save it as a grey picture"
        )
    levels = {index: palette[index] // GREY_STEP for index in indices}
    as_stored = {index: index for index in indices}
    if mask.origin.gif:
        _refuse_if_other_reading_fits(mask, levels, as_stored, other, own_map)
        return _as_grey(mask, levels)
    _refuse_if_other_reading_fits(mask, as_stored, levels, other, own_map)
    return mask


def _refuse_if_other_reading_fits(
    mask: Mask, reading: Mapping[int, int], alternative: Mapping[int, int], other: Mask, own_map: str | None
) -> None:
    """Both readings take the stored values to labels."""
    if own_map is None or reading == alternative:
        return
    wanted = set(other.values()) - {0}
    if wanted in ({1}, {255}):  # either stands for a binary mask's foreground
        wanted = {1, 255}
    if len(wanted.intersection(alternative.values())) > len(wanted.intersection(reading.values())):
        differing = [value for value in reading if reading[value] != alternative[value]]
        changes = ",".join(f"{reading[value]}={alternative[value]}" for value in differing)
        raise InputError(
            f"{mask.source}: it reads as {listing(reading.values())}, but by its greys and the palette it could be "
            f"{listing(alternative.values())}, which the other mask holds. "
            f"Give {option(own_map, changes)} if that is meant"
        )


def _against_palette(mask: Mask, other: Mask, table: Mapping[int, int]) -> Mask:
    if mask.origin.palette == other.origin.palette and not mask.origin.gif:
        return mask
    own, others = _compact_colours(mask), _compact_colours(other)
    if mask.origin.gif and other.origin.gif and own and others:
        if not any(colour % GREY_STEP for colour in own + others):
            return _as_grey(mask, {index: colour // GREY_STEP for index, colour in enumerate(own)})
        if all(table.get(colour, SHARED_COLOUR) != SHARED_COLOUR for colour in own + others if colour):
            return mask.relabelled({index: table.get(colour, 0) for index, colour in enumerate(own)})
        if any(colour in others and others.index(colour) != index for index, colour in enumerate(own)):
            raise InputError(
                f"{mask.source}: the two GIFs give one colour different indices, so they were renumbered when saved. "
                "Give `--labels` with a table of value, name and colour"
            )
    elif own and len(_palette(mask)) < len(_palette(other)):
        lookup = _indices_by_colour(other)
        restored = [lookup.get(colour, -1) for colour in own]
        if restored[0] >= 0 and restored == sorted(set(restored)):  # the other's palette without its unused colours
            return mask.relabelled(dict(enumerate(restored)))
    return mask


def _palette(mask: Mask) -> list[int]:
    palette = mask.origin.palette or b""
    return [int.from_bytes(palette[start : start + 3]) for start in range(0, len(palette), 3)]


def _indices_by_colour(mask: Mask) -> dict[int, int]:
    """Where a colour repeats, an index in use wins over a spare one, and then the lowest."""
    palette, used = _palette(mask), set(mask.values())
    ranked = sorted(range(len(palette)), key=lambda index: (index not in used, index), reverse=True)
    return {palette[index]: index for index in ranked}


def _compact_colours(mask: Mask) -> list[int]:
    """The colours of a palette that has none to spare but for black padding; else nothing."""
    stored = mask.origin.palette or b""
    indices = mask.values()
    if indices != list(range(len(indices))) or 3 * len(indices) > len(stored) or any(stored[3 * len(indices) :]):
        return []
    return _palette(mask)[: len(indices)]


def _as_grey(mask: Mask, levels: Mapping[int, int]) -> Mask:
    return mask.relabelled(levels, origin=mask.origin._replace(palette=None, full_scale=255))
