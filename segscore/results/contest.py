"""Several models on the same cases: their ranks, and tests of their differences."""

import itertools
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from segscore.arrays import Array, Floats
from segscore.catalogue.metrics import NEITHER, AnyMetric
from segscore.options.labels import Key
from segscore.options.stages import Summarising
from segscore.parallel import Workers
from segscore.results.pairs import Paired, compare_pair, pair_statistics
from segscore.results.ranking import Record, rank_models, rank_overall
from segscore.results.statistics import holm
from segscore.results.summary import Summary
from segscore.table.joining import all_labels, on_shared_cases
from segscore.table.scores import ScoreTable


class Contest:
    """`own` has each model as if it were scored alone. `shared` has it on the cases that all models have.

    The two differ only after `--missing skip`.
    """

    def __init__(self, tables: Mapping[str, ScoreTable], summarising: Summarising, workers: int | None = None) -> None:
        self.summarising, self._workers = summarising, workers
        self.own = {name: Summary(table, summarising) for name, table in tables.items()}
        self.shared = {}
        for name, table in zip(tables, on_shared_cases(list(tables.values())), strict=True):
            self.shared[name] = self.own[name] if table is tables[name] else Summary(table, summarising)
        self.first = next(iter(self.shared.values()))  # for what all share: the settings and the cases
        self.metrics = self.first.table.metrics
        self.labels: list[Key] = [label.key for label in all_labels(list(tables.values()))]
        self._tests: dict[str, list[tuple[Paired, Floats]]] = {}

    @property
    def is_decidable(self) -> bool:
        """If a model lacks cases, any rank could reward it for failing."""
        return bool(self.first.table.cases) and not any(summary.lacking for summary in self.own.values())

    def is_ranked(self, metric: AnyMetric) -> bool:
        units = {summary.table.unit(metric) for summary in self.shared.values()}
        return self.is_decidable and metric.better != NEITHER and len(units) == 1 and None not in units

    def of_tables(self, tables: Mapping[str, ScoreTable]) -> "Contest":
        return Contest(tables, self.summarising, self._workers)

    @cached_property
    def ranking(self) -> dict[str, list[Record]]:
        ranked = [metric for metric in self.metrics if self.is_ranked(metric)]
        return {metric.name: rank_models(self.shared, metric, self.summarising.rank) for metric in ranked}

    @cached_property
    def overall_ranking(self) -> list[Record]:
        return rank_overall(list(self.own), self.ranking)

    @property
    def _matches(self) -> list[tuple[str, str]]:
        baseline = self.summarising.baseline
        if baseline is None:
            return list(itertools.combinations(self.own, 2))
        return [(model, baseline) for model in self.own if model != baseline]

    def tests(self, metric: AnyMetric) -> list[tuple[Paired, Floats]]:
        """Each pair with its adjusted p. The per-image tests are one family for Holm, and the labels another."""
        if not self.is_decidable:
            return []
        if metric.name not in self._tests:
            pairs = [compare_pair(a, b, self.shared, metric) for a, b in self._matches]
            per_image = holm(np.array([paired.p[0] for paired in pairs]))
            per_label = holm(np.concatenate([paired.p[1:] for paired in pairs]))
            per_pair = np.split(per_label, np.cumsum([len(paired.labels) for paired in pairs])[:-1])
            adjusted = [np.append(first, rest) for first, rest in zip(per_image, per_pair, strict=True)]
            self._tests[metric.name] = list(zip(pairs, adjusted, strict=True))
        return self._tests[metric.name]

    @cached_property
    def pairs(self) -> list[Record]:
        with Workers(self._workers) as workers:
            workers.map(self.tests, self.metrics)  # the intervals that follow are matrix products, with BLAS's threads
        return [record for metric in self.metrics for record in self._pair_records(metric)]

    def _pair_records(self, metric: AnyMetric) -> list[Record]:
        records = []
        for paired, adjusted in self.tests(metric):
            columns = pair_statistics(paired, metric, self.first) | {"p_adjusted": adjusted.tolist()}
            for label, row in zip([None, *paired.labels], zip(*columns.values(), strict=True), strict=True):
                record = {"a": paired.a, "b": paired.b, "metric": metric.name, "label": label}
                records.append(record | dict(zip(columns, row, strict=True)))
        return records

    @property
    def in_order(self) -> list[str]:
        """The models, best first: by the main metric, or by their overall rank if `--rank` names a method."""
        is_by_average = self.summarising.rank == "mean"
        ranking = self.ranking.get(self.first.main_metric.name) if is_by_average else self.overall_ranking
        return [entry["model"] for entry in ranking] if ranking else list(self.own)

    def per_label(self, model: str, values: Array) -> Floats:
        """One of a model's arrays per label, for the labels of all models."""
        by_key = dict(zip(self.own[model].table.keys, values.tolist(), strict=True))
        return np.array([by_key.get(key, np.nan) for key in self.labels])
