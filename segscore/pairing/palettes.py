"""Palettes whose indices are not the labels.

GIF writers and PNG optimisers keep only the colours in use, which renumbers them, and turn grey
levels into a palette.
"""

from collections.abc import Mapping

from segscore.errors import InputError
from segscore.loaders.pixels import GREY_STEP
from segscore.masks.mask import Mask


def undo_renumbering(mask: Mask, other: Mask, table: Mapping[int, int]) -> Mask:
    """The mask with the labels that it was saved from, where the other mask shows that they were renumbered."""
    if not other.origin.palette:
        return mask if other.origin.rgb else _against_values(mask, other)
    own, theirs = _compact_colours(mask), _compact_colours(other)
    if own and theirs and mask.origin.gif and other.origin.gif:
        return _against_gif(mask, own, theirs, table)
    if not own or len(mask.origin.palette or b"") >= len(other.origin.palette):
        return mask
    lookup, used = indices_by_colour(other), set(other.values())
    restored = [lookup.get(colour, -1) for colour in own]
    keeps_order = restored[0] >= 0 and restored == sorted(set(restored))
    fits = len(used.intersection(restored)) >= len(used.intersection(range(len(own))))
    return mask.relabelled(dict(enumerate(restored))) if keeps_order and fits else mask


def indices_by_colour(mask: Mask) -> dict[int, int]:
    """Where a colour repeats, an index in use wins over a spare one, and then the lowest."""
    palette, used = _palette(mask), set(mask.values())
    ranked = sorted(range(len(palette)), key=lambda index: (index not in used, index), reverse=True)
    return {palette[index]: index for index in ranked}


def _palette(mask: Mask) -> list[int]:
    palette = mask.origin.palette or b""
    return [int.from_bytes(palette[start : start + 3]) for start in range(0, len(palette), 3)]


def _compact_colours(mask: Mask) -> list[int]:
    """The colours of a palette that has none to spare but for black padding; else nothing."""
    palette, indices = _palette(mask), mask.values()
    is_compact = indices[-1] == len(indices) - 1 < len(palette) and not any(palette[len(indices) :])
    return palette[: len(indices)] if is_compact else []


def _as_grey(mask: Mask, levels: Mapping[int, int]) -> Mask:
    return mask.relabelled(levels, origin=mask.origin._replace(palette=None, eight_bit=True))


def _against_values(mask: Mask, other: Mask) -> Mask:
    """A palette of greys gives its levels if those are what the other mask holds."""
    palette = _palette(mask)
    if any(colour % GREY_STEP for colour in palette) or (indices := mask.values())[-1] >= len(palette):
        return mask
    levels, others = {index: palette[index] // GREY_STEP for index in indices}, set(other.values()) - {0}
    advantage = len(others.intersection(levels.values())) - len(others.intersection(indices))
    if advantage > 0 and levels == {0: 255, 1: 0}:
        raise InputError(
            f"{mask.source}: its palette shows index 0 as white and index 1 as black, so either could be "
            "the foreground; save it as a grey picture"
        )
    is_grey_gif = mask.origin.gif and palette[0] == 0  # GIF has no other way to store grey
    return _as_grey(mask, levels) if advantage > 0 or (advantage == 0 and is_grey_gif) else mask


def _against_gif(mask: Mask, own: list[int], theirs: list[int], table: Mapping[int, int]) -> Mask:
    if all(colours == sorted(colours) and not any(one % GREY_STEP for one in colours) for colours in (own, theirs)):
        return _as_grey(mask, {index: colour // GREY_STEP for index, colour in enumerate(own)})
    if all(colour in table for colour in own + theirs if colour):
        return mask.relabelled({index: table.get(colour, 0) for index, colour in enumerate(own)})
    if any(colour in theirs and theirs.index(colour) != index for index, colour in enumerate(own)):
        raise InputError(
            f"{mask.source}: the two GIFs give one colour different indices, so they were renumbered when saved. "
            "Give `--labels` with a table of value, name and colour"
        )
    return mask
