"""Results as JSON."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from segscore.options.settings import recorded_summarising
from segscore.render.rows import value_columns
from segscore.results.bootstrap import RESAMPLES, SEED
from segscore.results.contest import Contest
from segscore.results.notes import notes
from segscore.results.summary import Summary
from segscore.table.scores import ABSENT, MISSED, SPURIOUS
from segscore.table.stored import FORMAT, Record, table_record

_PRESENCE = {"missed": MISSED, "spurious": SPURIOUS, "absent": ABSENT}
_BLOCK_CASES = 32  # whose values are Python objects at a time


def json_pieces(value: Any) -> Iterator[str]:
    """Write a dict a key per line, and so an iterator of keys and values, which is never held whole.

    NaN and infinity become null.
    """
    separator = "{\n"
    for key, item in value.items() if isinstance(value, dict) else value:
        yield f"{separator}{_encoded(key)}: "
        if isinstance(item, Iterator):
            yield from json_pieces(item)
        else:
            yield _encoded(item)
        separator = ",\n"
    yield "{}" if separator == "{\n" else "\n}"


def _encoded(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def settings_record(summary: Summary, *, in_contest: bool = False) -> Record:
    patients = dict(zip(summary.table.cases, summary.patients or (), strict=False))
    record = {
        **summary.table.settings,
        **recorded_summarising(summary.summarising, patients),
        "resamples": RESAMPLES,
        "seed": SEED,
    }
    record.pop("baseline", None)
    record.pop("rank", None)
    if in_contest:
        record |= {"baseline": summary.summarising.baseline, "rank": summary.summarising.rank}
    return record


def _preamble(summary: Summary) -> Record:
    table = summary.table
    return {
        "format": FORMAT,
        "version": table.version,
        "settings": settings_record(summary),
        "units": {metric.name: table.unit(metric) for metric in table.metrics},
        "complete": table.is_complete,
        "failures": dict(table.gaps.failures),
        "skipped": table.gaps.skipped,
        "unfinished": table.gaps.unfinished,
    }


def score_record(summary: Summary) -> Record:
    table = summary.table
    record = _preamble(summary) | {
        "notes": notes(table),
        "run_notes": table.notes,
        "summary": summary_record(summary),
        "cases": _cases(summary),
    }
    if summary.subgroups:
        record["subgroups"] = subgroups_record(summary)
    if table.repeats:
        repeats = (iter(score_record(Summary(repeat, summary.summarising)).items()) for repeat in table.repeats)
        record["repeats"] = zip(map(str, itertools.count(1)), repeats, strict=False)
    elif table.counts is not None:
        record["table"] = iter(table_record(table).items())
    return record


def summary_record(summary: Summary) -> Record:
    labels: dict[str, Record] = {str(key): {} for key in summary.table.keys}
    overall = {}
    for metric in summary.table.metrics:
        statistics = summary.statistics(metric)
        overall[metric.name] = statistics.overall
        rows = zip(*(column.tolist() for column in statistics.labels.values()), strict=True)
        for entry, row in zip(labels.values(), rows, strict=True):
            entry[metric.name] = dict(zip(statistics.labels, row, strict=True))
    for name, kind in _PRESENCE.items():
        for entry, count in zip(labels.values(), summary.presence_counts(kind).tolist(), strict=True):
            entry[name] = count
    return {"labels": labels, "overall": overall}


def subgroups_record(summary: Summary) -> Record:
    found: Record = {}
    for column, subgroups in summary.subgroups.items():
        found[column] = {}
        for value, subgroup in subgroups.items():
            found[column][value] = summary_record(subgroup) | {"cases": len(subgroup.table.cases)}
    return found


def _cases(summary: Summary) -> Iterator[tuple[str, Record]]:
    table = summary.table
    marked = [metric for metric in table.metrics if metric.is_penalised]
    means = {metric.name: summary.image_means(metric).tolist() for metric in table.metrics}
    without = {metric.name: summary.image_means(metric, penalties=False).tolist() for metric in marked}
    penalties = table.penalised((marked or table.metrics)[0]).sum(axis=1).tolist()
    for row, (case, labels) in enumerate(zip(table.cases, _labels_of_cases(summary), strict=True)):
        record: Record = {"labels": labels, "mean": {name: column[row] for name, column in means.items()}}
        if penalties[row]:
            record["penalties"] = penalties[row]
            record["mean_without_penalties"] = {name: column[row] for name, column in without.items()}
        if table.metadata:
            record["metadata"] = {name: column[row] for name, column in table.metadata.items()}
        yield case, record


def _labels_of_cases(summary: Summary) -> Iterator[orjson.Fragment]:
    """Each case's values by label and metric. Filling a pattern with the numbers' text spares a dict per label."""
    table = summary.table
    by_metric = b",".join(orjson.dumps(name) + b":%b" for name in table.settings["metrics"])
    names = [orjson.dumps(str(key)).replace(b"%", b"%%") for key in table.keys]
    patterns, width = np.array([b"%b:{%b}" % (name, by_metric) for name in names], object), len(table.metrics)
    for start in range(0, len(table.cases), _BLOCK_CASES):
        listed = table.listed[start : start + _BLOCK_CASES]
        rows, columns = np.nonzero(listed)
        numbers = [b""] * (rows.size * width)
        if rows.size:
            for place, column in enumerate(value_columns(table, rows + start, columns)):
                numbers[place::width] = orjson.dumps(column, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
        used = 0
        for is_listed in listed:
            own = patterns[is_listed].tolist()
            filled = b",".join(own) % tuple(numbers[used : used + len(own) * width])
            used += len(own) * width
            yield orjson.Fragment(b"{%b}" % filled)


def comparison_record(contest: Contest) -> Record:
    gaps = [summary.table.gaps for summary in contest.own.values()]
    return _preamble(contest.first) | {
        "complete": not any(map(any, gaps)),
        "failures": {case: cause for one in reversed(gaps) for case, cause in one.failures.items()},
        "skipped": list(dict.fromkeys(case for one in gaps for case in one.skipped)),
        "unfinished": list(dict.fromkeys(case for one in gaps for case in one.unfinished)),
        "settings": settings_record(contest.first, in_contest=True),
        "ranking": contest.ranking,
        "overall_ranking": contest.overall_ranking,
        "pairs": contest.pairs,
        "models": ((name, iter(score_record(summary).items())) for name, summary in contest.own.items()),
    }
