"""Give colours and palettes their labels.

A palette picture gives its indices. But GIF writers and PNG optimisers keep only the colours in use, which renumbers
them, and GIF stores grey as a palette. Palettes and label files decide the reading; the other mask's values can only
refuse it.
"""

from collections.abc import Mapping
from typing import NamedTuple

from segscore.errors import InputError
from segscore.loaders.pixels import GREY_STEP, colour_name
from segscore.masks.mask import Mask
from segscore.options.labels import SHARED_COLOUR
from segscore.options.stages import Reading
from segscore.pairing.label_set import WHITE
from segscore.wording import listing, option

_WHITE_ON_BLACK = [0xFFFFFF, 0]
_GIVE_TABLE = "Give `--labels` with a table of value, name and colour"


class _Declared(NamedTuple):
    """What the options say of one side."""

    table: Mapping[int, int]  # from a colour to its value
    own_map: str | None  # the option for its map, or None where it has one and has so declared its reading
    values: frozenset[int]  # that options name, and that the mask must therefore be able to hold


def resolve_colours(mask: Mask, other: Mask, reading: Reading, *, is_reference: bool) -> Mask:
    """Colours are looked up in this side's label file, or else in that of `--labels`."""
    if not mask.origin.rgb and not mask.origin.palette:
        return mask
    declared = _declared(reading, is_reference)
    if mask.origin.rgb:
        return mask if mask.origin.lossy and len(mask.values()) > 2 else _from_rgb(mask, other, declared)
    compact = _compact_colours(mask) if mask.origin.gif else []
    if any(colour % GREY_STEP for colour in compact):
        if _are_listed(compact, declared.table):
            return _by_table(mask, compact, declared.table)
        _refuse_if_renumbered(mask, other, declared)
    if other.origin.rgb:
        return mask
    if other.origin.palette:
        return _against_palette(mask, other, declared.table)
    return _against_values(mask, other, declared.own_map)


def _declared(reading: Reading, is_reference: bool) -> _Declared:
    label_map = reading.reference_map if is_reference else reading.prediction_map
    if label_map:
        return _Declared((label_map.file or reading.labels).colours, None, frozenset())
    if is_reference:
        return _Declared(reading.labels.colours, "reference_map", reading.labels.values | reading.ignored)
    return _Declared(reading.labels.colours, "prediction_map", reading.labels.values)


def as_region(mask: Mask) -> Mask:
    """A mask of which only black or 0 lies outside, whatever the order of its palette."""
    if mask.origin.lossy:
        return mask.relabelled({value: 1 for value in mask.values() if value > 127})
    palette = _palette(mask)
    if not palette or any(colour % GREY_STEP for colour in palette) or not any(palette):
        return mask
    return mask.relabelled({index: 1 for index, colour in enumerate(palette) if colour})


def _from_rgb(mask: Mask, other: Mask, declared: _Declared) -> Mask:
    """Look RGB up in the label file, then in the other mask's palette; else take it as grey or as itself."""
    table, is_grey = declared.table, mask.origin.rgb == "grey"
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
                _refuse_if_other_reading_fits(mask, found, {value: value for value in found}, other, declared.own_map)
            return mask.relabelled(found, names={}, origin=mask.origin._replace(rgb=None, full_scale=0))
    needs_values = any(0 < value <= WHITE for value in declared.values)
    if not table and not needs_values and other.origin.rgb and "colour" in (mask.origin.rgb, other.origin.rgb):
        names = {colour: colour_name(colour) for colour in colours.values() if colour}
        return mask.relabelled(colours, names=names, origin=mask.origin._replace(rgb="colour", full_scale=0))
    if is_grey:
        return mask
    unknown = [colour for colour in colours.values() if not any(colour in lookup for lookup in lookups or [black])]
    raise InputError(
        f"{mask.source}: it is in colour, and nothing says which labels these colours are: "
        f"{listing(map(colour_name, unknown or colours.values()))}. {_GIVE_TABLE}"
    )


def _refuse_if_renumbered(gif: Mask, other: Mask, declared: _Declared) -> None:
    """A GIF with no colour to spare may have closed a gap among its values. A whole palette would undo that."""
    if not declared.own_map or (other.origin.palette and not other.origin.gif):
        return
    colours, others = len(gif.values()), other.values()
    has_closed_gap = len(others) == colours <= others[-1] and others != [0, WHITE] and not other.origin.rgb
    if has_closed_gap or (WHITE in declared.values and colours > 2):
        raise InputError(f"{gif.source}: this GIF looks to have been renumbered when it was saved. {_GIVE_TABLE}")


def _are_listed(colours: list[int], table: Mapping[int, int]) -> bool:
    return all(table.get(colour, SHARED_COLOUR) != SHARED_COLOUR for colour in colours if colour)


def _by_table(mask: Mask, colours: list[int], table: Mapping[int, int]) -> Mask:
    return mask.relabelled({index: table.get(colour, 0) for index, colour in enumerate(colours)})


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
        if _are_listed(own + others, table):
            return _by_table(mask, own, table)
        if any(others) and _are_listed(others, table):  # the other takes its values from the table, so this must too
            unlisted = [colour_name(colour) for colour in own if not _are_listed([colour], table)]
            raise InputError(f"{mask.source}: the label file has no one label for {listing(unlisted)}. {_GIVE_TABLE}")
        if any(colour in others and others.index(colour) != index for index, colour in enumerate(own)):
            raise InputError(
                f"{mask.source}: the two GIFs give one colour different indices, so they were renumbered when saved. "
                + _GIVE_TABLE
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
