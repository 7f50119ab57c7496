"""One model's averages, per label and overall. Each is worked out when it is first asked for."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from segscore.arrays import Array, Floats, Ints
from segscore.catalogue.metrics import AnyMetric
from segscore.errors import IncompleteError
from segscore.options.case_lists import PATIENT, metadata_column
from segscore.options.groups import groups_of
from segscore.options.stages import Summarising
from segscore.results.averages import Average, mean_of, pooled, share_in_right_class
from segscore.results.bootstrap import Bootstrap, Intervals
from segscore.results.statistics import deviation, mean_defined, quantiles
from segscore.table.scores import SPARE, ScoreTable
from segscore.table.selecting import without_unheld_labels
from segscore.wording import counted, listing, natural_order

MEAN, POOLED = "mean", "pooled"


class Statistics(NamedTuple):
    """Of one metric, under the JSON's keys."""

    labels: dict[str, Array]  # each has an entry per label
    overall: dict[str, Any]


class Summary:
    def __init__(self, table: ScoreTable, summarising: Summarising) -> None:
        self.table, self.summarising = table, summarising
        self._per_label: dict[tuple[str, str], Floats] = {}
        self._intervals: dict[str, Intervals] = {}
        self._statistics: dict[str, Statistics] = {}

    @property
    def lacking(self) -> list[str]:
        """The cases whose absence forbids averages: those over the rest could flatter the model."""
        gaps = self.table.gaps
        return [] if self.summarising.missing == "skip" else [*gaps.failures, *gaps.unfinished]

    def why_no_averages(self) -> str:
        remedy = "Mend the cause and score again"
        if self.table.gaps.failures and self.summarising.missing == "error":
            remedy += ", give `--missing miss` to score a damaged prediction as empty"
        return (
            f"no scores for {counted(len(self.lacking), 'case')} ({listing(self.lacking, 5)}), so no averages. "
            f"{remedy}, or give `--missing skip` to average over the rest"
        )

    def require_averages(self) -> None:
        if self.lacking:
            raise IncompleteError(f"there are {self.why_no_averages()}")

    @cached_property
    def patients(self) -> list[str] | None:
        if self.summarising.group is not None:
            return groups_of(self.table.cases, self.summarising.group)
        if PATIENT not in self.table.metadata:
            return None
        named = zip(self.table.cases, self.table.metadata[PATIENT], strict=True)
        return [patient or f"\0{case}" for case, patient in named]  # a case with none is a patient of its own

    @cached_property
    def units(self) -> Ints:
        """For each case, the number of its patient; without patients, its own."""
        if self.patients is None:
            return np.arange(len(self.table.cases))
        return np.asarray(np.unique(np.array(self.patients, str), return_inverse=True)[1], np.int64)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.units)

    def values(self, metric: AnyMetric) -> Floats:
        """The values that can be averaged: none if cases are lacking, or differ in their units."""
        values = self.table.values_of(metric)
        return np.full_like(values, np.nan) if self.lacking or self.table.unit(metric) is None else values

    def leading(self, metric: AnyMetric) -> str:
        """Which average leads. A metric that is not made of counts has only a mean."""
        return POOLED if self.summarising.average == POOLED and metric.can_be_pooled else MEAN

    def average(self, metric: AnyMetric, kind: str | None = None) -> Average:
        """By default the leading one."""
        if (kind or self.leading(metric)) == MEAN or self.lacking:
            return mean_of(self.values(metric))
        return pooled(self.table, metric) or mean_of(np.full_like(self.values(metric), np.nan))

    def overall_average(self, metric: AnyMetric, kind: str | None = None) -> Average:
        """The average whose mean over its columns is the overall value."""
        if metric.is_of_all_classes and not self.lacking:
            return share_in_right_class(self.table)
        return self.average(metric, kind)

    def per_label(self, metric: AnyMetric, kind: str | None = None) -> Floats:
        totals, key = self.table.totals, (metric.name, kind or self.leading(metric))
        if totals and key[1] == POOLED and not self.lacking:
            return np.array([totals.pooled[metric.name].get(label, np.nan) for label in self.table.keys])
        if key not in self._per_label:
            self._per_label[key] = self.average(metric, kind).per_label()
        return self._per_label[key]

    def overall(self, metric: AnyMetric, kind: str | None = None) -> float:
        if metric.is_of_all_classes:
            return float(mean_defined(self.overall_average(metric, kind).per_label(), 0))
        return float(mean_defined(self.per_label(metric, kind), 0))

    def intervals(self, metric: AnyMetric) -> Intervals:
        """Of the leading average."""
        if metric.name not in self._intervals:
            found = self.bootstrap.intervals(self.average(metric))
            if metric.is_of_all_classes:
                found = found._replace(overall=self.bootstrap.intervals(self.overall_average(metric)).overall)
            self._intervals[metric.name] = found
        return self._intervals[metric.name]

    def image_means(self, metric: AnyMetric, *, penalties: bool = True) -> Floats:
        """Each case's mean over its labels."""
        if metric.is_of_all_classes:
            share = share_in_right_class(self.table)
            return share.combine(share.parts)[:, 0]
        is_counted = self.table.listed if penalties else self.table.listed & ~self.table.penalised(metric)
        return mean_defined(np.where(is_counted, self.table.values_of(metric), np.nan), axis=1)

    def presence_counts(self, kind: int) -> Ints:
        """For each label, the cases in which it is absent, missed or spurious."""
        table = self.table
        if table.totals:
            return np.array([table.totals.presence[kind].get(key, 0) for key in table.keys], np.int64)
        return np.asarray((table.presence[:, :SPARE] == kind).sum(axis=0))

    def subgroup_rows(self, column: str) -> dict[str, list[int]]:
        """The cases of each value of a column of metadata."""
        rows: dict[str, list[int]] = {}
        if not self.table.cases:
            return rows
        for row, value in enumerate(self.table.metadata[metadata_column(column, self.table.metadata)]):
            rows.setdefault(value or "(none)", []).append(row)
        return {value: rows[value] for value in sorted(rows, key=natural_order)}

    def of_cases(self, rows: Sequence[int]) -> "Summary":
        """As if only these had been scored."""
        return Summary(without_unheld_labels(self.table.with_cases(rows)), self.summarising)

    @cached_property
    def subgroups(self) -> dict[str, dict[str, "Summary"]]:
        found = {}
        for column in self.summarising.by:
            found[column] = {value: self.of_cases(rows) for value, rows in self.subgroup_rows(column).items()}
        return found

    def between_repeats(self, metric: AnyMetric) -> tuple[Floats, float]:
        """The standard deviation of the leading average over the repeats: per label, and overall."""
        repeats = [Summary(repeat, self.summarising) for repeat in self.table.repeats if not self.lacking]
        averages = [[*repeat.per_label(metric), repeat.overall(metric)] for repeat in repeats]
        spread = deviation(np.reshape(averages, (len(repeats), len(self.table.labels) + 1)))
        return spread[:-1], float(spread[-1])

    def statistics(self, metric: AnyMetric) -> Statistics:
        if metric.name not in self._statistics:
            self._statistics[metric.name] = self._work_out(metric)
        return self._statistics[metric.name]

    def _work_out(self, metric: AnyMetric) -> Statistics:
        values, intervals = self.values(metric), self.intervals(metric)
        labels: dict[str, Array] = {
            "mean": self.per_label(metric, MEAN),
            "median": quantiles(values.T, 0.5)[0],
            "std": deviation(values),
            "n": (~np.isnan(values)).sum(axis=0),
            "ci_low": intervals.low,
            "ci_high": intervals.high,
            "pooled": self.per_label(metric, POOLED),
        }
        overall: dict[str, Any] = {
            "mean": self.overall(metric, MEAN),
            "ci_low": intervals.overall[0],
            "ci_high": intervals.overall[1],
            "pooled": self.overall(metric, POOLED),
        }
        if metric.is_penalised:
            penalised = self.table.penalised(metric)
            labels["penalties"] = penalised.sum(axis=0)
            labels["mean_without_penalties"] = mean_defined(np.where(penalised, np.nan, values), 0)
            overall["penalties"] = int(penalised.sum())
            overall["mean_without_penalties"] = float(mean_defined(labels["mean_without_penalties"], 0))
        if self.table.repeats:
            labels["repeat_std"], overall["repeat_std"] = self.between_repeats(metric)
        return Statistics(labels, overall)

    @property
    def main_metric(self) -> AnyMetric:
        """By which cases are called worst and models are listed: the first ratio, or the first with a direction."""
        return min(self.table.metrics, key=lambda metric: (metric.kind != "ratio", not metric.better))


def worst_first(values: Floats, metric: AnyMetric) -> Ints:
    """Undefined values come last. With no better direction, the largest is the worst."""
    return np.argsort(values * metric.better if metric.better else -np.abs(values), kind="stable")
