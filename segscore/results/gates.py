"""The limits that scripts set on averages."""

import math

import numpy as np

from segscore.errors import NotFoundError
from segscore.options.parsers import Gate
from segscore.results.contest import Contest
from segscore.results.statistics import TIE, difference
from segscore.results.summary import Summary


def missed_limits(summary: Summary) -> list[str]:
    """A sentence for each limit that is not kept. An undefined average keeps none."""
    missed, summarising = [], summary.summarising
    for gates, sign, side in ((summarising.fail_under, 1, "under"), (summarising.fail_over, -1, "over")):
        for gate in gates:
            subject, value = _subject(summary, gate), _value(summary, gate)
            if math.isnan(value):
                missed.append(f"{subject} is undefined, so it does not meet the limit of {gate.limit:g}")
            elif sign * (gate.limit - value) > TIE:
                missed.append(f"{subject} is {value:.6g}, {side} the limit of {gate.limit:g}")
    return missed


def _subject(summary: Summary, gate: Gate) -> str:
    average = f"the {summary.leading(summary.table.metric(gate.metric))} {gate.metric}"
    return average if gate.label is None else f"{average} of {gate.label}"


def _value(summary: Summary, gate: Gate) -> float:
    metric = summary.table.metric(gate.metric)
    if gate.label is None:
        return summary.overall(metric)
    try:
        return float(summary.per_label(metric)[summary.table.column(gate.label)])
    except NotFoundError:
        return math.nan


def worse_than_baseline(contest: Contest) -> list[str]:
    """A sentence for each `fail_worse` limit that a model does not keep."""
    missed, baseline = [], contest.summarising.baseline or ""
    for gate in contest.summarising.fail_worse:
        for model, summary in contest.shared.items():
            values = _value(contest.shared[baseline], gate), _value(summary, gate)
            deficit = float(difference(*np.array(values)[:, None])[0]) * summary.table.metric(gate.metric).better
            if model != baseline and math.isnan(deficit):
                missed.append(f"{model}: {_subject(summary, gate)} cannot be compared with that of {baseline}")
            elif deficit > gate.limit + TIE:
                missed.append(
                    f"{model}: {_subject(summary, gate)} is {deficit:.6g} worse than that of {baseline}, "
                    f"over the limit of {gate.limit:g}"
                )
    return missed
