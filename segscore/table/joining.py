"""Several tables as one: batches of a run, parts such as folds, and repeats such as seeds."""

import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from segscore import limits
from segscore.arrays import Array, joined_records
from segscore.errors import InputError
from segscore.options.labels import Key
from segscore.table.parts import Label, PerCase, VoxelClass, merged_confusion, sort_key
from segscore.table.scores import MISSED, SPARE, Gaps, ScoreTable
from segscore.wording import listing, natural_order, option

# These say which files were taken, or what is concluded from the numbers. All others must agree.
_MAY_DIFFER = {
    "reference_map",
    "prediction_map",
    "reference_glob",
    "prediction_glob",
    "layout",
    "channel_axis",
    "missing",
    "average",
    "by",
    "baseline",
    "rank",
    "group",
    "resamples",
    "seed",
}


def all_labels(tables: Sequence[ScoreTable]) -> list[Label]:
    """The labels of any of the tables: in the order asked for, or else by value."""
    found: dict[Key, Label] = {}
    for label in dict.fromkeys(itertools.chain.from_iterable(table.labels for table in tables)):
        known = found.setdefault(label.key, label)
        if known.values != label.values:
            found[label.key] = known._replace(values=tuple(sorted({*known.values, *label.values})))
    if isinstance(tables[0].settings["labels"], Mapping):
        return list(found.values())
    return sorted(found.values(), key=lambda label: sort_key(label.key, label.values))


def concatenate(tables: Sequence[ScoreTable]) -> ScoreTable:
    """The cases of each table in turn. What one of them lacks, such as counts, the result lacks."""
    if len(tables) == 1:
        return tables[0]
    labels = all_labels(tables)
    cases = tuple(itertools.chain.from_iterable(table.cases for table in tables))
    limits.check_table(len(cases), len(labels))
    tables = [table.with_labels(labels) for table in tables]
    objects = [table.objects for table in tables if table.objects]
    fractions = {}
    for name in tables[0].fractions:
        if all(name in table.fractions for table in tables):
            fractions[name] = np.concatenate([table.fractions[name] for table in tables], axis=2)
    classes, confusion = _joined_confusion(tables)
    return replace(
        tables[0],
        cases=cases,
        values=np.concatenate([table.values for table in tables], axis=1),
        presence=np.concatenate([table.presence for table in tables]),
        facts=joined_records([table.facts for table in tables]),
        counts=_joined_planes([table.counts for table in tables]),
        lesion_changes=_joined_planes([table.lesion_changes for table in tables]),
        fractions=fractions,
        classes=classes,
        confusion=confusion,
        objects=PerCase.joined(objects) if len(objects) == len(tables) else None,
        metadata=_joined_metadata(tables),
        gaps=_joined_gaps(tables, cases),
        notes=_joined_notes(tables),
        totals=None,
    )


def _joined_planes(parts: Sequence[Array | None]) -> Array | None:
    held = [planes for planes in parts if planes is not None]
    return np.concatenate(held, axis=1) if len(held) == len(parts) else None


def _joined_confusion(tables: Sequence[ScoreTable]) -> tuple[tuple[VoxelClass, ...], PerCase | None]:
    known = dict.fromkeys(itertools.chain.from_iterable(table.classes for table in tables))
    classes = tuple(sorted(known, key=lambda one: sort_key(one.key, [one.value])))
    place_of = {one: place for place, one in enumerate(classes)}
    parts = []
    for table in tables:
        if table.confusion is None:
            return (), None
        records = table.confusion.records
        if table.classes != classes:
            places = np.array([place_of[one] for one in table.classes], np.int32)
            records = records.copy()
            records["reference"], records["prediction"] = places[records["reference"]], places[records["prediction"]]
        parts.append(PerCase(table.confusion.offsets, records))
    return classes, PerCase.joined(parts)


