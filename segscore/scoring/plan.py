"""What follows from a run's settings for every batch, and the rules for empty labels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from segscore.arrays import Floats, Ints
from segscore.catalogue.intermediates import Counts
from segscore.catalogue.metrics import AnyMetric
from segscore.masks.mask import NO_DATA
from segscore.masks.runs import Lookup
from segscore.options.settings import Settings
from segscore.table.scores import ScoreTable

_DIAGONAL = -math.inf  # stands for each case's own until that is known


class Plan:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.reading, self.scoring = settings, settings.reading, settings.scoring
        self.recorded = settings.recorded
        self.metrics = self.scoring.entries
        self.of_counts = [(plane, metric) for plane, metric in enumerate(self.metrics) if metric.needs is Counts]
        self.of_others = [(plane, metric) for plane, metric in enumerate(self.metrics) if metric.needs is not Counts]
        self.of_2d = [metric.name for metric in self.metrics if metric.needs_2d]
        self.needs_runs = bool(self.of_others or self.scoring.instances)
        self.checks_spacing = any(metric.uses_spacing for metric in self.metrics)
        self.ignored = Lookup.numbering(sorted({NO_DATA, *self.reading.ignored}))

        # Both have a row per metric, and a column per kind of presence: absent, missed, spurious and in both.
        self._is_by_rule = np.array([[not metric.always_defined, False, False, False] for metric in self.metrics])
        self._by_rule = np.array([self._empty_values(metric) for metric in self.metrics])
        self._uses_diagonal = bool((self._by_rule == _DIAGONAL).any())

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self.settings,)  # the rest follows from them

    def applicable(self, table: ScoreTable) -> ScoreTable:
        """Of all metrics, only those that the masks allow."""
        if not self.of_2d or (table.facts["axes"] == 2).all():
            return table
        return table.with_metrics([name for name in self.scoring.metrics if name not in self.of_2d])

    def apply_empty_rules(self, values: Floats, presence: Ints, diagonals: Sequence[float]) -> None:
        """Replace what the formulas gave for labels that a mask lacks. The axes are metrics, cases and labels."""
        by_rule = self._by_rule.take(presence, 1)
        if self._uses_diagonal:
            by_rule = np.where(by_rule == _DIAGONAL, np.array(diagonals)[:, None], by_rule)
        np.putmask(values, np.isnan(values) | self._is_by_rule.take(presence, 1), by_rule)

    def _empty_values(self, metric: AnyMetric) -> list[float]:
        one_sided, worst = metric.if_one_sided, metric.worst
        if metric.kind == "distance":
            chosen = self.scoring.empty_distance
            words = {"diagonal": _DIAGONAL, "inf": math.inf, "skip": math.nan}
            worst = words[chosen] if isinstance(chosen, str) else chosen
        if metric.is_penalised:
            one_sided = worst
        absent = {"skip": math.nan, "best": metric.best, "worst": worst}[self.scoring.absent]
        return [absent, one_sided, one_sided, math.nan]
