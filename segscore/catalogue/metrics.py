"""Every metric. This catalogue drives the command line, the reports, the docs and the shared tests.

A formula maps one intermediate to a value per label. It may give NaN where a label is missing from
a mask: the rules for empty labels then apply.
"""

import functools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from segscore.arrays import Array, Floats
from segscore.catalogue import contacts
from segscore.catalogue.intermediates import (
    Bands,
    Centres,
    Contacts,
    Counts,
    Distances,
    Fraction,
    Lesions,
    Matches,
    Outlines,
    Skeletons,
    Topology,
)
from segscore.errors import UsageError
from segscore.wording import suggestion

Intermediate = TypeVar("Intermediate")
Kind = Literal["ratio", "count", "size", "distance", "bits"]
HIGHER, NEITHER, LOWER = 1, 0, -1


@dataclass(frozen=True)
class Metric(Generic[Intermediate]):
    name: str
    title: str
    definition: str
    kind: Kind
    better: int
    needs: type[Intermediate]
    formula: Callable[[Intermediate], Array | Fraction]  # a Fraction can be pooled over cases
    worst: float = 0.0  # of a ratio
    if_one_sided: float = 0.0  # where the formula gives no value for a label in only one mask
    is_penalised: bool = False  # a label in only one mask gets the empty distance
    has_tolerance: bool = False  # its value depends on a length
    tolerance: float | None = None  # its own length; None for the run's
    needs_tolerance: bool = False  # the run must then give one
    in_prose: str = ""  # for a methods section, where the title is not enough
    is_of_all_classes: bool = False  # per image and overall, it is the share of voxels in the right class
    is_per_case: bool = False  # it is made of counts or objects, but their sum over cases means nothing
    needs_2d: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return find_metric, (self.name,)  # formulas do not pickle

    @property
    def best(self) -> float:
        return 1.0 if self.kind == "ratio" and self.better == HIGHER else 0.0

    @property
    def always_defined(self) -> bool:
        return self.kind in ("count", "size")

    @property
    def is_of_objects(self) -> bool:
        return self.needs in (Matches, Contacts)

    @property
    def can_be_pooled(self) -> bool:
        return not self.is_per_case and (self.is_of_objects or (self.needs is Counts and self.kind == "ratio"))

    @property
    def uses_spacing(self) -> bool:
        return self.kind in ("size", "distance") or self.has_tolerance or self.needs is Lesions


AnyMetric = Metric[Any]


class Family(NamedTuple):
    """Metrics whose name ends in a number, such as hd95 and hd99."""

    make: Callable[[str, float], AnyMetric]
    allows: Callable[[float], bool]


def dice(counts: Counts) -> Array:
    return np.asarray(2 * counts.tp / (2 * counts.tp + counts.fp + counts.fn))


def _mcc(counts: Counts) -> Array:
    tp, fp, fn, tn = counts.tp, counts.fp, counts.fn, counts.tn
    spread = np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    return np.where(spread > 0, (tp * tn - fp * fn) / spread, 0.0)


def _surface_dice(distances: Distances, tolerance: float | None) -> Floats:
    return np.asarray(distances.area_within(tolerance).sum(axis=0) / distances.area.sum(axis=0))


def _percentile(name: str, percent: float) -> Metric[Distances]:
    definition = f"the {percent:g}th percentile of the surface distances"
    in_prose = f"the {percent:g}th percentile of the Hausdorff distance"
    return Metric(
        name,
        name.upper(),
        definition,
        "distance",
        LOWER,
        Distances,
        lambda d: d.percentile(percent),
        is_penalised=True,
        in_prose=in_prose,
    )


def _average_precision(name: str, percent: float) -> Metric[Contacts]:
    definition = f"TP / (TP + FP + FN) of objects at an IoU of {percent / 100:g}"
    return Metric(
        name,
        name.upper(),
        definition,
        "ratio",
        HIGHER,
        Contacts,
        lambda c: contacts.average_precision(c, [percent / 100]),
    )


