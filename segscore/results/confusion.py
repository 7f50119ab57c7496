"""The confusion matrix of a run, and the classification report that follows from it."""

from typing import NamedTuple

import numpy as np

from segscore import limits
from segscore.arrays import Array, Ints
from segscore.catalogue.intermediates import Counts
from segscore.catalogue.metrics import METRICS
from segscore.errors import InputError
from segscore.options.labels import Key
from segscore.table.parts import PerCase, merged_confusion
from segscore.table.scores import ScoreTable

_SUMMARY_KEYS = ("accuracy", "macro avg", "weighted avg")


class Confusion(NamedTuple):
    labels: list[Key]
    counts: Ints  # the reference in rows, the prediction in columns


def voxels_by_classes(table: ScoreTable) -> list[tuple[int, int, int]]:
    """Over all cases: the reference's class, the predicted class and their voxels."""
    if table.confusion is None:
        return []

    def summed(records: Array) -> Array:
        return merged_confusion(PerCase(np.array([0, records.size]), records)).records

    parts = [summed(part.records) for part in table.confusion.in_parts()]
    rows: list[tuple[int, int, int]] = summed(np.concatenate(parts)).tolist() if parts else []
    return rows


def confusion(table: ScoreTable) -> Confusion:
    """Every value in the masks is a class, 0 included. `labels` can name classes and merge them."""
    if table.confusion is None:
        raise InputError("these results were saved without their confusion counts; score the masks again")
    rows = voxels_by_classes(table)
    held = sorted({place for row in rows for place in row[:2]})
    if any(table.classes[place].is_overlap for place in held):
        raise InputError("labels overlap in these masks, so a voxel has no one class for a confusion matrix")
    labels = list(dict.fromkeys(table.classes[place].key for place in held))
    limits.check(len(labels), limits.CONFUSION_CLASSES, "classes in a confusion matrix")
    place_of = {label: place for place, label in enumerate(labels)}
    counts = np.zeros((len(labels), len(labels)), np.int64)
    for reference, prediction, voxels in rows:
        counts[place_of[table.classes[reference].key], place_of[table.classes[prediction].key]] += voxels
    return Confusion(labels, counts)


def classification(matrix: Confusion) -> dict[str, dict[str, float] | float]:
    """What scikit-learn's classification_report gives with output_dict=True and zero_division=0."""
    tp, support, predicted = matrix.counts.diagonal(), matrix.counts.sum(axis=1), matrix.counts.sum(axis=0)
    counts = Counts(tp, predicted - tp, support - tp, support.sum() - support - predicted + tp)
    headings = {"precision": "precision", "recall": "recall", "f1-score": "f1"}
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = {heading: np.nan_to_num(METRICS[name].formula(counts)) for heading, name in headings.items()}
        report: dict[str, dict[str, float] | float] = {}
        for place, label in enumerate(matrix.labels):
            key = f"{label} (class)" if label in _SUMMARY_KEYS else str(label)
            ratios = {heading: float(column[place]) for heading, column in columns.items()}
            report[key] = ratios | {"support": int(support[place])}
        report["accuracy"] = float(tp.sum() / support.sum())
        for name, weights in (("macro avg", np.ones(tp.size)), ("weighted avg", support)):
            averages = {heading: float((column * weights).sum() / weights.sum()) for heading, column in columns.items()}
            report[name] = averages | {"support": int(support.sum())}
    return report
