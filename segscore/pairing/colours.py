"""Give colours their labels."""

from collections.abc import Mapping

from segscore.errors import InputError
from segscore.loaders.pixels import GREY_STEP, colour_name
from segscore.masks.mask import Mask
from segscore.pairing.palettes import indices_by_colour, undo_renumbering
from segscore.wording import listing


def resolve_colours(mask: Mask, other: Mask, table: Mapping[int, int]) -> Mask:
    """Look RGB up in the label file, then in the other mask's palette; else take it as grey or as itself."""
    if mask.origin.palette:
        return undo_renumbering(mask, other, table)
    if not mask.origin.rgb or (mask.origin.lossy and len(mask.values()) > 2):
        return mask
    is_grey = mask.origin.rgb == "grey"
    colours = {value: value * GREY_STEP if is_grey else value for value in mask.values()}
    black = {} if 0 in table.values() else {0: 0}  # the background, unless the table has its own
    lookups = [{**black, **table}] if table else []
    if other.origin.palette:
        lookups.append(indices_by_colour(other))
    for lookup in lookups:
        if all(colour in lookup for colour in colours.values()) and not _grey_fits_better(mask, other, lookup):
            found = {value: lookup[colour] for value, colour in colours.items()}
            return mask.relabelled(found, names={}, origin=mask.origin._replace(rgb=None, eight_bit=False))
    if not table and other.origin.rgb and "colour" in (mask.origin.rgb, other.origin.rgb):
        names = {colour: colour_name(colour) for colour in colours.values() if colour}
        return mask.relabelled(colours, names=names, origin=mask.origin._replace(rgb="colour", eight_bit=False))
    if is_grey:
        return mask
    unknown = [colour for colour in colours.values() if not any(colour in one for one in lookups or [black])]
    raise InputError(
        f"{mask.source}: it is in colour, and nothing says which labels these colours are: "
        f"{listing(map(colour_name, unknown or colours.values()))}. "
        "Give `--labels` with a table of value, name and colour"
    )


def _grey_fits_better(mask: Mask, other: Mask, lookup: Mapping[int, int]) -> bool:
    """Whether a grey is found only by chance, at a spare index: palettes often end in white."""
    if mask.origin.rgb != "grey" or not other.origin.palette:
        return False
    levels, used = set(mask.values()) - {0}, set(other.values())
    as_grey = levels <= used or (levels == {255} and used <= {0, 1})
    return as_grey and not any(lookup[level * GREY_STEP] in used for level in levels)
