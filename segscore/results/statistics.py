"""Means, quantiles and tests over columns of values, in which NaN is undefined."""

import numpy as np

from segscore.arrays import Array, Floats, Ints

TIE = 1e-12  # values this close are equal but for rounding
SIGNIFICANCE = 0.05
_MOST_EXACT, _MOST_ENUMERATED = 50, 13  # the sizes at which scipy.stats.wilcoxon changes its method


def ratio(top: Array, bottom: Array) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(top / bottom)


def total(values: Array, axis: int) -> Floats:
    """A sum whose last digit does not depend on the order of the values."""
    ordered = np.array(np.moveaxis(values, axis, -1), np.float64, order="C")
    ordered.sort()
    with np.errstate(invalid="ignore"):
        return np.asarray(ordered.sum(axis=-1))


def mean_defined(values: Array, axis: int) -> Floats:
    is_defined = ~np.isnan(values)
    return ratio(total(np.where(is_defined, values, 0), axis), is_defined.sum(axis))


def deviation(values: Floats) -> Floats:
    """Each column's sample standard deviation."""
    is_defined = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        squares = np.where(is_defined, (values - mean_defined(values, 0)) ** 2, 0)
    return np.sqrt(ratio(total(squares, 0), np.maximum(is_defined.sum(axis=0) - 1, 0)))


def quantiles(rows: Floats, *shares: float | Floats) -> list[Floats]:
    """Linear quantiles of each row's defined values. numpy.nanquantile is slow on many rows, and fails on inf."""
    ordered = np.sort(rows, axis=1) if rows.shape[1] else np.full((len(rows), 1), np.nan)
    last = np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)
    every_row = np.arange(len(rows))
    found = []
    for share in shares:
        place = last * share
        below = ordered[every_row, np.floor(place).astype(int)]
        above = ordered[every_row, np.ceil(place).astype(int)]
        with np.errstate(invalid="ignore"):
            between = below * (1 - place % 1) + above * (place % 1)
        found.append(np.where(below == above, below, between))
    return found


def difference(values: Floats, others: Floats) -> Floats:
    """`values - others`, and 0 where they tie. Two infinite distances tie too."""
    with np.errstate(invalid="ignore"):
        gap = values - others
        return np.where((values == others) | (np.abs(gap) <= TIE), 0.0, gap)


def ranks(scores: Floats) -> Ints:
    """Rank along the first axis, highest first. Ties share the best rank, and undefined scores come last."""
    scores = np.where(np.isnan(scores), -np.inf, scores)
    found = np.ones(scores.shape, np.int64)
    for rival in scores:
        found += rival > scores + TIE
    return found


def sum_by_unit(values: Array, units: Ints) -> Floats:
    """A row per patient, from a row per case."""
    if np.array_equal(units, np.arange(units.size)):
        return values.astype(np.float64, copy=False)
    order = np.argsort(units, kind="stable")
    firsts = np.flatnonzero(np.diff(units[order], prepend=-1))
    return np.add.reduceat(values[order].astype(np.float64), firsts, axis=0)


def mean_by_unit(values: Floats, units: Ints) -> Floats:
    is_defined = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return ratio(sum_by_unit(np.where(is_defined, values, 0), units), sum_by_unit(is_defined, units))


def signed_rank_direction(differences: Floats) -> int:
    """Which way Wilcoxon's test leans for one column: 1 if the positive differences have the higher ranks."""
    nonzero = differences[np.abs(differences) > 0]
    return int(np.sign((np.sign(nonzero) * _double_ranks(np.abs(nonzero))).sum()))


def _double_ranks(sizes: Floats) -> Ints:
    """Twice each one's rank, which is whole even where ties share their mean rank."""
    ordered = np.sort(sizes)
    return np.searchsorted(ordered, sizes, "left") + np.searchsorted(ordered, sizes, "right") + 1


def wilcoxon(differences: Floats) -> Floats:
    """Each column's two-sided p, as scipy.stats.wilcoxon gives it by default; 1 where all are 0.

    SciPy picks one method for a whole array, so the columns are sorted by the method each would get.
    """
    from scipy import stats  # slow to import

    sizes = (~np.isnan(differences)).sum(axis=0)
    filled = np.where(np.isnan(differences), 0, differences)  # the test drops zeros
    p = np.where(sizes > 0, 1.0, np.nan)
    approximate = np.asarray(filled.any(axis=0))
    exact: dict[int, dict[int, Floats]] = {}
    for column in np.flatnonzero(approximate & (sizes <= _MOST_EXACT)).tolist():
        nonzero = filled[filled[:, column] != 0, column]
        if np.unique(np.abs(nonzero)).size == sizes[column]:
            exact.setdefault(nonzero.size, {})[column] = nonzero
        elif sizes[column] <= _MOST_ENUMERATED:
            p[column] = _over_all_signs(nonzero)
        else:
            continue
        approximate[column] = False
    for columns in exact.values():
        p[list(columns)] = stats.wilcoxon(np.array(list(columns.values())), axis=1, method="exact").pvalue
    if approximate.any():
        p[approximate] = stats.wilcoxon(filled.T[approximate], axis=1, method="asymptotic").pvalue
    return p


def _over_all_signs(nonzero: Floats) -> float:
    """SciPy's permutation test for small samples with ties, without ranking each permutation anew."""
    double_ranks = _double_ranks(np.abs(nonzero))
    ways = np.zeros(double_ranks.sum() + 1)
    ways[0] = 1
    for rank in double_ranks.tolist():
        ways[rank:] = ways[rank:] + ways[:-rank]
    observed = double_ranks[nonzero > 0].sum()
    return float(min(1, 2 * min(ways[: observed + 1].sum(), ways[observed:].sum()) / ways.sum()))


def holm(p: Floats) -> Floats:
    """Adjust all defined values as one family."""
    flat, adjusted = p.ravel(), np.full(p.size, np.nan)
    order = np.argsort(flat)[: np.count_nonzero(~np.isnan(flat))]
    adjusted[order] = np.minimum(np.maximum.accumulate(flat[order] * np.arange(order.size, 0, -1)), 1)
    return adjusted.reshape(p.shape)
