"""What the formulas read. Each is made once, when a metric first needs it.

Arrays have an entry per label on their last axis, and a last one for a label in neither mask.
"""

from collections.abc import Callable
from typing import NamedTuple

from segscore.arrays import Array, Floats


class Counts(NamedTuple):
    """Voxels. These may have further axes, such as one for cases."""

    tp: Array
    fp: Array
    fn: Array
    tn: Array
    voxel_size: Array | float = 1.0


class Distances(NamedTuple):
    """From each surface to the other, with a row per direction. NaN for a label that either mask lacks."""

    area: Floats
    moment: Floats  # the sum of area times distance
    largest: Floats
    percentile: Callable[[float], Floats]  # one value per label, by the run's convention
    area_within: Callable[[float | None], Floats]  # of a tolerance, or of the run's


class Outlines(NamedTuple):
    """The reference's, slice by slice."""

    length_beyond: Callable[[float | None], Floats]  # a tolerance, or the run's, from the predicted outline


class Centres(NamedTuple):
    """In mm or pixels, with a row per axis. NaN for a label that the mask lacks."""

    reference: Floats
    prediction: Floats


class Skeletons(NamedTuple):
    """The share of each mask's skeleton that lies inside the other mask."""

    precision: Floats
    recall: Floats


class Matches(NamedTuple):
    """Objects, once they are matched."""

    tp: Array
    fp: Array
    fn: Array
    total_iou: Array


class Lesions(NamedTuple):
    dice: Floats
    hd95: Callable[[], Floats]


class Fraction(NamedTuple):
    """A value as a numerator and a denominator, which can each be summed over cases.

    With a further, first axis, the value is the mean of several such fractions.
    """

    top: Floats
    bottom: Floats
