"""What the guards get to see of a pair, and what is kept of it for the guards of a whole run."""

from typing import NamedTuple

import numpy as np

from segscore.arrays import Array
from segscore.masks.mask import Mask
from segscore.masks.runs import Runs
from segscore.options.stages import Reading
from segscore.pairing.label_set import WHITE
from segscore.pairing.pair import Frame, Pair, Shade


class Seen(NamedTuple):
    """A pair, and the values that it holds outside what is ignored."""

    pair: Pair
    reference: set[int]
    prediction: set[int]
    white_is_one: bool


class Traits(NamedTuple):
    """What the guards of a whole run need to know about a case."""

    shade: Shade
    white_is_one: bool
    white_follows_254: bool  # in the reference, so it is just the next in a row of labels
    odd_in_reference: tuple[int, ...]  # 255 beside other labels, and negative values
    odd_in_prediction: tuple[int, ...]
    backdrop: tuple[int | str, ...]  # a value other than 0 that looks like the background, then the other values
    binary_frame: Frame | None  # of a reference that is a binary volume
    has_borrowed_names: bool


def traits_of(seen: Seen, reading: Reading) -> Traits:
    pair, reference = seen.pair, seen.reference
    is_binary_volume = len(pair.frame.shape) == 3 and reference in ({0}, {0, 1}, {0, WHITE})
    return Traits(
        pair.shade,
        seen.white_is_one,
        WHITE - 1 in reference,
        () if reading.has_one_label and reference == {0, WHITE} else _odd_values(reference, seen),
        _odd_values(seen.prediction, seen),
        _backdrop(seen) if reading.labels.mode == "present" else (),
        pair.frame if is_binary_volume else None,
        pair.reference.origin.has_borrowed_names or pair.prediction.origin.has_borrowed_names,
    )


def _odd_values(values: set[int], seen: Seen) -> tuple[int, ...]:
    if WHITE not in values and min(values, default=0) >= 0:
        return ()
    if seen.pair.meaning.names or seen.pair.meaning.overlaps:
        return ()
    odd = [value for value in values if value < 0]
    if WHITE in values and not seen.white_is_one:
        odd.append(WHITE)
    return tuple(odd)


def _backdrop(seen: Seen) -> tuple[int | str, ...]:
    mask = seen.pair.reference
    corner = int((mask.content.values if isinstance(mask.content, Runs) else mask.content)[0])
    if corner == 0 or len(seen.reference) < 2 or corner not in seen.reference or mask.origin.zero_is_label:
        return ()
    has_no_black = mask.origin.rgb == "colour" and 0 not in seen.reference
    if not has_no_black and not _border_is(corner, mask, seen.pair.frame.shape):
        return ()
    return tuple(mask.names.get(value, value) for value in [corner, *sorted(seen.reference - {corner})])


def _border_is(value: int, mask: Mask, shape: tuple[int, ...]) -> bool:
    if len(shape) != 2 or min(shape) < 3:
        return False
    if not isinstance(mask.content, Runs):
        return bool(mask.content[-1] == value) and any_has_even_border(mask.content.reshape(1, *shape))
    runs, (height, width) = mask.content, shape
    if runs.values[-1] != value or runs.ends[0] < width or runs.starts[-1] > (height - 1) * width:
        return False
    row_starts = np.arange(height) * width
    return bool((runs.at(np.append(row_starts, row_starts + width - 1)) == value).all())


def any_has_even_border(pictures: Array) -> bool:
    """Whether one value other than 0 runs all around any of some pictures."""
    corners = pictures[:, :1, 0]
    is_even = (corners[:, 0] != 0) & (corners[:, 0] == pictures[:, -1, -1])
    for edge in (pictures[:, 0], pictures[:, -1], pictures[:, :, 0], pictures[:, :, -1]):
        if not is_even.any():
            return False
        is_even &= (edge == corners).all(axis=1)
    return bool(is_even.any())
