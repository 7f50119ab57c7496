"""The three ways to rank models on one metric, and the ranking over all metrics."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from segscore.arrays import Floats
from segscore.catalogue.metrics import AnyMetric
from segscore.results.averages import Average
from segscore.results.pairs import compare_pair
from segscore.results.statistics import SIGNIFICANCE, ranks, ratio
from segscore.results.summary import Summary
from segscore.table.joining import all_labels
from segscore.table.scores import ABSENT, SPARE

Record = dict[str, Any]


class _Merit(NamedTuple):
    """What models are ranked by. Higher is better."""

    scores: Floats
    resampled: Floats | None  # a row per model
    reported: Mapping[str, Floats] = {}  # further keys of each model's entry


def rank_models(summaries: dict[str, Summary], metric: AnyMetric, method: str) -> list[Record]:
    """Best first."""
    merit = {"mean": _by_average, "cases": _by_cases, "wins": _by_wins}[method](summaries, metric)
    places = ranks(merit.scores).tolist()
    shares = np.full((len(places), len(places)), np.nan)  # a row per model, a column per rank
    if merit.resampled is not None:
        drawn = ranks(merit.resampled[:, ~np.isnan(merit.resampled).all(axis=0)])
        shares = (drawn[:, None] == np.arange(1, len(places) + 1)[:, None]).mean(axis=2)
    entries = []
    for row, (model, summary) in enumerate(summaries.items()):
        entry = {"model": model, "rank": places[row], **summary.statistics(metric).overall}
        entry |= {key: column[row].item() for key, column in merit.reported.items()}
        entries.append(entry | {"stability": shares[row, places[row] - 1].item(), "rank_shares": shares[row].tolist()})
    return sorted(entries, key=lambda entry: entry["rank"])


def _by_average(summaries: dict[str, Summary], metric: AnyMetric) -> _Merit:
    bootstrap = next(iter(summaries.values())).bootstrap
    resampled = bootstrap.together([summary.overall_average(metric) for summary in summaries.values()])
    scores = np.array([summary.overall(metric) for summary in summaries.values()])
    return _Merit(scores * metric.better, None if resampled is None else resampled * metric.better)


def _by_cases(summaries: dict[str, Summary], metric: AnyMetric) -> _Merit:
    """Rank within each case and label, then average. Omitting a label that the reference lacks ranks best."""
    labels = all_labels([summary.table for summary in summaries.values()])
    tables = [summary.table.with_labels(labels) for summary in summaries.values()]
    values = np.array([table.values_of(metric) for table in tables])
    is_absent = np.array([table.presence[:, :SPARE] == ABSENT for table in tables])
    is_counted = (~np.isnan(values) & np.array([table.listed for table in tables])).any(axis=0)
    if not metric.always_defined:
        values[is_absent & ~is_absent.all(axis=0)] = metric.best
    cells = is_counted.sum(axis=1, keepdims=True)
    averages = []
    for own_ranks in ranks(values * metric.better):
        summed = np.where(is_counted, own_ranks, 0).sum(axis=1, keepdims=True)
        averages.append(Average([summed, cells], lambda sums: ratio(sums[0], sums[1]), cells > 0))
    mean_ranks = np.array([average.per_label()[0] for average in averages])
    resampled = next(iter(summaries.values())).bootstrap.together(averages)
    return _Merit(-mean_ranks, None if resampled is None else -resampled, {"mean_rank": mean_ranks})


def _by_wins(summaries: dict[str, Summary], metric: AnyMetric) -> _Merit:
    """The test's distribution is symmetric, so the one-sided p is half of the two-sided one."""
    beaten = dict.fromkeys(summaries, 0)
    for a, b in itertools.combinations(summaries, 2):
        paired = compare_pair(a, b, summaries, metric, per_label=False)
        if paired.p[0] / 2 < SIGNIFICANCE:
            beaten[a if paired.leaning(metric) > 0 else b] += 1
    counts = np.array(list(beaten.values()))
    return _Merit(counts.astype(np.float64), None, {"rivals_beaten": counts})


def rank_overall(models: Sequence[str], ranking: Mapping[str, list[Record]]) -> list[Record]:
    """By the mean of each model's ranks over the metrics."""
    if not ranking:
        return []
    rank_of = [{entry["model"]: entry["rank"] for entry in entries} for entries in ranking.values()]
    mean_ranks = np.array([np.mean([one[model] for one in rank_of]) for model in models])
    entries: list[Record] = []
    for model, rank, mean_rank in zip(models, ranks(-mean_ranks).tolist(), mean_ranks.tolist(), strict=True):
        entries.append({"model": model, "rank": rank, "mean_rank": mean_rank})
    return sorted(entries, key=lambda entry: entry["rank"])
