"""Objects on both sides, and their matches."""

from typing import NamedTuple

import numpy as np

from segscore.arrays import Array, Bools, Floats, Ints
from segscore.catalogue.intermediates import Matches
from segscore.kernels.components import components, measure
from segscore.kernels.counts import Overlaps, count_runs
from segscore.kernels.matching import best_matching
from segscore.masks.padding import Padded


class Numbered(NamedTuple):
    """One side's objects, as runs of the numbers from 1. The arrays have an entry per object."""

    padded: Padded
    labels: Ints  # each one's place among the labels
    ids: Ints
    sizes: Floats
    centres: Floats

    @classmethod
    def of(cls, padded: Padded, labels: Ints, ids: Ints | None = None) -> "Numbered":
        return cls(padded, labels, np.arange(1, labels.size + 1) if ids is None else ids, *measure(padded, labels.size))

    @classmethod
    def of_components(cls, padded: Padded) -> "Numbered":
        parts, codes = components(padded)
        return cls.of(parts, codes - 1)


class ObjectRows(NamedTuple):
    """One side of the table of objects."""

    labels: Ints
    ids: Ints
    voxels: Floats
    centres: Floats  # in memory order
    matched: Bools
    partners: Ints
    iou: Floats

    @classmethod
    def of(cls, objects: Numbered, matched: Ints, partners: Ints, iou: Floats) -> "ObjectRows":
        """`matched` holds the places of the objects that the partners' ids and the IoUs belong to."""
        count = objects.ids.size
        rows = cls(
            objects.labels,
            objects.ids,
            objects.sizes,
            objects.centres,
            np.zeros(count, bool),
            np.zeros(count, np.int64),
            np.zeros(count),
        )
        rows.matched[matched], rows.partners[matched], rows.iou[matched] = True, partners, iou
        return rows

    def where(self, keep: Array) -> "ObjectRows":
        columns: list[Array] = [column[keep] for column in self]
        return ObjectRows(*columns)


class Objects(NamedTuple):
    reference: ObjectRows
    prediction: ObjectRows
    numbered: tuple[Numbered, Numbered]  # for pictures

    @property
    def sides(self) -> tuple[ObjectRows, ObjectRows]:
        return self.reference, self.prediction

    def held(self, labels: int) -> Bools:
        """Which labels have any object."""
        return np.bincount(np.append(self.reference.labels, self.prediction.labels), minlength=labels) > 0

    def matches(self, labels: int) -> Matches:
        reference, prediction = self.sides
        return Matches(
            np.bincount(reference.labels, reference.matched, labels),
            np.bincount(prediction.labels, ~prediction.matched, labels),
            np.bincount(reference.labels, ~reference.matched, labels),
            np.bincount(reference.labels, reference.iou, labels),
        )


def overlaps(first: Padded, second: Padded) -> Overlaps:
    """Which objects share voxels, as places counted from 0: each pair once, in order."""
    table = count_runs(first.runs, second.runs)
    table = table.where((table.reference > 0) & (table.prediction > 0))
    width = table.prediction.max(initial=0) + 1
    pairs, which = np.unique(table.reference * width + table.prediction, return_inverse=True)
    return Overlaps(pairs // width - 1, pairs % width - 1, np.bincount(which, table.voxels).astype(np.int64))


def match_objects(reference: Numbered, prediction: Numbered, least_iou: float) -> Objects:
    first, second, shared = overlaps(reference.padded, prediction.padded)
    iou = shared / (reference.sizes[first] + prediction.sizes[second] - shared)
    candidates = np.flatnonzero((iou >= least_iou) & (reference.labels[first] == prediction.labels[second]))
    chosen = candidates[best_matching(first[candidates], second[candidates], iou[candidates])]
    first, second, iou = first[chosen], second[chosen], iou[chosen]
    return Objects(
        ObjectRows.of(reference, first, prediction.ids[second], iou),
        ObjectRows.of(prediction, second, reference.ids[first], iou),
        (reference, prediction),
    )


def join_objects(parts: list[Objects]) -> Objects:
    reference, prediction = (
        ObjectRows(*map(np.concatenate, zip(*side, strict=True)))
        for side in zip(*(part.sides for part in parts), strict=True)
    )
    return Objects(reference, prediction, parts[0].numbered)
