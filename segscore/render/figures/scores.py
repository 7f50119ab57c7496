"""Figures of every case: per label, against size, and of volumes."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from segscore.arrays import Floats
from segscore.catalogue.metrics import AnyMetric
from segscore.errors import InputError
from segscore.render.document import heading
from segscore.render.figures.canvas import INK, LINE, SOFT, Panel, compose, lines_of, look, row_height
from segscore.render.units import in_readable_sizes
from segscore.results.agreement import agreement, volumes
from segscore.results.statistics import mean_defined
from segscore.table.scores import ScoreTable

Models = Mapping[str, ScoreTable]  # all with the same labels
MOST_LABELS = 200
MOST_VOLUME_PANELS = 12
_VECTOR_POINTS = 1000  # more are drawn as one picture
_TALL = 15  # labels, above which the axis is shown at the top too
_INFINITE_AT = 1.045  # of the axes' width
_PENALTY = {"marker": "x", "markeredgewidth": 0.8}


def _key(models: Models) -> list[tuple[str, dict[str, Any]]]:
    return [(model or "case", look(place)) for place, model in enumerate(models)]


def _dots(axes: Any, x: Floats, y: Floats, crowd: int, **properties: Any) -> None:
    size, alpha = (1.2, 0.35) if crowd > 20 * _VECTOR_POINTS else (2.8, 0.65)
    properties = {"markersize": size, "alpha": alpha, "markeredgewidth": 0} | properties
    axes.plot(x, y, linestyle="", rasterized=crowd > _VECTOR_POINTS, **properties)


def by_label(models: Models, metrics: Sequence[AnyMetric]) -> Figure:
    """Every case as a dot, in a strip per label and model."""
    first = next(iter(models.values()))
    names = [lines_of(key) for key in first.keys[:MOST_LABELS]]
    step = 0.08 + 0.07 * len(models) if len(names) < 30 else 0.08 + 0.025 * len(models)
    height, above = max(0.6, len(names) * row_height(names, step)), 0.22 if len(names) > _TALL else 0.12
    panels = []
    for metric in metrics:
        panels.append(Panel(functools.partial(_draw_strips, models=models, metric=metric), height, names, above=above))
    key = [*_key(models), ("mean", {"marker": "|", "color": INK, "markersize": 7})]
    if any(table.penalised(metric).any() for table in models.values() for metric in metrics):
        key.append(("in only one mask", {"color": SOFT} | _PENALTY))
    return compose(panels, key)


def _draw_strips(axes: Any, models: Models, metric: AnyMetric) -> None:
    first = next(iter(models.values()))
    rows = np.arange(min(len(first.labels), MOST_LABELS))
    thickness, crowd = 0.8 / len(models), rows.size * len(first.cases) * len(models)
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, (len(first.cases), 1)) * thickness
    at_the_edge, finite = axes.get_yaxis_transform(), []
    axes.hlines(rows[1:] - 0.5, 0, 1, color="#e3e6ea", linewidth=0.5, transform=at_the_edge)
    for place, table in enumerate(models.values()):
        values, penalised = table.values_of(metric)[:, rows], table.penalised(metric)[:, rows]
        centres = rows - 0.4 + thickness * (place + 0.5)
        heights, is_shown = centres + jitter, np.isfinite(values) & table.listed[:, rows]
        _dots(axes, values[is_shown & ~penalised], heights[is_shown & ~penalised], crowd, **look(place))
        _dots(axes, values[is_shown & penalised], heights[is_shown & penalised], crowd, **look(place) | _PENALTY)
        if np.isinf(values).any():
            beyond = heights[np.isinf(values)]
            edge = {"transform": at_the_edge, "clip_on": False, "alpha": 1} | look(place) | _PENALTY
            _dots(axes, np.full(beyond.size, _INFINITE_AT), beyond, beyond.size, **edge)
            axes.text(_INFINITE_AT, -0.5, "∞", ha="center", va="bottom", transform=at_the_edge)
        means = mean_defined(values, 0)
        means[np.isinf(means) | (table.unit(metric) is None)] = np.nan
        axes.vlines(means, centres - thickness / 2, centres + thickness / 2, color=INK, linewidth=1, zorder=3)
        finite.append(values[is_shown])
    _scale_x(axes, np.concatenate(finite), metric)
    axes.tick_params(labeltop=rows.size > _TALL)
    axes.grid(axis="x")
    axes.set_xlabel(lines_of(heading(metric, first), 36))


def _scale_x(axes: Any, values: Floats, metric: AnyMetric) -> None:
    """A few far distances would squeeze all others into one line."""
    high = values.max(initial=0)
    if metric.kind == "distance" and values.size and high > 30 * max(np.median(values), high / 100):
        linear_up_to = 10 ** np.floor(np.log10(high / 100))
        axes.set_xscale("symlog", linthresh=linear_up_to)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlim(-linear_up_to / 10, high * 1.3)
    else:
        _plain_ticks(axes.xaxis, np.abs(values).max(initial=0))


def _plain_ticks(axis: Any, largest: float) -> None:
    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(EngFormatter(sep="") if largest >= 10_000 else "{x:g}")


def _log_x(axes: Any, label: str) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.set_xlim(10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high)))
    axes.xaxis.set_major_locator(LogLocator(numticks=6))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(lambda value, _: EngFormatter(sep="")(value) if value >= 1000 else f"{value:g}")
    axes.set_xlabel(label)
    axes.grid()


def _with_readable_sizes(models: Models) -> Models:
    return {model: in_readable_sizes(table, next(iter(models.values()))) for model, table in models.items()}


def by_size(models: Models, metrics: Sequence[AnyMetric]) -> Figure:
    """A dot per case and label that the reference holds."""
    models = _with_readable_sizes(models)
    first = next(iter(models.values()))
    if not volumes(first)[0].any():
        raise InputError("the references hold no label, so there are no sizes to plot")

    def draw(axes: Any, metric: AnyMetric) -> None:
        for place, table in enumerate(models.values()):
            sizes, values = volumes(table)[0], table.values_of(metric)
            is_shown = (sizes > 0) & np.isfinite(values)
            _dots(axes, sizes[is_shown], values[is_shown], is_shown.sum() * len(models), **look(place))
            beyond = sizes[(sizes > 0) & np.isinf(values)]
            if beyond.size:
                edge = {"transform": axes.get_xaxis_transform(), "clip_on": False} | look(place) | _PENALTY
                _dots(axes, beyond, np.full(beyond.size, 1.02), beyond.size, **edge)
                axes.text(-0.02, 1.02, "∞", ha="right", va="center", transform=axes.transAxes)
        axes.update_datalim([(size, 0) for size in (sizes[sizes > 0].min(), sizes.max())])
        _log_x(axes, f"Size in the reference ({first.size_unit or 'voxels'})")
        _plain_ticks(axes.yaxis, max(map(abs, axes.get_ylim())))
        axes.set_ylabel(lines_of(heading(metric, first), 36))

    return compose([Panel(functools.partial(draw, metric=metric), 2.0, above=0.12) for metric in metrics], _key(models))


def detection(models: Models) -> Figure:
    """The share of the reference's objects that are found, in bins of size. Each bin's number is at the top."""
    found = {}
    for model, table in _with_readable_sizes(models).items():
        all_objects = [one.objects for one in table.repeats or [table] if one.objects]
        parts = [objects.where(~objects.records["is_predicted"]) for objects in all_objects]
        if not any(part.records.size for part in parts):
            raise InputError("there are no objects in the references; score the masks with `--instances`")
        voxel_sizes = table.facts["voxel_size"] if table.size_unit else np.ones(len(table.cases))
        sizes = np.concatenate([part.records["voxels"] * voxel_sizes[part.cases] for part in parts])
        found[model] = sizes, np.concatenate([part.records["is_matched"] for part in parts]), len(parts)

    def draw(axes: Any) -> None:
        for place, (sizes, is_matched, repeats) in enumerate(found.values()):
            edges = np.geomspace(sizes.min() * 0.99, sizes.max() * 1.01, min(8, 2 + sizes.size // repeats // 8))
            counts, hits = np.histogram(sizes, edges)[0], np.histogram(sizes[is_matched], edges)[0]
            middles = np.sqrt(edges[1:] * edges[:-1])[counts > 0]
            axes.plot(middles, hits[counts > 0] / counts[counts > 0], markersize=3.5, linewidth=1, **look(place))
        for middle, count in zip(middles, counts[counts > 0] // repeats, strict=True):
            axes.text(middle, 1.06, f"{count:,}", ha="center", color=SOFT, size=6)
        _log_x(axes, f"Object size ({table.size_unit or 'voxels'})")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set(ylabel="Objects found", ylim=(-0.03, 1.03))

    return compose([Panel(draw, 2.0, above=0.2)], _key(models))


def bland_altman(models: Models, columns: Sequence[int]) -> Figure:
    """A panel per label, over the cases that hold it on either side."""
    models = _with_readable_sizes(models)
    first = next(iter(models.values()))
    sizes = {model: volumes(table) for model, table in models.items()}
    below = 0.46 + LINE * sum(lines_of(f"{model}: {'0' * 44}", 60).count("\n") + 1 for model in models)
    panels = []
    for column in columns:
        draw = functools.partial(_draw_agreement, sizes=sizes, column=column, unit=first.size_unit or "voxels")
        panels.append(Panel(draw, 1.6, title=str(first.keys[column]), below=below))
    line = {"color": SOFT, "linewidth": 0.8}
    lines = [("bias", line | {"linestyle": "-"}), ("limits of agreement", line | {"linestyle": "--"})]
    return compose(panels, [*_key(models), *lines])


def _draw_agreement(axes: Any, sizes: Mapping[str, tuple[Floats, Floats]], column: int, unit: str) -> None:
    axes.axhline(0, color=SOFT, linewidth=0.5)
    lines_below = 0
    for place, (model, (references, predictions)) in enumerate(sizes.items()):
        is_held = references[:, column] + predictions[:, column] > 0
        reference, prediction = references[is_held, column], predictions[is_held, column]
        _dots(axes, (reference + prediction) / 2, prediction - reference, reference.size * len(sizes), **look(place))
        found = agreement(reference, prediction)
        for level, dashes in ((found.bias, "-"), (found.low, "--"), (found.high, "--")):
            if np.isfinite(level):
                axes.axhline(level, color=look(place)["color"], linestyle=dashes, linewidth=0.7)
                axes.plot(1, level, markersize=3, clip_on=False, transform=axes.get_yaxis_transform(), **look(place))
        numbers = f"bias {found.bias:.3g} [{found.low:.3g}, {found.high:.3g}], ICC {found.icc:.3f}"
        text, offset = lines_of(f"{model}: {numbers}" if model else numbers, 60), (-34, -30 - 72 * LINE * lines_below)
        axes.annotate(text, (0, 0), offset, "axes fraction", "offset points", va="top", size=6.5)
        lines_below += text.count("\n") + 1
    for axis, limits in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
        _plain_ticks(axis, max(map(abs, limits)))
    axes.set(xlabel=f"Mean of both ({unit})", ylabel=f"Prediction − reference ({unit})")
