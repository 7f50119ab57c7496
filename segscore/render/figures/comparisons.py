"""Figures of paired differences, and maps of shares: of ranks, and of confused classes."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from segscore import limits
from segscore.arrays import Floats
from segscore.catalogue.metrics import AnyMetric
from segscore.errors import InputError
from segscore.render.comparison_tables import per_image_pairs
from segscore.render.document import heading
from segscore.render.figures.canvas import FONT, INK, LINE, SOFT, Panel, compose, lines_of, look, row_height, text_width
from segscore.results.confusion import Confusion
from segscore.results.contest import Contest
from segscore.results.statistics import SIGNIFICANCE

MOST_CLASSES = 200
_SHADES = PowerNorm(0.5, 0, 1)


def differences(contest: Contest, metrics: Sequence[AnyMetric]) -> Figure:
    """Each pair's mean difference per image, with its interval."""
    colour = look(0)["color"]

    def draw(axes: Any, metric: AnyMetric) -> None:
        axes.axvline(0, color=SOFT, linewidth=0.7)
        for row, pair in enumerate(per_image_pairs(contest, metric)):
            fill = colour if pair["p_adjusted"] < SIGNIFICANCE else "white"
            if np.isinf(pair["difference"]):
                edge, side, text = (1, "right", "+∞") if pair["difference"] > 0 else (0, "left", "-∞")
                axes.text(edge, row, text, ha=side, va="center", transform=axes.get_yaxis_transform())
            axes.plot([pair["ci_low"], pair["ci_high"]], [row, row], color=colour, linewidth=1.2)
            axes.plot(pair["difference"], row, "o", color=colour, markerfacecolor=fill, markersize=4.5)
        axes.grid(axis="x")
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.set_xlabel(lines_of(f"Difference in {heading(metric, contest.first.table)}", 34))

    names = []
    for pair in per_image_pairs(contest, metrics[0]):
        name = f"{pair['a']} − {pair['b']}"
        names.append(lines_of(name) if len(name) <= 24 else f"{lines_of(pair['a'])}\n− {lines_of(pair['b'])}")
    height = max(0.5, len(names) * (row_height(names, 0.14) + 0.06))
    key = [
        ("adjusted p < 0.05", {"marker": "o", "color": colour}),
        ("not", {"marker": "o", "color": colour, "markerfacecolor": "white"}),
        ("95% interval", {"color": colour, "linestyle": "-"}),
    ]
    return compose([Panel(functools.partial(draw, metric=metric), height, names, below=0.5) for metric in metrics], key)


def rank_shares(contest: Contest, metrics: Sequence[AnyMetric]) -> Figure:
    """The share of bootstrap samples that give each model each rank. With no samples, the rank itself."""
    panels = []
    for metric in metrics:
        if metric.name not in contest.ranking:
            raise InputError(f"the models are not ranked by {metric.name}")
        ranking = contest.ranking[metric.name]
        shares = np.array([entry["rank_shares"] for entry in ranking])
        has_samples = not np.isnan(shares).any()
        if not has_samples:
            shares = np.eye(len(ranking))[[entry["rank"] - 1 for entry in ranking]]
        names, title = [entry["model"] for entry in ranking], f"Rank by {heading(metric, contest.first.table)}"
        panels.append(_map(shares, names, range(1, len(ranking) + 1), title, has_numbers=has_samples))
    return compose(panels, _shade_key("of resamples") if has_samples else [("its rank", _swatch(1))])


def confusion_maps(matrices: Mapping[str, Confusion]) -> Figure:
    """Each row shows how a reference class's voxels were predicted. A map grows until every name can be read."""
    panels = []
    for model, matrix in matrices.items():
        limits.check(len(matrix.labels), MOST_CLASSES, "classes in a figure")
        shares = matrix.counts / np.maximum(matrix.counts.sum(axis=1, keepdims=True), 1)
        panels.append(_map(shares, matrix.labels, matrix.labels, "Prediction", "Reference")._replace(title=model))
    return compose(panels, _shade_key("of a row"))


def _swatch(share: float) -> dict[str, Any]:
    return {"marker": "s", "color": matplotlib.colormaps["Blues"](_SHADES(share)), "markersize": 6}


def _shade_key(of_what: str) -> list[tuple[str, dict[str, Any]]]:
    return [(f"{share:.0%}", _swatch(share)) for share in (0.05, 0.25)] + [(f"100% {of_what}", _swatch(1))]


def _map(
    shares: Floats,
    rows: Sequence[object],
    columns: Sequence[object],
    below: str,
    beside: str = "",
    *,
    has_numbers: bool = True,
) -> Panel:
    is_large = len(rows) > 12
    font, letters = (FONT - 1, 40) if is_large else (FONT, 24)
    row_names, column_names = [lines_of(name, letters) for name in rows], [lines_of(name, letters) for name in columns]
    cell = row_height(row_names, 0.22) if not is_large else max(0.1, row_height(row_names, 0) - 0.025)
    is_upright = text_width(column_names, font) > (0.08 if is_large else 1.6 / len(columns))
    rotation = 90 if is_upright else 0
    depth = text_width(column_names, font) if is_upright else LINE

    def draw(axes: Any) -> None:
        axes.imshow(shares, cmap="Blues", norm=_SHADES, aspect="auto", interpolation="none")
        axes.set_xticks([])
        under = matplotlib.transforms.offset_copy(axes.get_xaxis_transform(), axes.figure, y=-0.04)
        for column, name in enumerate(column_names):
            axes.text(column, 0, name, ha="center", va="top", size=font, rotation=rotation, transform=under)
        axes.set_xlabel(lines_of(below, 36), labelpad=72 * depth + 6)
        if beside:
            axes.set_ylabel(beside, labelpad=72 * text_width(row_names, font) + 8)
        if is_large:  # lines that lead the eye from a cell to its names
            marks = np.arange(5, len(rows), 5) - 0.5
            axes.hlines(marks, -0.5, len(rows) - 0.5, color="#c5cbd3", linewidth=0.3)
            axes.vlines(marks, -0.5, len(rows) - 0.5, color="#c5cbd3", linewidth=0.3)
        elif has_numbers:
            for row, column in np.argwhere(shares >= 0.005).tolist():
                colour = "white" if shares[row, column] > 0.4 else INK
                percent = f"{100 * shares[row, column]:.0f}"
                axes.text(column, row, percent, ha="center", va="center", size=6, color=colour)

    least_width = len(columns) * (0.1 if is_large else 0.17)
    return Panel(
        draw,
        cell * len(rows),
        row_names,
        below=depth + 0.4,
        left=0.16 if beside else 0,
        least_width=least_width,
        font=font,
    )
