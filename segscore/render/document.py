"""Tables and paragraphs, before any markup. The terminal, Markdown, LaTeX and HTML all render these."""

import math
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from rich.cells import cell_len

from segscore.catalogue.metrics import AnyMetric
from segscore.table.scores import ScoreTable
from segscore.wording import listing

PENALTY_MARK = "†"
UNDEFINED = "–"


class Cell(NamedTuple):
    text: str
    detail: str = ""  # a spread or an interval, which a narrow terminal may drop
    best: bool = False

    @property
    def full(self) -> str:
        return f"{self.text} {self.detail}".strip()


class TextTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    name_columns: int = 1  # leading columns of text, repeated when the table is split
    summary_rows: int = 0  # trailing rows, set apart
    keeps_details: bool = False  # however narrow the terminal
    on_details: str = ""  # the part of the caption that explains them

    def without_details(self) -> "TextTable":
        rows = [[cell._replace(detail="") for cell in row] for row in self.rows]
        return self._replace(rows=rows, caption=self.caption.replace(self.on_details, ""))

    def split(self, width: int) -> Iterator["TextTable"]:
        """Tables of as many columns as fit in `width` characters."""
        cells = [self.header, *([cell.full for cell in row] for row in self.rows)]
        widths = [max(map(cell_len, column)) + 2 for column in zip(*cells, strict=True)]
        names = list(range(self.name_columns))
        room = width + 2 - min(sum(widths[: self.name_columns]), width // 2)
        blocks: list[list[int]] = [[]]
        for column in range(self.name_columns, len(widths)):
            if blocks[-1] and sum(widths[one] for one in blocks[-1]) + widths[column] > room:
                blocks.append([])
            blocks[-1].append(column)
        for block in blocks:
            yield self._replace(
                title=self.title if block is blocks[0] else f"{self.title} (continued)",
                header=[self.header[column] for column in names + block],
                rows=[[row[column] for column in names + block] for row in self.rows],
                caption=self.caption if block is blocks[-1] else "",
            )


Document = list[TextTable | str]


def reworded(document: Document, reword: Callable[[str], str]) -> Document:
    """With each paragraph changed."""
    return [reword(block) if isinstance(block, str) else block for block in document]


def printable(text: object) -> str:
    """Spell out control characters, so that a name cannot steer a terminal or break a row."""
    if str(text).isprintable():
        return str(text)
    letters = list(str(text))
    for place, letter in enumerate(letters):
        if unicodedata.category(letter) in ("Cc", "Cf", "Cs", "Zl", "Zp"):
            letters[place] = ascii(letter)[1:-1]
    return "".join(letters)


def cells(*texts: object) -> list[Cell]:
    return [Cell(str(text)) for text in texts]


def number(value: float, metric: AnyMetric | None = None, sign: str = "") -> str:
    if math.isnan(value):
        return UNDEFINED
    if metric is None or metric.kind in ("ratio", "bits"):
        return f"{value:{sign}.4f}"
    if metric.kind == "count" and value % 1 == 0:
        return f"{value:{sign},.0f}"
    return f"{value:{sign}.3g}" if 0 < abs(value) < 0.1 else f"{value:{sign},.2f}"


def span(low: float, high: float, metric: AnyMetric) -> str:
    return "" if math.isnan(low) else f"[{number(low, metric)}, {number(high, metric)}]"


def marked(value: float, metric: AnyMetric, penalties: float) -> str:
    return number(value, metric) + (PENALTY_MARK if penalties and not math.isnan(value) else "")


def heading(metric: AnyMetric, table: ScoreTable) -> str:
    """The title with its unit, and with the tolerance that was used."""
    title, unit = metric.title, table.unit(metric)
    if metric.has_tolerance:
        title += f" at {tolerance_of(metric, table)}"
    return f"{title} ({unit})" if unit else title


def tolerance_of(metric: AnyMetric, table: ScoreTable, most: int = 4) -> str:
    given = table.settings["tolerance"] if metric.tolerance is None else metric.tolerance
    unit = {"px": "px", None: "mm or px"}.get(table.length_unit, "mm")
    if not isinstance(given, Mapping):
        return f"{given or 0:.4g} {unit}"
    return listing((f"{value:.4g} {unit} for {label or 'the rest'}" for label, value in given.items()), most)
