"""How well predicted volumes agree with the reference's."""

from typing import NamedTuple

import numpy as np

from segscore.arrays import Floats
from segscore.errors import InputError
from segscore.table.scores import ScoreTable


class Agreement(NamedTuple):
    bias: float  # the mean of prediction − reference
    low: float  # Bland and Altman's limits: the bias ± 1.96 sample standard deviations
    high: float
    icc: float


def volumes(table: ScoreTable) -> tuple[Floats, Floats]:
    """The reference's and the prediction's, with a row per case and a column per label. Voxels if units differ."""
    counts = table.all_counts()
    if counts is None:
        raise InputError("these results were saved without their counts; score the masks again")
    size = (counts.voxel_size if table.size_unit else 1) / (len(table.repeats) or 1)
    return (counts.tp + counts.fn) * size, (counts.tp + counts.fp) * size


def agreement(reference: Floats, prediction: Floats) -> Agreement:
    """The ICC is (2,1) of Shrout and Fleiss: two-way random effects, absolute agreement, one measurement."""
    cases = reference.size
    if cases < 2:
        return Agreement(*np.full(4, np.nan))
    differences = prediction - reference
    bias, spread = float(differences.mean()), float(differences.std(ddof=1))
    # The mean squares between cases, between the two raters, and of the rest.
    between_cases = float(np.var(reference + prediction, ddof=1)) / 2
    between_raters, residual = cases * bias**2 / 2, spread**2 / 2
    total = between_cases + residual + 2 * (between_raters - residual) / cases
    icc = (between_cases - residual) / total if total else np.nan
    return Agreement(bias, bias - 1.96 * spread, bias + 1.96 * spread, icc)
