"""Intervals from resampling whole cases or patients."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from segscore.arrays import Bytes, Floats, Ints
from segscore.results.averages import Average
from segscore.results.statistics import quantiles, ratio, sum_by_unit

RESAMPLES = 2000
SEED = 0
LEAST_UNITS = 5  # with fewer, no resampling comes near its promised coverage
_BLOCK_ITEMS = 2**20
_MOST_KEPT_DRAWS = 2**25  # bytes; more are drawn again each time


class Intervals(NamedTuple):
    low: Floats  # per label
    high: Floats
    overall: tuple[float, float]  # of the mean over the labels


class Bootstrap:
    """Draws units with replacement, from a fixed seed.

    The units are first sorted by their values, so that neither the order nor the names of the cases matter.
    """

    def __init__(self, units: Ints) -> None:
        self._units = units
        self._count = int(units.max(initial=-1)) + 1
        self._kept: list[Bytes] = []

    def intervals(self, average: Average) -> Intervals:
        """Expanded percentile intervals at 95% (Hesterberg, 2015)."""
        has_value = sum_by_unit(average.is_defined, self._units) > 0
        low, high = np.full((2, has_value.shape[1]), np.nan)
        overall_units = has_value.any(axis=1).sum(keepdims=True)
        if overall_units < LEAST_UNITS:
            return Intervals(low, high, (np.nan, np.nan))
        overall = _RunningMean()
        for columns, resampled in self._resampled(average, self._order([average])):
            low[columns], high[columns] = _bounds(resampled, has_value[:, columns].sum(axis=0))
            overall.add(resampled)
        overall_low, overall_high = _bounds(overall.result()[None], overall_units)
        return Intervals(low, high, (float(overall_low[0]), float(overall_high[0])))

    def together(self, averages: Sequence[Average]) -> Floats | None:
        """A row of resampled overall values per average, all from the same draws. None with too few units."""
        has_value = np.count_nonzero(np.hstack([average.is_defined for average in averages]), axis=1)
        if np.count_nonzero(sum_by_unit(has_value, self._units)) < LEAST_UNITS:
            return None
        order, rows = self._order(averages), []
        for average in averages:
            overall = _RunningMean()
            for _, resampled in self._resampled(average, order):
                overall.add(resampled)
            rows.append(overall.result())
        return np.array(rows)

    def _order(self, averages: Sequence[Average]) -> Ints:
        keys = []
        for part in range(min(len(average.parts) for average in averages)):
            values = sum_by_unit(np.hstack([average.parts[part] for average in averages]), self._units)
            values = np.copysign(1, values.sum()) * values + 0.0  # a − b and b − a sort alike
            rounded = values.astype(np.float32)  # so that the last digits do not matter
            keys += [np.sort(rounded, axis=1), rounded]  # the first does not depend on the order of the labels
        # As big-endian bytes a row sorts in one comparison.
        rows = np.ascontiguousarray(np.hstack(keys[::2] + keys[1::2], dtype=">f4"))
        return np.argsort(rows.view(f"V{rows[0].nbytes}")[:, 0], kind="stable")

    def _resampled(self, average: Average, order: Ints) -> Iterator[tuple[slice, Floats]]:
        """Some labels at a time, their values in each resample."""
        parts = [sum_by_unit(part, self._units)[order] for part in average.parts]
        step = _BLOCK_ITEMS // RESAMPLES
        for start in range(0, parts[0].shape[1], step):
            columns = slice(start, start + step)
            chosen = [part[:, columns] for part in parts]
            for place, part in enumerate(chosen[1:], 1):
                if (part == part[:, :1]).all():  # as counts of values mostly are; one column then serves all
                    chosen[place] = part[:, :1]
            blocks = []
            for draws in self._draws():
                weights = draws.T.astype(np.float64)
                blocks.append(average.combine([part.T @ weights for part in chosen]))
            yield columns, np.hstack(blocks)

    def _draws(self) -> Iterator[Bytes] | list[Bytes]:
        """Blocks with a row per resample, which says how often it holds each unit."""
        if self._count * RESAMPLES > _MOST_KEPT_DRAWS:
            return self._draw()
        self._kept = self._kept or list(self._draw())
        return self._kept

    def _draw(self) -> Iterator[Bytes]:
        generator, count = np.random.default_rng(SEED), self._count
        step = max(1, _BLOCK_ITEMS // count)
        for start in range(0, RESAMPLES, step):
            rows = min(step, RESAMPLES - start)
            drawn = generator.integers(count, size=(rows, count)) + np.arange(rows)[:, None] * count
            yield np.bincount(drawn.ravel(), minlength=drawn.size).astype(np.uint8).reshape(rows, count)


class _RunningMean:
    """Each resample's mean over the labels that it defines."""

    def __init__(self) -> None:
        self._sums, self._counts = np.zeros(RESAMPLES), np.zeros(RESAMPLES)

    def add(self, resampled: Floats) -> None:
        with np.errstate(invalid="ignore"):
            self._sums += np.nansum(resampled, axis=0)
        self._counts += (~np.isnan(resampled)).sum(axis=0)

    def result(self) -> Floats:
        return ratio(self._sums, self._counts)


def _bounds(resampled: Floats, units: Ints) -> tuple[Floats, Floats]:
    """The tails are Φ(−√(n / (n − 1)) t), with t the 97.5th percentile of Student's t for n − 1 degrees of freedom."""
    from scipy.special import ndtr, stdtrit  # slow to import

    n = np.maximum(units, LEAST_UNITS)
    tail = ndtr(-np.sqrt(n / (n - 1)) * stdtrit(n - 1, 0.975))
    low, high = quantiles(resampled, tail, 1 - tail)
    return np.where(units < LEAST_UNITS, np.nan, low), np.where(units < LEAST_UNITS, np.nan, high)
