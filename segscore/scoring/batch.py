"""Score a batch of pairs. One pair is a batch of one."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segscore import limits
from segscore.arrays import Array, Floats, Ints, offsets_of
from segscore.catalogue.intermediates import Counts, Fraction
from segscore.catalogue.metrics import value_of
from segscore.errors import InputError
from segscore.kernels.counts import Overlaps, count_labels, count_masks, runs_of
from segscore.metrics.evidence import Evidence, SurfaceCache, visible_runs
from segscore.metrics.lesions import ScoredLesions
from segscore.metrics.objects import Objects
from segscore.options.labels import name_key
from segscore.pairing.guards import check_pair
from segscore.pairing.label_set import LabelSet, Meaning, make_label_set, reads_255_as_1
from segscore.pairing.pair import Frame, Pair, check_lengths
from segscore.pairing.traits import Seen, Traits, traits_of
from segscore.parallel import Workers
from segscore.scoring.plan import Plan
from segscore.table.parts import CONFUSION, FACTS, OBJECTS, PerCase, merged_confusion
from segscore.table.scores import SPARE, Gaps, ScoreTable

_PRESENCE = 4  # the last plane that count_labels fills
_MANY_ROWS = 2000


class Piece(NamedTuple):
    """Part of one model's run, and what the guards of the whole run need to know about each case in it."""

    table: ScoreTable
    traits: Sequence[Traits]


class Counted(NamedTuple):
    """Pairs with one LabelSet. Pair `n` has the overlaps from `offsets[n]` up to `offsets[n + 1]`."""

    pairs: Sequence[Pair]
    label_set: LabelSet
    overlaps: Overlaps
    offsets: Ints
    traits: Sequence[Traits]


class _Measured(NamedTuple):
    """The parts of a ScoreTable that only some metrics give."""

    fractions: dict[str, Floats]
    objects: PerCase | None
    lesion_changes: Ints | None


def score_pairs(
    pairs: Sequence[Pair], plan: Plan, workers: Workers, surfaces: SurfaceCache | None = None
) -> list[Piece]:
    for pair in pairs:
        if plan.checks_spacing:
            check_lengths(pair)
        if plan.needs_runs and pair.reference.origin.is_flat:
            raise InputError(f"{pair.reference.source}: it has one axis, so only metrics that are made of counts apply")
        if plan.of_2d and len(pair.frame.shape) == 3 and not plan.settings.takes_all:
            raise InputError(f"{pair.reference.source}: it is a volume, and {plan.of_2d[0]} is for 2D masks; use nsd")
        if plan.needs_runs:
            runs_of(pair.reference, pair.prediction, workers)  # they then count faster than voxels
    return [Piece(_score(one, plan, workers, surfaces), one.traits) for one in count_pairs(pairs, plan, workers)]


def count_pairs(pairs: Sequence[Pair], plan: Plan, workers: Workers) -> list[Counted]:
    """Count the pairs, pass their values by the guards, and settle their labels."""
    reading = plan.reading
    references, predictions = [pair.reference for pair in pairs], [pair.prediction for pair in pairs]
    overlaps, offsets = count_masks(references, predictions, workers)
    if reading.ignored or any(mask.origin.has_no_data for mask in references):
        is_kept = plan.ignored(overlaps.reference) == 0
        overlaps, offsets = overlaps.where(is_kept), offsets_of(is_kept)[offsets]

    traits: list[Traits] = []
    places: dict[Meaning, list[int]] = {}
    values: dict[Meaning, set[int]] = {}
    sides = zip(pairs, _distinct(overlaps.reference, offsets), _distinct(overlaps.prediction, offsets), strict=True)
    for pair, in_reference, in_prediction in sides:
        white_is_one = reads_255_as_1(in_reference, in_prediction, reading.labels, reading.ignored)
        meaning = pair.meaning._replace(white_is_one=True) if white_is_one else pair.meaning
        places.setdefault(meaning, []).append(len(traits))
        values.setdefault(meaning, set()).update(in_reference, in_prediction)
        seen = Seen(pair, in_reference, in_prediction, white_is_one)
        check_pair(seen, reading)
        traits.append(traits_of(seen, reading))

    groups = []
    for meaning, own in places.items():
        as_one = reading.instances == "ids"
        label_set = make_label_set(values[meaning], meaning, reading.labels, reading.ignored, as_one=as_one)
        if len(own) == len(pairs):
            return [Counted(pairs, label_set, overlaps, offsets, traits)]
        own_offsets, rows = PerCase(offsets, np.arange(offsets[-1])).of_cases(np.array(own))
        own_pairs, own_traits = [pairs[place] for place in own], [traits[place] for place in own]
        groups.append(Counted(own_pairs, label_set, overlaps.where(rows), own_offsets, own_traits))
    return groups


def _distinct(values: Ints, offsets: Ints) -> list[set[int]]:
    """The values of each pair."""
    if offsets.size == 2:
        return [set((np.unique(values) if values.size > _MANY_ROWS else values).tolist())]
    flat, bounds = values.tolist(), offsets.tolist()
    return [set(flat[start:stop]) for start, stop in itertools.pairwise(bounds)]


