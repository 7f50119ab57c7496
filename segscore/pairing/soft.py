"""Apply the threshold to whole numbers. Floats are cut as they are loaded."""

from collections.abc import Collection

import numpy as np

from segscore.errors import InputError
from segscore.masks.mask import Mask
from segscore.wording import listing, option

MOST_LEVELS = 32  # of a mask that plainly holds classes
_GRADES = 4  # non-zero levels, from which a reference can be a graded map
_THIN = 4  # pixels: the mean run of an in-between level on a blurred edge is shorter


def cut_prediction(mask: Mask, threshold: float) -> Mask:
    """Any prediction is taken as probabilities, however faint. One of only 0 and 1 is left alone."""
    levels = mask.values()
    if set(levels) <= {0, 1}:
        return mask
    if not mask.origin.full_scale and len(levels) > 2:
        raise _holds_classes(mask, levels)
    scale = mask.origin.full_scale
    if scale and not 0 <= threshold < 1:
        share = round((threshold // 1 + 0.5) / scale, 6) if 1 <= threshold < scale else 0.5
        raise InputError(
            f"{mask.source}: its values count as shares of {scale:,}, so {threshold:g} cannot separate them. "
            f"Give {option('threshold', share)}"
        )
    return _cut(mask, levels, threshold)


def cut_reference(mask: Mask, threshold: float, ignored: Collection[int], predicted: Collection[int] = ()) -> Mask:
    """A reference is cut if it is soft, or of two levels that the threshold separates. Ignored values stay."""
    levels = [value for value in mask.values() if value not in ignored]
    if set(levels) <= {0, 1}:
        return mask
    cut = threshold * (mask.origin.full_scale or 1)
    is_binary = len(levels) <= 2 and levels[-1] > cut and (len(levels) == 1 or levels[0] <= cut)
    if not is_binary and not (mask.origin.full_scale and _is_soft(mask, levels, cut, predicted)):
        raise _holds_classes(mask, levels)
    return _cut(mask, levels, threshold)


def _is_soft(mask: Mask, levels: list[int], cut: float, predicted: Collection[int]) -> bool:
    if mask.origin.lossy or (len(levels) > MOST_LEVELS and is_graded(mask, levels)):
        return True
    if levels[-1] <= cut:
        return False
    between = mask.runs.lengths[np.isin(mask.runs.values, levels[1:-1])]
    if between.size and between.mean() < _THIN:
        return True
    # Saliency sets grade whole objects. Classes would be small numbers, evenly spread, or the prediction's too.
    grades = [level for level in levels if level]
    is_uneven = np.ptp(np.diff([0, *grades])) > 2
    are_predicted = len(predicted) > 2 and set(predicted) <= {0, *levels}
    return bool(len(grades) >= _GRADES and np.median(grades) > MOST_LEVELS and is_uneven and not are_predicted)


def is_graded(mask: Mask, levels: Collection[int]) -> bool:
    """Whether its values change from pixel to pixel, and either in small steps or over much of their scale."""
    lengths, values = mask.runs.lengths, mask.runs.values
    if np.median(lengths[values != 0]) > 2:
        return False
    has_small_steps = np.median(np.abs(np.diff(values))) <= max(levels) / 16
    return bool(has_small_steps or max(levels) > mask.origin.full_scale / 2)


def _cut(mask: Mask, levels: list[int], threshold: float) -> Mask:
    if mask.overlaps or mask.names:
        raise _holds_classes(mask, levels)
    cut = threshold * (mask.origin.full_scale or 1)
    mapping = {value: value for value in mask.values()} | {level: int(level > cut) for level in levels}
    return mask.relabelled(mapping, origin=mask.origin._replace(lossy=False, palette=None, rgb=None, full_scale=0))


def _holds_classes(mask: Mask, levels: list[int]) -> InputError:
    held = listing(mask.names.get(level, level) for level in levels if level)
    return InputError(
        f"{mask.source}: it holds classes ({held}), which `--threshold` would merge or empty. Leave that out, "
        "or give `--ignore` with any of them that is void"
    )
