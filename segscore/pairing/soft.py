"""Tell soft 8-bit masks from labels, and apply the threshold to whole numbers."""

from collections.abc import Sequence

import numpy as np

from segscore.errors import InputError
from segscore.masks.mask import Mask
from segscore.options.stages import Reading
from segscore.wording import listing

MOST_LEVELS = 32  # of a grey picture that holds classes
_NEAR_WHITE = 200
_THIN = 4  # pixels: the mean run of an in-between level on a blurred edge is shorter
_GRADES = 4  # non-zero levels, from which a picture can be a graded saliency map


def refuse_soft(mask: Mask, values: Sequence[int], others: Sequence[int], reading: Reading) -> None:
    """Refuse a mask that was not thresholded but looks like levels of confidence."""
    if mask.origin.lossy and len(values) > 2:
        raise InputError(
            f"{mask.source}: JPEG compression has blurred it into {len(values)} levels; "
            "give `--threshold 0.5` if it is a binary mask, or save the labels as PNG"
        )
    if (
        mask.origin.eight_bit
        and len(values) > MOST_LEVELS
        and reading.labels.mode == "present"
        and not reading.instances
    ):
        unshared = len(set(values).difference(others))
        # Volumes often have many labels, so they count as soft only if they span the range against a binary mask.
        spans_range = values[-1] > _NEAR_WHITE and [value for value in others if value] in ([1], [255])
        if unshared > MOST_LEVELS and (mask.origin.kind == "picture" or spans_range):
            raise InputError(
                f"{mask.source}: it has {unshared} grey levels that the other mask lacks. Give `--threshold 0.5` "
                "if it is a soft mask, `--instances ids` if it numbers objects, or `--labels` if they are classes"
            )


def binarise(mask: Mask, threshold: float, keep: frozenset[int] = frozenset()) -> Mask:
    """Threshold a mask of whole numbers. The value `keep` stays as it is."""
    levels = [value for value in mask.values() if value not in keep]
    if set(levels) <= {0, 1}:
        return mask
    if mask.origin.rgb == "colour" and mask.origin.lossy:
        raise InputError(f"{mask.source}: it is a colour JPEG, which `--threshold` cannot turn into labels")
    cut = 255 * threshold if mask.origin.eight_bit else threshold
    is_separated = len(levels) <= 2 and levels[-1] > cut and (len(levels) == 1 or levels[0] <= cut)
    has_classes = bool(mask.overlaps or (mask.names and not mask.origin.rgb))
    if has_classes or not (is_separated or _is_soft(mask, levels, cut)):
        effect = "empty" if levels[-1] <= cut else "merge"
        raise InputError(
            f"{mask.source}: `--threshold` would {effect} its labels ({listing(filter(None, levels))}); "
            "leave it out, or give `--labels foreground` to score them as one"
        )
    mapping = {level: int(level > cut) for level in levels} | {value: value for value in keep}
    return mask.relabelled(mapping, names={}, origin=mask.origin._replace(lossy=False, palette=None, rgb=None))


def _is_soft(mask: Mask, levels: list[int], cut: float) -> bool:
    if not mask.origin.eight_bit:
        return False
    is_picture = mask.origin.kind == "picture"
    if mask.origin.lossy or (is_picture and len(levels) > MOST_LEVELS):
        return True
    if levels[-1] <= cut or levels[-1] <= MOST_LEVELS:
        return False
    graded = [level for level in levels if level]
    if is_picture and len(graded) >= _GRADES and np.median(graded) > MOST_LEVELS:
        return True
    between = mask.runs.lengths[np.isin(mask.runs.values, levels[1:-1])]
    return bool(between.size and between.mean() < _THIN)
