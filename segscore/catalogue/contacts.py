"""The formulas over the table of overlaps between objects."""

from collections.abc import Callable, Iterable

import numpy as np

from segscore.arrays import Array, Floats, Ints
from segscore.catalogue.intermediates import Contacts, Fraction, ObjectSide


def best_entries(owners: Ints, iou: Floats, shared: Floats) -> Ints:
    """For each object that overlaps any, its entry of highest IoU. Of equals, that with most shared voxels."""
    order = np.lexsort((-shared, -iou, owners))
    return np.asarray(order[np.diff(owners[order], prepend=-1) > 0])


def average_precision(contacts: Contacts, thresholds: Iterable[float]) -> Fraction:
    objects = _per_label(contacts, contacts.reference) + _per_label(contacts, contacts.prediction)
    labels = contacts.reference.labels[contacts.first]
    tp = np.array(
        [np.bincount(labels[contacts.matched_at(one)], minlength=contacts.labels) for one in thresholds], float
    )
    return Fraction(tp, objects - tp)


def aggregated_jaccard(contacts: Contacts) -> Fraction:
    reference, prediction = contacts.reference, contacts.prediction
    best = best_entries(contacts.first, contacts.iou, contacts.shared)
    shared = np.bincount(reference.labels[contacts.first[best]], contacts.shared[best], contacts.labels)
    uses = np.maximum(np.bincount(contacts.second[best], minlength=prediction.sizes.size), 1)
    sizes = _per_label(contacts, reference, reference.sizes) + _per_label(contacts, prediction, uses * prediction.sizes)
    return Fraction(shared.astype(float), sizes - shared)


def seg(contacts: Contacts) -> Fraction:
    covers = 2 * contacts.shared > contacts.reference.sizes[contacts.first]
    total = np.bincount(contacts.reference.labels[contacts.first], contacts.iou * covers, contacts.labels)
    return Fraction(total.astype(float), _per_label(contacts, contacts.reference))


def vi_split(contacts: Contacts) -> Floats:
    """The entropy of the prediction, given the reference."""
    voxels = _per_label(contacts, contacts.reference, contacts.reference.sizes)
    of_both, of_reference, _ = _sums(contacts, _times_log)
    return np.asarray(np.maximum(of_reference - of_both, 0) / voxels)


def vi_merge(contacts: Contacts) -> Floats:
    voxels = _per_label(contacts, contacts.reference, contacts.reference.sizes)
    of_both, _, of_prediction = _sums(contacts, _times_log)
    return np.asarray(np.maximum(of_prediction - of_both, 0) / voxels)


def rand_error(contacts: Contacts) -> Floats:
    """One less the F-score of the pairs of voxels that lie in one object."""
    of_both, of_reference, of_prediction = _sums(contacts, lambda sizes: sizes * (sizes - 1))
    error = np.where(of_reference + of_prediction > 0, 1 - 2 * of_both / (of_reference + of_prediction), 0)
    return np.where(_per_label(contacts, contacts.reference) > 0, error, np.nan)


def _times_log(sizes: Floats) -> Floats:
    return np.asarray(sizes * np.log2(np.maximum(sizes, 1)))


def _sums(contacts: Contacts, term: Callable[[Floats], Floats]) -> tuple[Floats, Floats, Floats]:
    """Of a term over the cells, rows and columns of the table, inside the reference's objects.

    What the prediction leaves as background there is one more column.
    """
    reference, prediction = contacts.reference, contacts.prediction
    uncovered = reference.sizes - np.bincount(contacts.first, contacts.shared, reference.sizes.size)
    covering = np.bincount(contacts.second, contacts.shared, prediction.sizes.size).astype(float)
    cells = np.bincount(reference.labels[contacts.first], term(contacts.shared), contacts.labels)
    return (
        cells + _per_label(contacts, reference, term(uncovered)),
        _per_label(contacts, reference, term(reference.sizes)),
        _per_label(contacts, prediction, term(covering)) + term(_per_label(contacts, reference, uncovered)),
    )


def _per_label(contacts: Contacts, side: ObjectSide, weights: Array | None = None) -> Floats:
    return np.bincount(side.labels, weights, contacts.labels).astype(float)