def _at_tolerance(base: str, formula: Callable[[Any, float], Floats]) -> "Family":
    def make(name: str, tolerance: float) -> AnyMetric:
        metric = replace(METRICS[base], name=name, tolerance=tolerance, needs_tolerance=False)
        return replace(metric, formula=lambda found: formula(found, tolerance))

    return Family(make, lambda _: True)


# fmt: off
_OF_COUNTS: list[Metric[Counts]] = [
    Metric("dice", "Dice", "2 TP / (2 TP + FP + FN)", "ratio", HIGHER, Counts, dice,
           in_prose="the Dice similarity coefficient"),
    Metric("f1", "F1", "the same as Dice", "ratio", HIGHER, Counts, dice),
    Metric("iou", "IoU", "TP / (TP + FP + FN)", "ratio", HIGHER, Counts, lambda c: c.tp / (c.tp + c.fp + c.fn),
           in_prose="the intersection over union"),
    Metric("precision", "Precision", "TP / (TP + FP)", "ratio", HIGHER, Counts, lambda c: c.tp / (c.tp + c.fp)),
    Metric("recall", "Recall", "TP / (TP + FN)", "ratio", HIGHER, Counts, lambda c: c.tp / (c.tp + c.fn)),
    Metric("specificity", "Specificity", "TN / (TN + FP)", "ratio", HIGHER, Counts, lambda c: c.tn / (c.tn + c.fp)),
    Metric("accuracy", "Accuracy", "(TP + TN) / all voxels", "ratio", HIGHER, Counts,
           lambda c: (c.tp + c.tn) / (c.tp + c.fp + c.fn + c.tn), is_of_all_classes=True),
    Metric("mcc", "MCC", "(TP TN − FP FN) / √((TP + FP)(TP + FN)(TN + FP)(TN + FN))", "ratio", HIGHER, Counts,
           _mcc, in_prose="Matthews' correlation coefficient",
           worst=-1.0),
    Metric("tp", "TP", "voxels in both masks", "count", HIGHER, Counts, lambda c: c.tp),
    Metric("fp", "FP", "voxels in the prediction only", "count", LOWER, Counts, lambda c: c.fp),
    Metric("fn", "FN", "voxels in the reference only", "count", LOWER, Counts, lambda c: c.fn),
    Metric("tn", "TN", "voxels in neither mask", "count", HIGHER, Counts, lambda c: c.tn),
    Metric("support", "Support", "TP + FN", "count", NEITHER, Counts, lambda c: c.tp + c.fn),
    Metric("reference_volume", "Reference volume", "(TP + FN) × voxel size", "size", NEITHER, Counts,
           lambda c: (c.tp + c.fn) * c.voxel_size),
    Metric("prediction_volume", "Prediction volume", "(TP + FP) × voxel size", "size", NEITHER, Counts,
           lambda c: (c.tp + c.fp) * c.voxel_size),
    Metric("volume_error", "Volume error", "prediction volume − reference volume", "size", NEITHER, Counts,
           lambda c: (c.fp - c.fn) * c.voxel_size),
    Metric("abs_volume_error", "Absolute volume error", "the size of the volume error", "size", LOWER, Counts,
           lambda c: np.abs(c.fp - c.fn) * c.voxel_size),
    Metric("relative_volume_error", "Relative volume error", "the volume error / the reference volume", "ratio",
           NEITHER, Counts, lambda c: np.where(c.tp + c.fn > 0, (c.fp - c.fn) / (c.tp + c.fn), np.nan),
           worst=-1.0, if_one_sided=math.nan),
]

_OF_DISTANCES: list[Metric[Distances]] = [
    Metric("hd", "HD", "the largest surface distance", "distance", LOWER, Distances,
           lambda d: d.largest.max(axis=0), in_prose="the Hausdorff distance",
           is_penalised=True),
    _percentile("hd95", 95),
    Metric("assd", "ASSD", "the mean distance over both surfaces together", "distance", LOWER, Distances,
           lambda d: d.moment.sum(axis=0) / d.area.sum(axis=0), in_prose="the average symmetric surface distance",
           is_penalised=True),
    Metric("masd", "MASD", "the mean of the two directed mean distances", "distance", LOWER, Distances,
           lambda d: (d.moment / d.area).mean(axis=0), in_prose="the mean average surface distance",
           is_penalised=True),
    Metric("nsd", "NSD", "the share of both surfaces within the tolerance", "ratio", HIGHER, Distances,
           lambda d: _surface_dice(d, None), in_prose="the normalised surface Dice",
           has_tolerance=True, needs_tolerance=True),
]

