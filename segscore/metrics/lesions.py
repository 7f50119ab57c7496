"""Lesion-wise scores by the rules of BraTS 2023. docs/metrics.md states them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from segscore.arrays import Floats, Ints
from segscore.kernels.components import components, dilate
from segscore.masks.padding import Padded
from segscore.masks.runs import Runs
from segscore.metrics.lesion_distances import lesion_hd95
from segscore.metrics.objects import Numbered, ObjectRows, Objects, join_objects, overlaps
from segscore.options.stages import Scoring
from segscore.pairing.pair import Frame
from segscore.parallel import Workers

MISS_DISTANCE = 374.0  # the diagonal of a BraTS image, in mm


class ScoredLesions(NamedTuple):
    dice: Floats
    hd95: Callable[[], Floats]
    objects: Objects
    changes: Ints  # per label, two rows: the reference's parts less its lesions, and the lesions that were dropped


def score_lesions(
    reference: Padded, prediction: Padded, labels: int, frame: Frame, scoring: Scoring, workers: Workers
) -> ScoredLesions:
    """The masks' margin must exceed the dilation."""

    def of_label(place: int) -> ScoredLesions:
        own_reference = reference.with_values((reference.runs.values == place + 1).astype(np.int64))
        own_prediction = prediction.with_values((prediction.runs.values == place + 1).astype(np.int64))
        return _score_label(own_reference, own_prediction, place, frame, scoring, workers)

    scored = workers.map(of_label, range(labels))
    return ScoredLesions(
        np.concatenate([one.dice for one in scored]),
        lambda: np.concatenate(workers.map(lambda one: one.hd95(), scored)),
        join_objects([one.objects for one in scored]),
        np.concatenate([one.changes for one in scored], axis=1),
    )


def _score_label(
    reference: Padded, prediction: Padded, place: int, frame: Frame, scoring: Scoring, workers: Workers
) -> ScoredLesions:
    halos, codes = components(dilate(reference, scoring.lesion_dilation))
    numbers = halos.runs.at(reference.runs.starts) * reference.runs.values
    numbered = reference._replace(runs=Runs(reference.runs.ends, numbers))
    lesions = Numbered.of(numbered, np.full(codes.size, place))
    parts = Numbered.of_components(prediction)
    parts = parts._replace(labels=parts.labels + place)

    sizes, touching = lesions.sizes, overlaps(halos, parts.padded)
    kept = sizes * frame.voxel_size > scoring.lesion_volume
    is_false = np.bincount(touching.prediction, minlength=parts.ids.size) == 0
    lesion_of, part_of, _ = touching.where(kept[touching.reference])

    # Every part that overlaps a lesion also touches its halo, so all of the overlap counts.
    overlapping = overlaps(lesions.padded, parts.padded)
    shared = np.bincount(overlapping.reference, overlapping.voxels, sizes.size)
    together = sizes + np.bincount(lesion_of, parts.sizes[part_of], sizes.size)
    iou = shared[lesion_of] / (together - shared)[lesion_of]
    lesion_rows = ObjectRows.of(lesions, lesion_of, parts.ids[part_of], iou)
    part_rows = ObjectRows.of(parts, part_of, lesions.ids[lesion_of], iou)
    objects = Objects(lesion_rows.where(kept), part_rows.where(part_rows.matched | is_false), (lesions, parts))
    scored = kept.sum() + is_false.sum()

    def mean_hd95() -> Floats:
        hd95 = np.full(sizes.size, MISS_DISTANCE)
        hd95[np.unique(lesion_of)] = lesion_hd95(lesions, parts, lesion_of, part_of, frame.spacing, workers)
        return np.array([(hd95[kept].sum() + MISS_DISTANCE * is_false.sum()) / max(scored, 1)])

    dice = (2 * shared / together)[kept].sum() / scored if scored else 1.0
    joined = components(reference)[1].size - sizes.size
    return ScoredLesions(np.array([dice]), mean_hd95, objects, np.array([[joined], [np.count_nonzero(~kept)]]))
