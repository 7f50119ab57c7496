"""Paired tests of two models on the same cases."""

from typing import NamedTuple

import numpy as np

from segscore.arrays import Floats, Ints
from segscore.catalogue.metrics import AnyMetric
from segscore.options.labels import Key
from segscore.results.averages import mean_of
from segscore.results.statistics import difference, mean_by_unit, mean_defined, signed_rank_direction, wilcoxon
from segscore.results.summary import Summary
from segscore.table.joining import all_labels
from segscore.table.scores import ABSENT, SPARE


class Paired(NamedTuple):
    """a − b. Arrays have a column for the per-image mean, and then one for each label that either model has."""

    a: str
    b: str
    labels: list[Key]
    differences: Floats  # a row per case
    per_unit: Floats  # a row per patient, or per case
    p: Floats

    def outcomes(self, metric: AnyMetric) -> tuple[Ints, Ints, Ints]:
        """The wins, ties and losses of a. With no better direction, the higher value wins."""
        advantage = self.per_unit * (metric.better or 1)
        return (advantage > 0).sum(axis=0), (advantage == 0).sum(axis=0), (advantage < 0).sum(axis=0)

    def leaning(self, metric: AnyMetric, column: int = 0) -> int:
        """1 if the test leans towards a, -1 if towards b."""
        return signed_rank_direction(self.per_unit[:, column]) * (metric.better or 1)


def compare_pair(a: str, b: str, summaries: dict[str, Summary], metric: AnyMetric, *, per_label: bool = True) -> Paired:
    """No third model has any part in this."""
    labels = all_labels([summaries[a].table, summaries[b].table])
    sides = [Summary(summaries[name].table.with_labels(labels), summaries[name].summarising) for name in (a, b)]
    differences = difference(_columns(sides[0], sides[1], metric), _columns(sides[1], sides[0], metric))
    if sides[0].table.unit(metric) != sides[1].table.unit(metric) or sides[0].table.unit(metric) is None:
        differences[:] = np.nan
    if not per_label:
        differences = differences[:, :1]
    per_unit = mean_by_unit(differences, summaries[a].units)
    return Paired(a, b, sides[0].table.keys, differences, per_unit, wilcoxon(per_unit))


def _columns(own: Summary, rival: Summary, metric: AnyMetric) -> Floats:
    """A label that only the rival falsely predicts is a win, so it gets the best value here."""
    values = own.table.values_of(metric)
    if not metric.always_defined:
        rightly_omitted = (own.table.presence == ABSENT) & (rival.table.presence != ABSENT)
        values = np.where(rightly_omitted[:, :SPARE], metric.best, values)
    if metric.is_of_all_classes:
        return np.column_stack((own.image_means(metric), values))
    is_listed = own.table.listed | rival.table.listed
    return np.column_stack((mean_defined(np.where(is_listed, values, np.nan), axis=1), values))


def pair_statistics(paired: Paired, metric: AnyMetric, summary: Summary) -> dict[str, list[float]]:
    """Under the JSON's keys, an entry per column. `summary` is either model's."""
    intervals = summary.bootstrap.intervals(mean_of(paired.differences))
    wins, ties, losses = paired.outcomes(metric)
    columns = {
        "difference": mean_defined(paired.differences, 0),
        "ci_low": intervals.low,
        "ci_high": intervals.high,
        "n": wins + ties + losses,
        "wins": wins,
        "ties": ties,
        "losses": losses,
        "p": paired.p,
    }
    return {name: column.tolist() for name, column in columns.items()}