def _joined_metadata(tables: Sequence[ScoreTable]) -> dict[str, tuple[str, ...]]:
    metadata = {}
    for name in dict.fromkeys(name for table in tables for name in table.metadata):
        columns = [table.metadata.get(name, ("",) * len(table.cases)) for table in tables]
        metadata[name] = tuple(itertools.chain.from_iterable(columns))
    return metadata


def _joined_notes(tables: Sequence[ScoreTable]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(note for table in tables for note in table.notes))


def _joined_gaps(tables: Sequence[ScoreTable], scored: Sequence[str]) -> Gaps:
    """A case that one table lacks is no gap if another has it, as after a second try."""
    filled = set(scored)
    failures = {case: cause for table in tables for case, cause in table.gaps.failures.items()}
    skipped = {case for table in tables for case in table.gaps.skipped} - filled
    unfinished = {case for table in tables for case in table.gaps.unfinished} - filled - set(failures)
    return Gaps(
        {case: failures[case] for case in sorted(set(failures) - filled, key=natural_order)},
        tuple(sorted(skipped, key=natural_order)),
        tuple(sorted(unfinished, key=natural_order)),
    )


def join(tables: Mapping[str, ScoreTable]) -> ScoreTable:
    """Join one model's results, each under the name of its file: parts, repeats, or repeats of parts."""
    if len(tables) == 1:
        return next(iter(tables.values()))
    check_alike(tables)
    metrics = next(iter(tables.values())).settings["metrics"]
    singles: dict[str, ScoreTable] = {}
    for source, table in tables.items():
        for number, repeat in enumerate(table.repeats or [table]):
            singles[f"{source} ({number + 1})" if table.repeats else source] = repeat.with_metrics(metrics)
    parts = _repeats_by_part(singles)
    repeats = [_in_order(concatenate(same_turn)) for same_turn in zip(*parts, strict=True)]
    return repeats[0] if len(repeats) == 1 else mean_of_repeats(repeats)


def _in_order(table: ScoreTable) -> ScoreTable:
    return table.with_cases(sorted(range(len(table.cases)), key=lambda row: natural_order(table.cases[row])))


def _repeats_by_part(tables: Mapping[str, ScoreTable]) -> list[list[ScoreTable]]:
    scored = [case for table in tables.values() for case in table.cases]
    if len(set(scored)) == len(scored):
        return [[table] for table in tables.values()]
    sources_by_cases: dict[frozenset[str], list[str]] = {}
    for source, table in tables.items():
        sources_by_cases.setdefault(roster(table), []).append(source)
    for (cases, sources), (other_cases, others) in itertools.combinations(sources_by_cases.items(), 2):
        if cases & other_cases:
            raise InputError(
                f"{sources[0]} and {others[0]} are neither parts nor repeats: both hold "
                f"{listing(sorted(cases & other_cases), 3)}, but only one holds "
                f"{listing(sorted(cases ^ other_cases), 3)}"
            )
        if len(sources) != len(others):
            raise InputError(
                f"the parts have different numbers of repeats: the cases of {sources[0]} come {len(sources)} times, "
                f"and those of {others[0]} {len(others)} times"
            )
    return [[tables[source] for source in sources] for sources in sources_by_cases.values()]


def roster(table: ScoreTable) -> frozenset[str]:
    """The cases that a run was meant to score."""
    scored = set(table.cases)
    skipped = [case for case in table.gaps.skipped if case.rpartition("/")[0] not in scored]  # not structures
    return frozenset([*scored, *table.gaps.failures, *skipped, *table.gaps.unfinished])


def on_shared_cases(tables: Sequence[ScoreTable]) -> list[ScoreTable]:
    """Each table with only the cases that all of them have, in the first one's order."""
    shared = set(tables[0].cases).intersection(*(table.cases for table in tables))
    order = [case for case in tables[0].cases if case in shared]
    narrowed = []
    for table in tables:
        row_of = {case: row for row, case in enumerate(table.cases)}
        narrowed.append(table.with_cases([row_of[case] for case in order]))
    return narrowed


