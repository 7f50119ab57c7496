"""Data are in mm. Tables and figures show µm or ml where those read better."""

from dataclasses import replace

import numpy as np

from segscore.results.agreement import volumes
from segscore.results.contest import Contest
from segscore.results.summary import Summary
from segscore.table.scores import ScoreTable

_FINEST_IN_MM = 0.02  # the edge of a voxel
_PER_MM = {"µm": 1e3, "µm²": 1e6, "µm³": 1e9, "ml": 1e-3}


def readable(summary: Summary) -> Summary:
    units = _better_units(summary.table)
    return Summary(_converted(summary.table, *units), summary.summarising) if units else summary


def readable_contest(contest: Contest) -> Contest:
    units = _better_units(contest.first.table)
    if units is None:
        return contest
    return contest.of_tables({model: _converted(summary.table, *units) for model, summary in contest.own.items()})


def in_readable_sizes(table: ScoreTable, like: ScoreTable) -> ScoreTable:
    """For figures of sizes, which need no metric that is one."""
    units = _better_units(like, shows_sizes=True)
    return _converted(table, *units) if units else table


def _better_units(table: ScoreTable, *, shows_sizes: bool = False) -> tuple[str, str] | None:
    """For lengths and for sizes. Only the references decide, so that every model gets the same."""
    if table.shown_units or table.counts is None or table.size_unit not in ("mm²", "mm³"):
        return None
    if (table.facts["voxel_size"] ** (1 / table.facts["axes"])).max() < _FINEST_IN_MM:
        return "µm", table.size_unit.replace("mm", "µm")
    if table.size_unit == "mm³" and (shows_sizes or any(metric.kind == "size" for metric in table.metrics)):
        sizes = volumes(table)[0]
        if sizes.any() and np.median(sizes[sizes > 0]) >= 1000:
            return "mm", "ml"
    return None


def _converted(table: ScoreTable, length_unit: str, size_unit: str) -> ScoreTable:
    factors = {"distance": _PER_MM.get(length_unit, 1.0), "size": _PER_MM[size_unit]}
    by_metric = np.array([factors.get(metric.kind, 1.0) for metric in table.metrics])
    facts = table.facts.copy()
    facts["voxel_size"] *= factors["size"]
    repeats = tuple(_converted(repeat, length_unit, size_unit) for repeat in table.repeats)
    values = table.values * by_metric[:, None, None]
    return replace(table, values=values, facts=facts, repeats=repeats, shown_units=(length_unit, size_unit))
