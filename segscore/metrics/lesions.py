"""Lesion-wise scores by the rules of BraTS 2023. docs/metrics.md states them."""

from typing import NamedTuple

import numpy as np

from segscore.arrays import Floats, Ints
from segscore.kernels.components import components, dilate
from segscore.kernels.surfaces import trace_surface
from segscore.masks.padding import Padded
from segscore.masks.runs import Runs
from segscore.metrics.distances import measure_distances
from segscore.metrics.objects import Numbered, ObjectRows, Objects, join_objects, overlaps
from segscore.options.stages import Scoring
from segscore.pairing.pair import Frame
from segscore.parallel import Workers

MISS_DISTANCE = 374.0  # the diagonal of a BraTS image, in mm


class ScoredLesions(NamedTuple):
    dice: Floats
    hd95: Floats
    objects: Objects


def score_lesions(
    reference: Padded, prediction: Padded, labels: int, frame: Frame, scoring: Scoring, workers: Workers
) -> ScoredLesions:
    """The masks' margin must exceed the dilation."""

    def of_label(place: int) -> tuple[float, float, Objects]:
        sides = (side.with_values((side.runs.values == place + 1).astype(np.int64)) for side in (reference, prediction))
        return _score_label(next(sides), next(sides), place, frame, scoring, workers)

    dice, hd95, objects = zip(*workers.map(of_label, range(labels)), strict=True)
    return ScoredLesions(np.array(dice), np.array(hd95), join_objects(list(objects)))


def _score_label(
    reference: Padded, prediction: Padded, place: int, frame: Frame, scoring: Scoring, workers: Workers
) -> tuple[float, float, Objects]:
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
    objects = Objects(
        ObjectRows.of(lesions, lesion_of, parts.ids[part_of], iou).where(kept),
        (rows := ObjectRows.of(parts, part_of, lesions.ids[lesion_of], iou)).where(rows.matched | is_false),
        (lesions, parts),
    )

    scored = kept.sum() + is_false.sum()
    if not scored:
        return 1.0, 0.0, objects
    hd95 = np.full(sizes.size, MISS_DISTANCE)
    if "lesion_hd95" in (scoring.metrics or ()):
        _fill_hd95(hd95, lesions, parts, lesion_of, part_of, frame, workers)
    dice_sum, hd95_sum = ((2 * shared / together)[kept].sum(), hd95[kept].sum() + MISS_DISTANCE * is_false.sum())
    return dice_sum / scored, hd95_sum / scored, objects


def _fill_hd95(
    hd95: Floats, lesions: Numbered, parts: Numbered, lesion_of: Ints, part_of: Ints, frame: Frame, workers: Workers
) -> None:
    """Measure many lesions in one pass, each as a label. Lesions that share a part take turns."""
    while lesion_of.size:
        first_claim = np.full(parts.ids.size, hd95.size)
        np.minimum.at(first_claim, part_of, lesion_of)
        waits = np.isin(lesion_of, lesion_of[first_claim[part_of] != lesion_of])
        now = lesion_of[~waits]
        surfaces = []
        for side, places in ((lesions, now), (parts, part_of[~waits])):
            codes = np.zeros(side.ids.size + 1, np.int64)
            codes[places + 1] = now + 1
            surfaces.append(
                trace_surface(side.padded.with_values(codes[side.padded.runs.values]), hd95.size, of_cells=True)
            )
        hd95[now] = measure_distances((surfaces[0], surfaces[1]), frame.spacing, "deepmind", workers).percentile(95)[
            now
        ]
        lesion_of, part_of = lesion_of[waits], part_of[waits]
