"""Score a batch of pairs. One pair is a batch of one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segscore import limits
from segscore.arrays import Array, Floats, Ints, offsets_of
from segscore.catalogue.intermediates import Counts, Fraction
from segscore.catalogue.metrics import value_of
from segscore.errors import InputError
from segscore.kernels.counts import count_labels, runs_of
from segscore.metrics.evidence import Evidence, SurfaceCache, visible_runs
from segscore.metrics.lesions import ScoredLesions
from segscore.metrics.objects import Objects
from segscore.options.labels import name_key
from segscore.pairing.alike import AlikePairs
from segscore.pairing.pair import Frame, Pair, check_lengths
from segscore.pairing.traits import Traits
from segscore.parallel import Workers
from segscore.scoring.counting import Counted, count_pairs, unlike_pairs
from segscore.scoring.plan import Plan
from segscore.table.parts import CONFUSION, FACTS, OBJECTS, PerCase, merged_confusion
from segscore.table.scores import SPARE, Gaps, ScoreTable

_TP, _FP, _FN, _TN, _PRESENCE = range(5)  # the planes that count_labels fills


class Piece(NamedTuple):
    """Part of one model's run, and what the guards of the whole run need to know about each case in it."""

    table: ScoreTable
    traits: Sequence[Traits]


class _Measured(NamedTuple):
    """The parts of a ScoreTable that only some metrics give."""

    fractions: dict[str, Floats]
    objects: PerCase | None
    lesion_changes: Ints | None


def score_pairs(
    pairs: Sequence[Pair], plan: Plan, workers: Workers, surfaces: SurfaceCache | None = None
) -> list[Piece]:
    for pair in unlike_pairs(pairs):
        if plan.checks_spacing:
            check_lengths(pair)
        if plan.needs_runs and pair.reference.origin.is_flat:
            raise InputError(f"{pair.reference.source}: it has one axis, so only metrics that are made of counts apply")
        if plan.of_2d and len(pair.frame.shape) == 3 and not plan.settings.takes_all:
            raise InputError(f"{pair.reference.source}: it is a volume, and {plan.of_2d[0]} is for 2D masks; use nsd")
        if plan.needs_runs:
            runs_of(pair.reference, pair.prediction, workers)  # they then count faster than voxels
    return [Piece(_score(one, plan, workers, surfaces), one.traits) for one in count_pairs(pairs, plan, workers)]


def _score(counted: Counted, plan: Plan, workers: Workers, surfaces: SurfaceCache | None) -> ScoreTable:
    pairs, label_set, unlike = counted.pairs, counted.label_set, unlike_pairs(counted.pairs)
    limits.check_table(len(pairs), len(label_set.labels))
    tallies, confusion = _tally(counted)
    facts, presence = _facts(unlike, tallies[_TN, :, SPARE]), tallies[_PRESENCE]

    values = np.empty((len(plan.metrics), *presence.shape))
    exact = tallies.astype(np.float64)  # up to 2**53, which is far above the limit on voxels
    counts = Counts(exact[_TP], exact[_FP], exact[_FN], exact[_TN], facts["voxel_size"][:, None])
    measured = _Measured({}, None, None)
    with np.errstate(divide="ignore", invalid="ignore"):
        for plane, metric in plan.of_counts:
            values[plane] = metric.formula(counts)
        if plan.needs_runs:
            measured = _measure(counted, presence, plan, workers, surfaces, values)
    plan.apply_empty_rules(values, presence, [pair.frame.diagonal for pair in unlike])

    skipped: list[str] = []
    notes: list[str] = []
    for row, pair in enumerate(unlike):
        notes += pair.notes
        if pair.skipped:  # these must not get the score of a label that is rightly absent
            skipped += [f"{pair.name}/{name}" for name in pair.skipped]
            names = set(map(name_key, pair.skipped))
            values[:, row, [name_key(str(label.key)) in names for label in label_set.labels] + [False]] = np.nan
    return ScoreTable(
        settings=plan.recorded,
        cases=tuple(pairs.names if isinstance(pairs, AlikePairs) else [pair.name for pair in pairs]),
        labels=label_set.labels,
        values=values,
        presence=presence.astype(np.uint8),
        facts=facts,
        counts=tallies[:_TN].copy(),
        fractions=measured.fractions,
        classes=label_set.classes,
        confusion=confusion,
        objects=measured.objects,
        lesion_changes=measured.lesion_changes,
        gaps=Gaps(skipped=tuple(skipped)),
        notes=tuple(notes),
    )


def _tally(counted: Counted) -> tuple[Ints, PerCase]:
    """The planes of `count_labels`, and the voxels of each pair of classes."""
    pairs, label_set, overlaps, offsets, _ = counted
    reference, prediction = label_set.class_of(overlaps.reference), label_set.class_of(overlaps.prediction)
    tallies = np.zeros((_PRESENCE + 1, len(pairs), len(label_set.labels) + 1), np.int64)
    for sheet in label_set.sheets:
        count_labels(offsets, reference, prediction, overlaps.voxels, sheet.class_codes, sheet.columns, tallies)
    records = np.empty(reference.size, CONFUSION)
    records["reference"], records["prediction"], records["voxels"] = reference, prediction, overlaps.voxels
    confusion = PerCase(offsets, records)
    if len(label_set.classes) < label_set.class_of.keys.size:
        confusion = merged_confusion(confusion)
    return tallies, confusion


def _facts(unlike: Sequence[Pair], voxels: Ints) -> Array:
    facts = np.empty(voxels.size, FACTS)
    facts[:] = [(0, pair.frame.voxel_size, len(pair.frame.shape), pair.frame.in_mm, *pair.checksums) for pair in unlike]
    facts["voxels"] = voxels
    return facts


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
        overlaps = counted.overlaps_of(row)
        for sheet in counted.label_set.sheets:
            own_presence = presence[row, sheet.columns]
            evidence = Evidence(pair, runs, overlaps, labels, sheet, own_presence, plan.scoring, workers, surfaces)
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
