"""Objects on both sides, and their matches."""

from typing import NamedTuple

import numpy as np

from segscore.arrays import Array, Bools, Floats, Ints
from segscore.catalogue.contacts import best_entries
from segscore.catalogue.intermediates import Contacts, Matches, ObjectSide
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
    def of_components(cls, padded: Padded, connectivity: int = 26) -> "Numbered":
        parts, codes = components(padded, connectivity)
        return cls.of(parts, codes - 1)


class ObjectRows(NamedTuple):
    """One side of the table of objects."""

    labels: Ints
    ids: Ints
    voxels: Floats
    centres: Floats  # in memory order
    matched: Bools
    partners: Ints  # for an object with no match, its best overlap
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
    is_by_touch: bool = False

    @property
    def sides(self) -> tuple[ObjectRows, ObjectRows]:
        return self.reference, self.prediction

    def held(self, labels: int) -> Bools:
        """Which labels have any object."""
        return np.bincount(np.append(self.reference.labels, self.prediction.labels), minlength=labels) > 0

    def matches(self, labels: int, voxel_size: float) -> Matches:
        reference, prediction = self.sides
        found, missed = reference.where(reference.matched), reference.where(~reference.matched)
        false = prediction.where(~prediction.matched)

        def per_label(rows: ObjectRows, weights: Floats | None = None) -> Floats:
            return np.bincount(rows.labels, weights, labels).astype(np.float64)

        return Matches(
            tp=per_label(found),
            fp=per_label(false),
            fn=per_label(missed),
            predicted_tp=per_label(prediction.where(prediction.matched) if self.is_by_touch else found),
            total_iou=per_label(found, found.iou),
            missed_size=per_label(missed, missed.voxels) * voxel_size,
            false_size=per_label(false, false.voxels) * voxel_size,
        )


def overlaps(first: Padded, second: Padded) -> Overlaps:
    """Which objects share voxels, as places counted from 0: each pair once, in order."""
    return by_places(count_runs(first.runs, second.runs))


def by_places(table: Overlaps) -> Overlaps:
    """The same, from a table of the objects' numbers, in which 0 is none."""
    table = table.where((table.reference > 0) & (table.prediction > 0))
    width = table.prediction.max(initial=0) + 1
    pairs, which = np.unique(table.reference * width + table.prediction, return_inverse=True)
    return Overlaps(pairs // width - 1, pairs % width - 1, np.bincount(which, table.voxels).astype(np.int64))


class Sides(NamedTuple):
    reference: Numbered
    prediction: Numbered


def find_contacts(sides: Sides, table: Overlaps, labels: int) -> Contacts:
    """`table` is by the objects' places."""
    reference, prediction = sides
    first, second, shared = table.where(reference.labels[table.reference] == prediction.labels[table.prediction])
    iou = shared / (reference.sizes[first] + prediction.sizes[second] - shared)

    def matched_at(least_iou: float) -> Ints:
        candidates = np.flatnonzero(iou >= least_iou)
        if least_iou > 0.5:  # no object can then have two
            return candidates
        return candidates[best_matching(first[candidates], second[candidates], iou[candidates])]

    actual, predicted = ObjectSide(reference.labels, reference.sizes), ObjectSide(prediction.labels, prediction.sizes)
    return Contacts(actual, predicted, first, second, shared.astype(np.float64), iou, labels, matched_at)


def match_objects(sides: Sides, contacts: Contacts, match: float | str) -> Objects:
    """One to one at an IoU, or by touch."""
    chosen = None if isinstance(match, str) else contacts.matched_at(match)
    reference = _rows(sides.reference, contacts.first, sides.prediction.ids[contacts.second], contacts, chosen)
    prediction = _rows(sides.prediction, contacts.second, sides.reference.ids[contacts.first], contacts, chosen)
    return Objects(reference, prediction, sides, is_by_touch=chosen is None)


def _rows(objects: Numbered, places: Ints, partners: Ints, contacts: Contacts, chosen: Ints | None) -> ObjectRows:
    """Each contact is between the object at `places` and the one of `partners`. With none `chosen`, any matches."""
    is_matched = np.zeros(objects.ids.size, bool)
    if chosen is not None:
        is_matched[places[chosen]] = True
    rest = np.flatnonzero(~is_matched[places])
    closest = rest[best_entries(places[rest], contacts.iou[rest], contacts.shared[rest])]
    if chosen is None:
        return ObjectRows.of(objects, places[closest], partners[closest], contacts.iou[closest])
    entries = np.append(closest, chosen)
    rows = ObjectRows.of(objects, places[entries], partners[entries], contacts.iou[entries])
    return rows._replace(matched=is_matched)


def join_objects(parts: list[Objects]) -> Objects:
    reference, prediction = _joined([part.reference for part in parts]), _joined([part.prediction for part in parts])
    return Objects(reference, prediction, parts[0].numbered)


def _joined(parts: list[ObjectRows]) -> ObjectRows:
    return ObjectRows(*map(np.concatenate, zip(*parts, strict=True)))
