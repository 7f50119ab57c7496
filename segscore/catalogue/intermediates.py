"""What the formulas read. Each is made once, when a metric first needs it.

Arrays have an entry per label on their last axis, and a last one for a label in neither mask.
"""

from collections.abc import Callable
from typing import NamedTuple

from segscore.arrays import Array, Floats, Ints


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


class Bands(NamedTuple):
    """The pixels along each mask's boundary."""

    shared: Array
    union: Array


class Topology(NamedTuple):
    """With a row per mask."""

    parts: Ints
    loops: Ints


class Matches(NamedTuple):
    """Objects, once they are matched."""

    tp: Array  # reference objects with a match
    fp: Array
    fn: Array
    predicted_tp: Array  # differs from tp only where objects match by touch
    total_iou: Array
    missed_size: Array
    false_size: Array


class ObjectSide(NamedTuple):
    """An entry per object."""

    labels: Ints
    sizes: Floats


class Contacts(NamedTuple):
    """The sparse table of overlaps: an entry for each two objects of one label that share voxels."""

    reference: ObjectSide
    prediction: ObjectSide
    first: Ints  # the place of the reference object; these are in order
    second: Ints
    shared: Floats
    iou: Floats
    labels: int
    matched_at: Callable[[float], Ints]  # the entries that match one to one at an IoU


class Lesions(NamedTuple):
    dice: Floats
    hd95: Callable[[], Floats]


class Fraction(NamedTuple):
    """A value as a numerator and a denominator, which can each be summed over cases.

    With a further, first axis, the value is the mean of several such fractions.
    """

    top: Floats
    bottom: Floats
