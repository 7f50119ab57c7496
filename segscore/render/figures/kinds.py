"""A figure by the name of its kind, and as a file."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from segscore.catalogue.metrics import AnyMetric
from segscore.errors import InputError, UsageError
from segscore.options.styles import PLOTS
from segscore.render.figures import comparisons, scores
from segscore.render.figures.canvas import style
from segscore.render.score_tables import scored_by_any
from segscore.results.confusion import confusion
from segscore.results.contest import Contest
from segscore.results.summary import Summary
from segscore.table.joining import all_labels
from segscore.wording import suggestion

ENDINGS = (".pdf", ".svg", ".png")
_NO_DATES = {"pdf": {"CreationDate": None}, "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")), "png": {}}


def with_shared_labels(summaries: Mapping[str, Summary]) -> scores.Models:
    """Each model's table with the labels that any of them has scores for."""
    held = scored_by_any(summaries.values())
    labels = [label for label in all_labels([one.table for one in summaries.values()]) if label.key in held]
    return {model: summary.table.with_labels(labels) for model, summary in summaries.items()}


def make_figure(
    kind: str, summaries: Mapping[str, Summary], contest: Contest | None, metrics: Sequence[AnyMetric]
) -> Figure:
    if kind not in PLOTS:
        raise UsageError(f"there is no plot {kind}{suggestion(kind, PLOTS)}")
    for summary in (contest.own if contest else summaries).values():
        summary.require_averages()
    models = with_shared_labels(summaries)
    labels = len(next(iter(models.values())).labels)
    if not labels:
        raise InputError("no mask holds any label, so there is nothing to plot")
    with style():
        if kind == "labels":
            return scores.by_label(models, metrics)
        if kind == "size":
            return scores.by_size(models, metrics)
        if kind == "detection":
            return scores.detection(models)
        if kind == "volumes":
            if labels > scores.MOST_VOLUME_PANELS:
                raise UsageError(
                    f"volumes get a panel per label; choose up to {scores.MOST_VOLUME_PANELS} with `--labels`"
                )
            return scores.bland_altman(models, np.arange(labels).tolist())
        if kind == "confusion":
            return comparisons.confusion_maps({model: confusion(one.table) for model, one in summaries.items()})
        if contest is None:
            raise UsageError(f"a plot of {kind} needs two or more models")
        if kind == "differences":
            return comparisons.differences(contest, metrics)
        return comparisons.rank_shares(contest, metrics)


def figure_format(path: Path) -> str:
    if path.suffix.lower() not in ENDINGS:
        raise UsageError(
            f"{path}: the ending of a figure's file chooses its format, and must be one of {', '.join(ENDINGS)}"
        )
    return path.suffix.lower()[1:]


def figure_bytes(figure: Figure, format: str, dpi: float = 300) -> bytes:
    """The same input gives the same bytes."""
    content, dpi = io.BytesIO(), min(dpi, 30_000 / figure.get_figheight())
    with style():
        figure.savefig(content, format=format, dpi=dpi, metadata=_NO_DATES[format])
    return content.getvalue()
