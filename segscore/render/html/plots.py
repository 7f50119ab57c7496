"""The report's plots, as inline SVG."""

import contextlib
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter

from segscore.arrays import Floats
from segscore.catalogue.metrics import AnyMetric, dice
from segscore.render.document import heading, printable
from segscore.results.confusion import Confusion
from segscore.results.contest import Record
from segscore.results.statistics import SIGNIFICANCE, mean_defined
from segscore.table.scores import ScoreTable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#666666", "#f0e442")
MOST_LABELS = 200
_WIDTH = 4.8  # inches: a phone shows the text at a readable size, and a wide screen three plots
_VECTOR_POINTS = 1000  # more are drawn as one picture
_STYLE: Any = {
    "axes.edgecolor": "#c5cbd3",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.axisbelow": True,
    "font.family": "sans-serif",
    "font.size": 9,
    "grid.color": "#e9ecf0",
    "svg.fonttype": "none",
    "svg.hashsalt": "segscore",  # the same input gives the same file
    "text.parse_math": False,
    "text.usetex": False,
    "xtick.color": "#c5cbd3",
    "xtick.labelcolor": "#39424e",
    "ytick.color": "#c5cbd3",
    "ytick.labelcolor": "#39424e",
}

Models = Mapping[str, ScoreTable]


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


@contextlib.contextmanager
def style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
        yield


def _short(name: object) -> str:
    text = printable(name)
    return text if len(text) <= 28 else f"{text[:13]}…{text[-14:]}"


def _axes(height: float, names: Sequence[object] = (), below: float = 0.5) -> Any:
    """Axes with a row per name. Fixed margins: a layout engine would draw every point twice."""
    left = 0.25 + 0.07 * max(len(_short(name)) for name in names) if names else 0.65
    figure = Figure((_WIDTH, height + below + 0.25))
    total = figure.get_figheight()
    axes = figure.add_axes((left / _WIDTH, below / total, 1 - (left + 0.2) / _WIDTH, height / total))
    if names:
        axes.set_yticks([])  # text is many times cheaper than ticks
        for row, name in enumerate(names):
            axes.text(-0.02, row, _short(name), ha="right", va="center", transform=axes.get_yaxis_transform())
        axes.set_ylim(len(names) - 0.5, -0.5)
    return axes


def _svg(axes: Any, dpi: int = 130) -> Markup:
    text = io.StringIO()
    axes.figure.savefig(text, format="svg", dpi=dpi, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])


def _dots(axes: Any, x: Floats, y: Floats, place: int, marker: str = "o", crowd: int = 0) -> None:
    is_dense = crowd > _VECTOR_POINTS
    size, alpha = (1.5, 0.35) if crowd > 20 * _VECTOR_POINTS else (3.6, 0.6)
    edge = 0.9 * (marker == "x")
    axes.plot(x, y, marker, ms=size + edge, mew=edge, alpha=alpha, color=colour(place), rasterized=is_dense)


def label_strips(models: Models, metric: AnyMetric) -> Markup:
    """Every case as a dot, a strip per label and model."""
    first = next(iter(models.values()))
    labels = first.keys[:MOST_LABELS]
    axes = _axes(
        max(0.7, len(labels) * (0.1 + 0.09 * len(models) if len(labels) < 30 else 0.14 + 0.03 * len(models))), labels
    )
    thickness, rows = 0.8 / len(models), np.arange(len(labels))
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, (len(first.cases), 1)) * thickness
    for row in rows[1::2]:
        axes.axhspan(row - 0.5, row + 0.5, color="#f5f6f8", lw=0, zorder=0)
    for place, table in enumerate(models.values()):
        values, penalised = table.values_of(metric)[:, rows], table.penalised(metric)[:, rows]
        centres = rows - 0.4 + thickness * (place + 0.5)
        shown = np.isfinite(values) & table.listed[:, rows]
        for marker, chosen in (("o", shown & ~penalised), ("x", shown & penalised)):
            _dots(axes, values[chosen], (centres + jitter)[chosen], place, marker, values.size * len(models))
        axes.vlines(
            mean_defined(values, 0), centres - thickness / 2, centres + thickness / 2, color="#1c232c", lw=1.3, zorder=3
        )
    high = axes.dataLim.xmax
    if metric.kind == "distance" and high > 30 * np.nanmedian(np.append(first.values_of(metric), high / 100)) > 0:
        linear_up_to = 10 ** np.floor(np.log10(high / 100))
        axes.set_xscale("symlog", linthresh=linear_up_to)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlim(-linear_up_to / 10, high * 1.3)
    axes.tick_params(labeltop=len(labels) > 15)
    axes.grid(axis="x")
    axes.set_xlabel(heading(metric, first))
    return _svg(axes, 130 if len(labels) < 30 else 96)


def _log_x(axes: Any, label: str) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:,.12g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    low, high = axes.get_xlim()
    if high < 100 * low:
        axes.set_xlim(10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high)))
    axes.locator_params(axis="x", numticks=5)
    axes.set(xlabel=label, ylim=(-0.03, 1.03))
    axes.grid()