_OF_SHAPES: list[AnyMetric] = [
    Metric[Outlines]("apl", "APL", "the length of the reference's outlines beyond the tolerance from the predicted",
                     "distance", LOWER, Outlines, lambda o: o.length_beyond(None), has_tolerance=True,
                     in_prose="the added path length"),
    Metric[Centres]("centroid_distance", "Centroid distance", "between the means of the voxel centres", "distance",
                    LOWER, Centres, lambda c: np.linalg.norm(c.reference - c.prediction, axis=0), is_penalised=True),
    Metric[Skeletons]("cldice", "clDice", "the harmonic mean of each skeleton's share inside the other mask",
                      "ratio", HIGHER, Skeletons, lambda s: 2 * s.precision * s.recall / (s.precision + s.recall)),
    Metric[Bands]("boundary_iou", "Boundary IoU", "the IoU of the bands inside the boundaries, in 2D", "ratio", HIGHER,
                  Bands, lambda b: b.shared / b.union, needs_2d=True),
    Metric[Topology]("betti0_error", "Betti 0 error", "the absolute difference in connected parts", "count", LOWER,
                     Topology, lambda t: np.abs(t.parts[0] - t.parts[1])),
    Metric[Topology]("betti1_error", "Betti 1 error", "the absolute difference in loops", "count", LOWER,
                     Topology, lambda t: np.abs(t.loops[0] - t.loops[1])),
]

_OF_MATCHES: list[Metric[Matches]] = [
    Metric("instance_tp", "Objects found", "matched pairs of objects", "count", HIGHER, Matches, lambda m: m.tp),
    Metric("instance_fp", "False objects", "predicted objects with no match", "count", LOWER, Matches, lambda m: m.fp),
    Metric("instance_fn", "Objects missed", "reference objects with no match", "count", LOWER, Matches, lambda m: m.fn),
    Metric("instance_precision", "Object precision", "the share of predicted objects with a match", "ratio", HIGHER,
           Matches, lambda m: Fraction(m.predicted_tp, m.predicted_tp + m.fp)),
    Metric("instance_recall", "Object recall", "the share of reference objects with a match", "ratio", HIGHER,
           Matches, lambda m: Fraction(m.tp, m.tp + m.fn)),
    Metric("instance_f1", "Object F1", "2 TP / (2 TP + FP + FN) of objects", "ratio", HIGHER, Matches,
           lambda m: Fraction(2 * m.tp, 2 * m.tp + m.fp + m.fn)),
    Metric("sq", "SQ", "the mean IoU of the matches", "ratio", HIGHER, Matches, lambda m: Fraction(m.total_iou, m.tp),
           in_prose="segmentation quality"),
    Metric("pq", "PQ", "SQ × object F1", "ratio", HIGHER, Matches,
           lambda m: Fraction(m.total_iou, m.tp + (m.fp + m.fn) / 2), in_prose="panoptic quality"),
]

