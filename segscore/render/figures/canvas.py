"""Panels one below the other, at the width of a paper's column, under one legend.

Margins follow from the widths of the names. A layout engine would draw every point twice.
"""

import contextlib
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from segscore.render.document import printable
from segscore.wording import wrapped

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers tell them apart in grey.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#444444", "#b8a800")
_MARKERS = "os^Dv<p*hPd"
INK, SOFT = "#1c232c", "#5d6875"
WIDTH = 3.4  # inches
FONT = 7.0  # points
LINE = 0.125  # inches for one line of text
_RIGHT_MARGIN = 0.22
_LEGEND_SPACING = {
    "handletextpad": 0.3,
    "columnspacing": 1.0,
    "labelspacing": 0.3,
    "handlelength": 1.4,
    "borderaxespad": 0.2,
}
_STYLE: Any = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#8a939e",
    "axes.formatter.useoffset": False,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.family": "sans-serif",
    "font.size": FONT,
    "grid.color": "#e3e6ea",
    "grid.linewidth": 0.5,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "segscore",  # the same input gives the same file
    "text.parse_math": False,
    "text.usetex": False,
}


class Panel(NamedTuple):
    draw: Callable[[Any], None]  # on its axes
    height: float  # inches, like the margins
    rows: Sequence[str] = ()  # names down its left side, the first at the top
    title: str = ""
    below: float = 0.42
    above: float = 0.06
    left: float = 0.0  # beside the names
    least_width: float = 0.0  # of its axes; the figure grows to give that
    font: float = FONT  # of the names


@contextlib.contextmanager
def style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # in an SVG the viewer draws the text, with its own fonts
        yield


def look(model: int) -> dict[str, Any]:
    """The colours and the markers repeat at different lengths, so that 88 models each have their own."""
    return {"color": _COLOURS[model % len(_COLOURS)], "marker": _MARKERS[model % len(_MARKERS)]}


def lines_of(name: object, letters: int = 24) -> str:
    """A long name is wrapped and never cut, because runs often differ in one letter of the middle."""
    return "\n".join(wrapped(printable(name)[:400], letters))


def text_width(texts: Sequence[str], font: float = FONT) -> float:
    """In inches, of the widest line."""
    lines = sorted({line for text in texts for line in text.split("\n")}, key=len)[-8:]
    properties = FontProperties(size=font)
    points = [text_to_path.get_text_width_height_descent(line, properties, False)[0] for line in lines]
    return max(points, default=0) / 72


def row_height(names: Sequence[str], least: float) -> float:
    return max(least, LINE * max((name.count("\n") + 1 for name in names), default=1))


def compose(panels: Sequence[Panel], key: Sequence[tuple[str, dict[str, Any]]] = ()) -> Figure:
    """`key` has the legend's names, each with the properties of its marker."""
    left = max(map(_left_margin, panels))
    width = max(WIDTH, left + _RIGHT_MARGIN + max(panel.least_width for panel in panels))
    names = [lines_of(name, 48) for name, _ in key]
    columns = max(1, min(len(key), int((width - 0.1) / (text_width(names) + 0.35))))
    legend_height = math.ceil(len(key) / columns) * (row_height(names, LINE) + 0.02) + 0.06 if key else 0
    height = legend_height + sum(map(_top_margin, panels)) + sum(panel.height + panel.below for panel in panels)

    figure, top = Figure((width, height)), height - legend_height
    for panel in panels:
        if panel.title:
            figure.text(0.05 / width, (top - 0.04) / height, lines_of(panel.title, 52), va="top", weight="bold")
        top -= _top_margin(panel) + panel.height
        axes = figure.add_axes((left / width, top / height, 1 - (left + _RIGHT_MARGIN) / width, panel.height / height))
        top -= panel.below
        axes.tick_params(labelsize=FONT, length=2, width=0.6, color=SOFT)
        panel.draw(axes)
        if panel.rows:
            _name_rows(axes, panel)
    if key:
        plain: dict[str, Any] = {"linestyle": "", "markersize": 4}
        handles = [Line2D([], [], **plain | properties) for _, properties in key]
        figure.legend(handles, names, loc="upper left", ncols=columns, frameon=False, **_LEGEND_SPACING)
    return figure


def _left_margin(panel: Panel) -> float:
    return panel.left + (text_width(panel.rows, panel.font) + 0.14 if panel.rows else 0.55)


def _top_margin(panel: Panel) -> float:
    return panel.above + (row_height([lines_of(panel.title, 52)], LINE) + 0.06 if panel.title else 0)


def _name_rows(axes: Any, panel: Panel) -> None:
    axes.set_yticks([])  # text is many times cheaper than ticks
    beside = matplotlib.transforms.offset_copy(axes.get_yaxis_transform(), axes.figure, x=-0.05)
    for row, name in enumerate(panel.rows):
        axes.text(0, row, name, ha="right", va="center", size=panel.font, linespacing=1.05, transform=beside)
    axes.set_ylim(len(panel.rows) - 0.5, -0.5)