def dice_by_size(models: Models) -> Markup | None:
    axes, first = _axes(2.8), next(iter(models.values()))
    for place, table in enumerate(models.values()):
        counts = table.all_counts()
        if counts is None or not (present := counts.tp + counts.fn > 0).any():
            return None
        sizes = (counts.tp + counts.fn) * (counts.voxel_size if first.size_unit else 1) / (len(table.repeats) or 1)
        with np.errstate(invalid="ignore"):
            _dots(axes, sizes[present], dice(counts)[present], place, crowd=present.sum() * len(models))
    _log_x(axes, f"Size in the reference ({first.size_unit or 'voxels'})")
    axes.set_ylabel("Dice")
    return _svg(axes)


def detection_by_size(models: Models) -> Markup | None:
    axes, first = _axes(2.8), next(iter(models.values()))
    for place, table in enumerate(models.values()):
        if table.objects is None or table.objects.records["is_predicted"].all():
            return None
        objects = table.objects.where(~table.objects.records["is_predicted"])
        sizes = objects.records["voxels"] * (table.facts["voxel_size"][objects.cases] if first.size_unit else 1)
        found = objects.records["is_matched"]
        edges = np.geomspace(sizes.min() * 0.99, sizes.max() * 1.01, min(9, 2 + sizes.size // 8))
        counts, hits = np.histogram(sizes, edges)[0], np.histogram(sizes[found], edges)[0]
        middles, counts, hits = (np.sqrt(edges[1:] * edges[:-1])[counts > 0], counts[counts > 0], hits[counts > 0])
        axes.plot(middles, hits / counts, "o-", ms=4, color=colour(place))
    for middle, count in zip(middles, counts, strict=True):
        axes.text(middle, 1.05, f"{count:,}", ha="center", color="#66707c", size=8)
    _log_x(axes, f"Object size ({first.size_unit or 'voxels'})")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylabel("Objects found")
    return _svg(axes)


def _heat_map(shares: Floats, rows: Sequence[object], columns: Sequence[object], titles: tuple[str, str]) -> Markup:
    """Rows of shares. Small maps carry their numbers."""
    is_large = len(rows) > 30
    longest = max(len(_short(name)) for name in columns)
    is_slanted = longest * len(columns) > 36 and not is_large
    names = [""] * len(rows) if is_large else rows
    axes = _axes(min(3.6, 0.4 * len(rows) + 0.2), names, 0.5 + 0.05 * longest * is_slanted)
    box = axes.get_position()
    axes.set_position((box.x0 + 0.06, box.y0, box.width - 0.06, box.height))
    axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1), aspect="auto", interpolation="none")
    ticks = range(0, len(columns), len(columns) // 8 if is_large else 1)
    axes.set_xticks(ticks, [_short(columns[tick])[: 6 if is_large else None] for tick in ticks])
    if is_slanted:
        axes.set_xticks(ticks, axes.get_xticklabels(), rotation=40, ha="right", rotation_mode="anchor")
    if is_large:
        axes.set_yticks(ticks, [_short(rows[tick])[:6] for tick in ticks], size=6)
    for row, column in zip(*np.nonzero(shares >= 0.005), strict=True) if len(rows) <= 12 else ():
        share = shares[row, column]
        axes.text(
            column, row, f"{share:.0%}", ha="center", va="center", size=8, color="white" if share > 0.4 else "#1c232c"
        )
    axes.figure.text(0.005, box.y0 + box.height / 2, titles[0], rotation=90, va="center")
    axes.set_xlabel(titles[1])
    return _svg(axes)


def confusion_map(matrix: Confusion) -> Markup:
    shares = matrix.counts / np.maximum(matrix.counts.sum(axis=1, keepdims=True), 1)
    return _heat_map(shares, matrix.labels, matrix.labels, ("Reference", "Prediction"))


def rank_map(ranking: Sequence[Record], metric: AnyMetric) -> Markup:
    shares = np.array([entry["rank_shares"] for entry in ranking])
    models = [entry["model"] for entry in ranking]
    return _heat_map(shares, models, range(1, len(ranking) + 1), ("", f"Rank by {metric.title}"))


def differences(pairs: Sequence[Record], title: str) -> Markup:
    """Each pair's mean difference with its interval. A filled dot is one that the test supports."""
    axes = _axes(max(0.6, 0.28 * len(pairs)), [f"{pair['a']} − {pair['b']}" for pair in pairs])
    axes.axvline(0, color="#66707c", lw=0.8)
    for row, pair in enumerate(pairs):
        axes.plot([pair["ci_low"], pair["ci_high"]], [row, row], color=COLOURS[0], lw=1.6)
        fill = COLOURS[0] if pair["p_adjusted"] < SIGNIFICANCE else "white"
        axes.plot(pair["difference"], row, "o", color=COLOURS[0], mfc=fill, ms=6)
    axes.grid(axis="x")
    axes.locator_params(axis="x", nbins=5)
    axes.set_xlabel(f"Difference in {title}")
    return _svg(axes)
