"""Results as nnU-Net's summary.json."""

import json
import math
from collections.abc import Mapping, Sequence

import numpy as np

from segscore.arrays import Array
from segscore.catalogue.intermediates import Counts
from segscore.catalogue.metrics import METRICS
from segscore.errors import InputError
from segscore.results.statistics import mean_defined
from segscore.results.summary import Summary
from segscore.table.parts import Label
from segscore.table.stored import Record


def nnunet_summary(summary: Summary, files: Mapping[str, Sequence[str | None]]) -> str:
    """The summary.json of nnU-Net 2, which is not strict JSON: it holds NaN."""
    summary.require_averages()
    scores, counts = summary.table, summary.table.all_counts()
    if counts is None or scores.repeats:
        raise InputError("nnU-Net's summary needs the counts of one run; score the masks again")
    tables = _nnunet_metrics(counts)
    keys = list(map(_nnunet_key, scores.labels))
    means = {name: mean_defined(table, 0) for name, table in tables.items()}
    foreground = [place for place, key in enumerate(keys) if key != "0"]

    def by_label(row: dict[str, Array]) -> Record:
        return {key: {name: values[place].item() for name, values in row.items()} for place, key in enumerate(keys)}

    per_case = []
    for row, case in enumerate(scores.cases):
        reference_file, prediction_file = files.get(case, (None, None))
        metrics = by_label({name: table[row] for name, table in tables.items()})
        per_case.append({"metrics": metrics, "prediction_file": prediction_file, "reference_file": reference_file})
    per_case.sort(key=lambda case: str(case["reference_file"]))  # as nnU-Net lists them
    overall = {name: float(mean[foreground].mean()) if foreground else math.nan for name, mean in means.items()}
    record = {"foreground_mean": overall, "mean": by_label(means), "metric_per_case": per_case}
    return json.dumps(record, indent=4, sort_keys=True) + "\n"


def _nnunet_metrics(counts: Counts) -> dict[str, Array]:
    tp, fp, fn, tn = np.array(counts[:4], np.int64)
    with np.errstate(invalid="ignore"):
        dice, iou = np.asarray(METRICS["dice"].formula(counts)), np.asarray(METRICS["iou"].formula(counts))
    return {"Dice": dice, "IoU": iou, "TP": tp, "FP": fp, "FN": fn, "TN": tn, "n_pred": tp + fp, "n_ref": tp + fn}


def _nnunet_key(label: Label) -> str:
    """nnU-Net knows a label by its value, and a region by the tuple of its values."""
    if not label.values:
        return str(label.key)
    return str(label.values if label.is_region else label.values[0])
