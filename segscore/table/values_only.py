"""Results that were saved without the key `table`, as segscore 0.1 wrote them.

They hold each case's values, and totals per label. Which values were penalties, and which nulls stood
for infinity, is worked out from the number of penalties in each case and label.
"""

import re
from typing import Any

import numpy as np

from segscore import limits
from segscore.arrays import Bools, Bytes, Floats
from segscore.catalogue.intermediates import Counts
from segscore.catalogue.metrics import AnyMetric, find_metric
from segscore.options.labels import Key
from segscore.table.parts import FACTS, Label
from segscore.table.scores import ABSENT, IN_BOTH, MISSED, SPARE, SPURIOUS, Gaps, ScoreTable, Totals
from segscore.table.stored import Record, gaps_of, metadata_of

_PRESENCE_KEYS = {MISSED: "missed", SPURIOUS: "spurious", ABSENT: "absent"}


def open_values(record: Record) -> ScoreTable:
    settings, summaries = record["settings"], record["summary"]["labels"]
    metrics = list(map(find_metric, settings["metrics"]))
    cases, labels = tuple(record["cases"]), [_label(name, settings["labels"]) for name in summaries]
    limits.check_table(len(cases), len(labels))
    column_of = {name: column for column, name in enumerate(summaries)}

    values = np.empty((len(metrics), len(cases), len(labels) + 1))
    values[:] = np.reshape([_if_absent(metric, settings) for metric in metrics], (-1, 1, 1))
    presence = np.full(values.shape[1:], ABSENT, np.uint8)
    for row, case in enumerate(record["cases"].values()):
        for name, scores in case["labels"].items():
            values[:, row, column_of[name]] = [scores[metric.name] for metric in metrics]
            presence[row, column_of[name]] = IN_BOTH
    for plane, metric in zip(values, metrics, strict=True):
        if metric.kind == "ratio":
            presence[np.isnan(plane)] = ABSENT
    _restore_penalties(record, metrics, values, presence)

    keys = [label.key for label in labels]
    saved_notes = record["run_notes"] if "run_notes" in record else record["notes"]
    notes = [note for note in saved_notes if not note.startswith("Left out for lack")]
    return ScoreTable(
        settings,
        cases,
        tuple(labels),
        values,
        presence,
        _facts(record),
        metadata=metadata_of(record, cases),
        gaps=_gaps(record),
        notes=tuple(notes),
        totals=_totals(summaries, keys, metrics),
        version=str(record["version"]),
    )


def _label(name: str, choice: Any) -> Label:
    key: Key = int(name) if re.fullmatch(r"0|-?[1-9]\d*", name) else name
    members = choice.get(name, []) if isinstance(choice, dict) else [key]
    return Label(key, tuple(member for member in members if isinstance(member, int)), len(members) > 1)


def _if_absent(metric: AnyMetric, settings: Record) -> float:
    """What a label in neither mask got, as far as that is known without the image's size."""
    if metric.always_defined and metric.needs is Counts:
        return float(np.asarray(metric.formula(Counts(*np.array([0, 0, 0, np.nan])))))
    if metric.always_defined:
        return 0.0
    if settings["absent"] == "best":
        return metric.best
    return metric.worst if settings["absent"] == "worst" and metric.kind == "ratio" else np.nan


def _restore_penalties(record: Record, metrics: list[AnyMetric], values: Floats, presence: Bytes) -> None:
    planes = [plane for plane, metric in enumerate(metrics) if metric.is_penalised]
    if not planes:
        return
    chosen = record["settings"]["empty_distance"]
    left = np.array([one[metrics[planes[0]].name]["penalties"] for one in record["summary"]["labels"].values()])
    for row, case in enumerate(record["cases"].values()):
        distances = values[planes[0], row, :SPARE]
        may_be: Bools = (presence[row, :SPARE] != ABSENT) & (left > 0)
        if chosen != "diagonal":  # which is longer than any real distance
            may_be &= np.isnan(distances) if chosen == "inf" else distances == chosen
        likeliest = np.lexsort((-left, -distances, ~may_be))[: case.get("penalties", 0)]
        presence[row, likeliest] = MISSED
        left[likeliest] -= 1
    if chosen == "inf":
        for plane in planes:
            values[plane][presence == MISSED] = np.inf
    if len(planes) == len(metrics):
        presence[np.isnan(values).all(axis=0)] = ABSENT


def _facts(record: Record) -> Any:
    """Only the units are known. Where the file says that they differ between cases, so do these."""
    units = set(record["units"].values())
    facts = np.zeros(len(record["cases"]), FACTS)
    facts["in_mm"] = "px" not in units
    facts["axes"] = 2 if "mm²" in units else 3
    if None in units:
        facts["axes"][::2] = 2
        if "mm" not in units:
            facts["in_mm"][::2] = False
    return facts


def _gaps(record: Record) -> Gaps:
    gaps = gaps_of(record)
    if record["complete"] or any(gaps):
        return gaps
    return gaps._replace(unfinished=("cases that the file does not name",))


def _totals(summaries: Record, keys: list[Key], metrics: list[AnyMetric]) -> Totals:
    pooled, presence = {}, {}
    for metric in metrics:
        column = np.array([summary[metric.name]["pooled"] for summary in summaries.values()], np.float64)
        pooled[metric.name] = dict(zip(keys, column.tolist(), strict=True))
    for kind, name in _PRESENCE_KEYS.items():
        presence[kind] = {key: int(summary[name]) for key, summary in zip(keys, summaries.values(), strict=True)}
    return Totals(pooled, presence)