def _score(counted: Counted, plan: Plan, workers: Workers, surfaces: SurfaceCache | None) -> ScoreTable:
    pairs, label_set, overlaps, offsets, _ = counted
    limits.check_table(len(pairs), len(label_set.labels))
    reference, prediction = label_set.class_of(overlaps.reference), label_set.class_of(overlaps.prediction)
    tallies = np.zeros((5, len(pairs), len(label_set.labels) + 1), np.int64)
    for sheet in label_set.sheets:
        count_labels(offsets, reference, prediction, overlaps.voxels, sheet.class_codes, sheet.columns, tallies)
    facts = _facts(pairs, tallies[3, :, SPARE].tolist())

    values = np.empty((len(plan.metrics), *tallies.shape[1:]))
    exact = tallies.astype(np.float64)  # up to 2**53, which is far above the limit on voxels
    counts = Counts(exact[0], exact[1], exact[2], exact[3], facts["voxel_size"][:, None])
    measured = _Measured({}, None, None)
    with np.errstate(divide="ignore", invalid="ignore"):
        for plane, metric in plan.of_counts:
            values[plane] = metric.formula(counts)
        if plan.needs_runs:
            measured = _measure(counted, tallies[_PRESENCE], plan, workers, surfaces, values)
    plan.apply_empty_rules(values, tallies[_PRESENCE], [pair.frame.diagonal for pair in pairs])

    records = np.empty(reference.size, CONFUSION)
    records["reference"], records["prediction"], records["voxels"] = reference, prediction, overlaps.voxels
    confusion = PerCase(offsets, records)
    if len(label_set.classes) < label_set.class_of.keys.size:
        confusion = merged_confusion(confusion)
    skipped = []
    for row, pair in enumerate(pairs):
        if pair.skipped:  # these must not get the score of a label that is rightly absent
            skipped += [f"{pair.name}/{name}" for name in pair.skipped]
            names = set(map(name_key, pair.skipped))
            values[:, row, [name_key(str(label.key)) in names for label in label_set.labels] + [False]] = np.nan
    return ScoreTable(
        plan.recorded,
        tuple([pair.name for pair in pairs]),
        label_set.labels,
        values,
        tallies[_PRESENCE].astype(np.uint8),
        facts,
        tallies[:3].copy(),
        measured.fractions,
        label_set.classes,
        confusion,
        measured.objects,
        measured.lesion_changes,
        gaps=Gaps(skipped=tuple(skipped)),
        notes=tuple([note for pair in pairs for note in pair.notes]),
    )


def _facts(pairs: Sequence[Pair], voxels: list[int]) -> Array:
    rows = []
    for pair, count in zip(pairs, voxels, strict=True):
        frame = pair.frame
        rows.append((count, frame.voxel_size, len(frame.shape), frame.in_mm, *pair.checksums))
    return np.array(rows, FACTS)


def _measure(
    counted: Counted,
    presence: Ints,
    plan: Plan,
    workers: Workers,
    surfaces: SurfaceCache | None,
    values: Floats,
) -> _Measured:
    """Fill in the values of the metrics that need more than counts, pair by pair."""
    labels, objects = counted.label_set.labels, []
    fractions: dict[str, Floats] = {}
    lesion_changes = np.zeros((2, *presence.shape), np.int64) if plan.scoring.has_lesions else None
    for row, pair in enumerate(counted.pairs):
        runs, own_objects = visible_runs(pair, plan.ignored, workers), []
        for sheet in counted.label_set.sheets:
            evidence = Evidence(
                pair, runs, labels, sheet, presence[row, sheet.columns], plan.scoring, workers, surfaces
            )
            for plane, metric in plan.of_others:
                found = metric.formula(evidence.get(metric.needs))
                if isinstance(found, Fraction):
                    parts = np.reshape(found, (2, -1, sheet.columns.size))
                    if metric.name not in fractions:
                        fractions[metric.name] = np.zeros((*parts.shape[:2], *presence.shape))
                    fractions[metric.name][:, :, row, sheet.columns] = parts
                    found = value_of(Fraction(parts[0], parts[1]))
                    found[~evidence.get(Objects).held(sheet.columns.size)] = np.nan
                values[plane, row, sheet.columns] = found
            if lesion_changes is not None:
                lesion_changes[:, row, sheet.columns] = evidence.get(ScoredLesions).changes
            if plan.scoring.instances:
                own_objects.append(_object_records(evidence.get(Objects), sheet.columns, pair.frame))
        if own_objects:
            records = np.concatenate(own_objects)
            objects.append(records[np.argsort(records["is_predicted"], kind="stable")])
    if not objects:
        return _Measured(fractions, None, lesion_changes)
    per_case = PerCase(offsets_of([records.size for records in objects]), np.concatenate(objects))
    return _Measured(fractions, per_case, lesion_changes)


def _object_records(objects: Objects, columns: Ints, frame: Frame) -> Array:
    sides = []
    for is_predicted, rows in enumerate(objects.sides):
        records = np.zeros(rows.ids.size, OBJECTS)
        records["label"], records["is_predicted"], records["id"] = columns[rows.labels], is_predicted, rows.ids
        records["voxels"], records["is_matched"] = rows.voxels, rows.matched
        records["partner"], records["iou"] = rows.partners, rows.iou
        for stored, axis in enumerate(frame.axes):
            records["ijk"[axis]] = rows.centres[:, stored]
        sides.append(records)
    return np.concatenate(sides)
