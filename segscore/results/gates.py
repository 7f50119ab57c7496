"""The limits that scripts set on averages."""

import math

from segscore.errors import NotFoundError
from segscore.options.parsers import Gate
from segscore.results.statistics import TIE
from segscore.results.summary import Summary


def missed_limits(summary: Summary) -> list[str]:
    """A sentence for each limit that is not kept. An undefined average keeps none."""
    missed = []
    for gates, sign, side in (
        (summary.summarising.fail_under, 1, "under"),
        (summary.summarising.fail_over, -1, "over"),
    ):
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
