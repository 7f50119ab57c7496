"""Choose labels and cases of saved results, as if only those had been scored."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from segscore.errors import NotFoundError, UsageError
from segscore.options.labels import FOREGROUND, Entry, Key, LabelChoice
from segscore.table.parts import Label
from segscore.table.scores import ABSENT, SPARE, Gaps, ScoreTable, Totals
from segscore.wording import listing


def select_labels(table: ScoreTable, choice: LabelChoice) -> ScoreTable:
    """The labels that `choice` names. An entry such as liver=1 also names a label that had only a value."""
    if not choice.listed:
        if choice.recorded() != table.settings["labels"]:
            raise UsageError(f"`--labels {choice.mode}` needs the masks; score them again with it")
        return table
    old_keys, labels = [], []
    for entry in choice.listed:
        label = _find(table, entry)
        old_keys.append(label.key)
        labels.append(label if entry.members == (entry.key,) else label._replace(key=entry.key))
    new_keys = {old: label.key for old, label in zip(old_keys, labels, strict=True)}
    recorded = {str(label.key): label.values or (label.key,) for label in labels}
    return _renamed(table.with_labels(labels, old_keys), new_keys, {key: list(held) for key, held in recorded.items()})


def _find(table: ScoreTable, entry: Entry) -> Label:
    if len(entry.members) > 1:
        for label in table.labels:
            if set(label.values) == set(entry.members) or label.key == entry.key:
                return label
        raise UsageError(f"`--labels`: the region {entry.key} was not scored; score the masks again with it")
    member = entry.members[0]
    for spelling in (entry.key, member):
        try:
            return table.labels[table.column(spelling)]
        except NotFoundError:
            continue
    was_looked_for = table.settings["labels"] in ("present", "all") and table.settings["instances"] != "ids"
    if was_looked_for and isinstance(member, int) and member != 0:
        return Label(member, (member,))  # no mask holds it
    raise UsageError(f"`--labels`: {entry.key} was not scored; the labels are {listing(table.keys)}")


def _renamed(table: ScoreTable, new_keys: dict[Key, Key], recorded: object) -> ScoreTable:
    classes = []
    for one in table.classes:
        holders = tuple(new_keys[key] for key in one.labels if key in new_keys)
        classes.append(one._replace(key=new_keys.get(one.key, one.key), labels=holders))
    totals = table.totals
    if totals:
        pooled = {name: _rekeyed(by_label, new_keys) for name, by_label in totals.pooled.items()}
        kinds = {kind: _rekeyed(by_label, new_keys) for kind, by_label in totals.presence.items()}
        totals = Totals(pooled, kinds)
    return replace(
        table,
        settings={**table.settings, "labels": recorded},
        classes=tuple(classes),
        totals=totals,
        repeats=tuple(_renamed(repeat, new_keys, recorded) for repeat in table.repeats),
    )


def _rekeyed(by_label: Mapping[Key, Any], new_keys: Mapping[Key, Key]) -> dict[Key, Any]:
    return {new_keys[key]: value for key, value in by_label.items() if key in new_keys}


def without_unheld_labels(table: ScoreTable) -> ScoreTable:
    """Labels that were asked for stay."""
    if isinstance(table.settings["labels"], Mapping) or table.keys == [FOREGROUND]:
        return table
    is_held = (table.presence[:, :SPARE] != ABSENT).any(axis=0)
    return table.with_labels([label for label, held in zip(table.labels, is_held, strict=True) if held])


def select_cases(table: ScoreTable, wanted: Collection[str]) -> ScoreTable:
    """The wanted cases, with the gaps among them, and without labels that only the others held."""
    chosen = without_unheld_labels(table.with_cases([row for row, case in enumerate(table.cases) if case in wanted]))
    gaps = Gaps(
        {case: cause for case, cause in table.gaps.failures.items() if case in wanted},
        tuple(case for case in table.gaps.skipped if case in wanted or case.rpartition("/")[0] in wanted),
        tuple(case for case in table.gaps.unfinished if case in wanted),
    )
    return chosen.with_gaps(gaps)


def with_metadata(table: ScoreTable, by_case: Mapping[str, Mapping[str, str]]) -> ScoreTable:
    """A table with further columns. A frame, named case#3, has those of its case."""
    if not by_case:
        return table
    rows = [by_case.get(case) or by_case.get(case.rpartition("#")[0], {}) for case in table.cases]
    metadata = dict(table.metadata)
    for name in dict.fromkeys(name for row in rows for name in row):
        metadata[name] = tuple(row.get(name, "") for row in rows)
    return replace(table, metadata=metadata, repeats=tuple(with_metadata(repeat, by_case) for repeat in table.repeats))