_OF_OBJECTS: list[AnyMetric] = [
    Metric[Matches]("instance_count_error", "Object count error", "the absolute difference in objects", "count", LOWER,
                    Matches, lambda m: np.abs(m.tp + m.fn - m.predicted_tp - m.fp), is_per_case=True),
    Metric[Matches]("missed_volume", "Missed volume", "the size of the reference objects with no match", "size", LOWER,
                    Matches, lambda m: m.missed_size, is_per_case=True),
    Metric[Matches]("false_volume", "False volume", "the size of the predicted objects with no match", "size", LOWER,
                    Matches, lambda m: m.false_size, is_per_case=True),
    _average_precision("ap50", 50),
    Metric[Contacts]("map", "mAP", "the mean of AP at IoUs of 0.50, 0.55, … 0.95", "ratio", HIGHER, Contacts,
                     lambda c: contacts.average_precision(c, np.arange(50, 100, 5) / 100)),
    Metric("aji", "AJI", "summed intersections over summed unions of the best overlaps, plus unused objects", "ratio",
           HIGHER, Contacts, contacts.aggregated_jaccard, in_prose="the aggregated Jaccard index"),
    Metric("seg", "SEG", "the mean IoU of reference objects with the one that covers over half of each", "ratio",
           HIGHER, Contacts, contacts.seg),
    Metric("vi_split", "VI split", "the entropy of the prediction given the reference", "bits", LOWER, Contacts,
           contacts.vi_split, worst=math.nan, if_one_sided=math.nan, is_per_case=True),
    Metric("vi_merge", "VI merge", "the entropy of the reference given the prediction", "bits", LOWER, Contacts,
           contacts.vi_merge, worst=math.nan, if_one_sided=math.nan, is_per_case=True),
    Metric("rand_error", "Rand error", "1 − the F-score of the voxel pairs that share an object", "ratio", LOWER,
           Contacts, contacts.rand_error, worst=1.0, if_one_sided=math.nan, is_per_case=True),
]

_OF_LESIONS: list[Metric[Lesions]] = [
    Metric("lesion_dice", "Lesion Dice", "the mean Dice of lesions and false positives", "ratio", HIGHER, Lesions,
           lambda lesions: lesions.dice),
    Metric("lesion_hd95", "Lesion HD95", "the mean HD95 of lesions and false positives", "distance", LOWER, Lesions,
           lambda lesions: lesions.hd95()),
]
# fmt: on

_ALL: list[AnyMetric] = [*_OF_COUNTS, *_OF_DISTANCES, *_OF_SHAPES, *_OF_MATCHES, *_OF_OBJECTS, *_OF_LESIONS]
METRICS = {metric.name: metric for metric in _ALL}
FAMILIES = {
    "hd": Family(_percentile, lambda percent: 0 < percent <= 100),
    "ap": Family(_average_precision, lambda percent: 1 < percent <= 100),
    "nsd": _at_tolerance("nsd", _surface_dice),
    "apl": _at_tolerance("apl", lambda outlines, tolerance: outlines.length_beyond(tolerance)),
}
_OTHER_NAMES = {
    "dice": "dsc dice_score dice_coefficient",
    "f1": "f1_score",
    "iou": "jaccard jaccard_index",
    "precision": "ppv",
    "recall": "sensitivity tpr",
    "specificity": "tnr",
    "hd": "hausdorff hausdorff_distance",
    "hd95": "hausdorff95 hausdorff_95 hd_95 95hd",
    "nsd": "surface_dice sdsc",
    "apl": "added_path_length",
    "pq": "panoptic_quality",
    "instance_f1": "rq",
}
ALIASES = {alias: name for name, aliases in _OTHER_NAMES.items() for alias in aliases.split()}
DEFAULTS = ("dice", "iou", "precision", "recall", "hd95", "assd")
ALL = ("all",)
TOLERANCE_DEFAULTS = ("nsd",)
OBJECT_DEFAULTS = tuple(metric.name for metric in _OF_MATCHES)


@functools.lru_cache(1024)
def find_metric(name: str) -> AnyMetric:
    """The metric of a name as a user may type it."""
    name = re.sub(r"[-\s]", "_", name.strip().lower())
    name = ALIASES.get(name, name)
    if name in METRICS:
        return METRICS[name]
    numbered = re.fullmatch(r"([a-z]+)(\d+(?:\.\d+)?)", name)
    if numbered and numbered[1] in FAMILIES:
        family, number = FAMILIES[numbered[1]], float(numbered[2])
        if family.allows(number):
            return family.make(name, number)
    raise UsageError(f"there is no metric {name}{suggestion(name, METRICS)}")


def value_of(fraction: Fraction) -> Floats:
    """The mean over the first axis of top / bottom. With nothing to divide by, as with no match, that is 0."""
    ratios = np.divide(fraction.top, fraction.bottom, out=np.zeros(fraction.top.shape), where=fraction.bottom > 0)
    return np.asarray(ratios.mean(axis=0))
