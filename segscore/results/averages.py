"""The two averages over cases, in one form that can be resampled: sums, and a way to combine them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from segscore.arrays import Array, Bools, Floats
from segscore.catalogue.intermediates import Counts, Fraction
from segscore.catalogue.metrics import AnyMetric, value_of
from segscore.results.statistics import ratio, total
from segscore.table.scores import ABSENT, SPARE, ScoreTable


class Average(NamedTuple):
    parts: Sequence[Array]  # each has a row per case and a column per label
    combine: Callable[[Sequence[Floats]], Floats]  # from the parts' sums over any cases
    is_defined: Bools

    def per_label(self) -> Floats:
        return self.combine([total(part, 0) for part in self.parts])


def mean_of(values: Floats) -> Average:
    """The mean of the defined values. Infinite ones are counted apart, so that a resample without them is finite."""
    is_defined = ~np.isnan(values)
    infinities = [infinity for infinity in (np.inf, -np.inf) if (values == infinity).any()]

    def combine(sums: Sequence[Floats]) -> Floats:
        means = ratio(sums[0], sums[1])
        for infinity, count in zip(infinities, sums[2:], strict=True):
            with np.errstate(invalid="ignore"):
                means = means + np.where(count > 0, infinity, 0)
        return means

    finite = np.where(np.isfinite(values), values, 0)
    return Average([finite, is_defined, *(values == infinity for infinity in infinities)], combine, is_defined)


def pooled(table: ScoreTable, metric: AnyMetric) -> Average | None:
    """The formula on the sums over all cases, or None where the table has nothing to sum."""
    if not metric.can_be_pooled:
        return None
    counts, is_present = table.all_counts(), table.presence[:, :SPARE] != ABSENT
    if metric.always_defined:
        return Average([table.values_of(metric)], lambda sums: sums[0], is_present)
    if metric.name in table.fractions:
        is_defined = is_present & ~np.isnan(table.values_of(metric))
        return _pooled_fraction(table.fractions[metric.name][..., :SPARE], is_defined)
    if counts is None or metric.needs is not Counts or table.size_unit is None:
        return None

    def combine(sums: Sequence[Floats]) -> Floats:
        tp, fp, fn, tn = sums
        with np.errstate(divide="ignore", invalid="ignore"):
            values = np.asarray(metric.formula(Counts(tp, fp, fn, tn)))
        is_one_sided = (tp + fp == 0) | (tp + fn == 0)
        values = np.where(is_one_sided & np.isnan(values), metric.if_one_sided, values)
        return np.where(tp + fp + fn > 0, values, np.nan)

    weights = counts.voxel_size / np.max(counts.voxel_size)  # relative, so that equal voxels sum exactly
    return Average([count * weights for count in counts[:4]], combine, is_present)


def _pooled_fraction(planes: Floats, is_defined: Bools) -> Average:
    tops, bottoms = planes

    def combine(sums: Sequence[Floats]) -> Floats:
        *summed, defined = np.broadcast_arrays(*sums)
        values = value_of(Fraction(np.array(summed[: len(tops)]), np.array(summed[len(tops) :])))
        return np.where(defined > 0, values, np.nan)

    return Average([*tops, *bottoms, is_defined], combine, is_defined)


def share_in_right_class(table: ScoreTable) -> Average:
    """One column. A voxel is right if it is in the same scored labels on both sides."""
    right: Array = np.full(len(table.cases), np.nan)
    if table.confusion:
        scored, kinds = set(table.keys), dict[frozenset[object], int]()
        kind_of = [kinds.setdefault(frozenset(scored.intersection(one.labels)), len(kinds)) for one in table.classes]
        records, kind = table.confusion.records, np.array(kind_of, np.int64)
        is_right = kind[records["reference"]] == kind[records["prediction"]]
        right = np.bincount(table.confusion.cases, np.where(is_right, records["voxels"], 0), len(table.cases))
    voxels = table.facts["voxels"][:, None]
    return Average([right[:, None], voxels], lambda sums: ratio(sums[0], sums[1]), voxels > 0)
