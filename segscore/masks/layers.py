"""Fold layers of labels that may overlap into one run list.

Each set of labels that share voxels gets a value of its own. A label is then a region of values,
which the later stages can score like any other.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from segscore.masks.mask import NO_DATA
from segscore.masks.runs import Lookup, Runs, overlay

FIRST_OVERLAP_VALUE = -(2**62)  # far from any real label


class _Layer(NamedTuple):
    runs: Runs  # its values index `labels`
    labels: list[tuple[int, ...]]


def fold_layers(
    layers: Sequence[tuple[Runs, Mapping[int, int]]], *, zero_is_label: bool = False
) -> tuple[Runs, dict[int, tuple[int, ...]]]:
    """Fold layers, each with its map from stored values to labels, into runs and `Mask.overlaps`."""
    folded = _fold(layers)
    values, overlaps = [], dict[int, tuple[int, ...]]()
    for labels in folded.labels:
        if NO_DATA in labels:
            values.append(NO_DATA)
        elif len(labels) == 1 or not (labels or zero_is_label):
            values.append(labels[0] if labels else 0)
        else:
            values.append(FIRST_OVERLAP_VALUE + len(overlaps))
            overlaps[values[-1]] = labels
    return folded.runs.with_values(np.array(values)[folded.runs.values]), overlaps


def _numbered(runs: Runs, labels: Mapping[int, int]) -> _Layer:
    stored = sorted(labels)
    numbered = Runs(runs.ends, Lookup.numbering(stored)(runs.values))
    return _Layer(numbered, [(), *((labels[value],) for value in stored)])


def _fold(layers: Sequence[tuple[Runs, Mapping[int, int]]]) -> _Layer:
    if len(layers) == 1:
        return _numbered(*layers[0])
    first, second = _fold(layers[: len(layers) // 2]), _fold(layers[len(layers) // 2 :])
    first_runs, second_runs = overlay(first.runs, second.runs)
    width = len(second.labels)
    codes = first_runs.values * width + second_runs.values
    pairs = np.flatnonzero(np.bincount(codes)) if len(first.labels) * width < codes.size else np.unique(codes)
    labels = [first.labels[pair // width] + second.labels[pair % width] for pair in pairs.tolist()]
    return _Layer(Runs(first_runs.ends.copy(), Lookup(pairs, np.arange(pairs.size))(codes)), labels)