def mean_of_repeats(repeats: Sequence[ScoreTable]) -> ScoreTable:
    """Each case gets the mean over the repeats. Counts are summed, and a miss in any repeat is a miss."""
    labels = all_labels(repeats)
    repeats = [repeat.with_labels(labels) for repeat in on_shared_cases(repeats)]
    stacked = concatenate(repeats)
    cases = repeats[0].cases
    turns = len(repeats), len(cases), len(labels) + 1

    def by_turn(planes: Any) -> Any:
        """Split the axis of cases into one of repeats and one of cases."""
        return planes.reshape(*planes.shape[:-2], *turns)

    values = np.sort(by_turn(stacked.values), axis=1)  # so that the order of the files changes no digit
    with np.errstate(invalid="ignore"):
        means = np.nansum(values, axis=1) / np.count_nonzero(~np.isnan(values), axis=1)
    presence = np.bitwise_or.reduce(by_turn(stacked.presence))
    presence[(by_turn(stacked.presence) == MISSED).any(axis=0)] = MISSED
    facts = repeats[0].facts.copy()
    facts["voxels"] = stacked.facts["voxels"].reshape(turns[:2]).sum(axis=0)
    confusion = None
    if stacked.confusion:
        folded = merged_confusion(stacked.confusion, stacked.confusion.cases % max(len(cases), 1))
        confusion = PerCase(folded.offsets[: len(cases) + 1], folded.records)
    return replace(
        stacked,
        cases=cases,
        values=means,
        presence=presence,
        facts=facts,
        counts=None if stacked.counts is None else by_turn(stacked.counts).sum(axis=1, dtype=np.int64),
        fractions={name: by_turn(planes).sum(axis=2) for name, planes in stacked.fractions.items()},
        confusion=confusion,
        objects=None,
        lesion_changes=repeats[0].lesion_changes,  # they are the reference's
        metadata=repeats[0].metadata,
        repeats=tuple(repeats),
    )


def check_alike(tables: Mapping[str, ScoreTable]) -> None:
    """Refuse results that were scored with different settings, or against different references."""
    for (source, table), (other_source, other) in itertools.combinations(tables.items(), 2):
        for name in table.settings.keys() & other.settings.keys() - _MAY_DIFFER:
            own, others = table.settings[name], other.settings[name]
            if own != others and not (name == "metrics" and set(own) == set(others)):
                remedy = "; choose those that all have with `--metrics`" if name == "metrics" else ""
                raise InputError(
                    f"{source} and {other_source} differ in {option(name)}: "
                    f"{_brief(own)} against {_brief(others)}{remedy}"
                )
        differing = _other_references(table, other)
        if differing:
            raise InputError(
                f"{source} and {other_source} were scored against different references: "
                f"those of {listing(differing, 5)} differ"
            )


def _brief(setting: Any) -> str:
    text = json.dumps(setting, ensure_ascii=False)
    return text if len(text) < 200 else f"{text[:200]}…"


def _other_references(table: ScoreTable, other: ScoreTable) -> list[str]:
    """The shared cases whose references differ in a label's size, in voxel size or in outline."""
    if table.counts is None or other.counts is None or set(table.cases).isdisjoint(other.cases):
        return []
    # A box's background grows with what it is padded to.
    labels = [label for label in all_labels([table, other]) if 0 not in label.values]
    table, other = (one.with_labels(labels) for one in on_shared_cases([table, other]))
    differs = (_reference_voxels(table) != _reference_voxels(other)).any(axis=1)
    differs |= ~np.isclose(table.facts["voxel_size"], other.facts["voxel_size"], rtol=1e-3, atol=0)
    is_stored_alike = (table.facts["storage"] == other.facts["storage"]) & (table.facts["storage"] != 0)
    differs |= is_stored_alike & (table.facts["outline"] != other.facts["outline"])
    return [table.cases[row] for row in np.flatnonzero(differs)]


def _reference_voxels(table: ScoreTable) -> Any:
    assert table.counts is not None
    tp, _, fn = table.counts[:, :, :SPARE].astype(np.int64)
    return (tp + fn) // (len(table.repeats) or 1)
