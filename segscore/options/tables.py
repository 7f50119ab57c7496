"""The one reader of tables: of labels, of cases and of patients, as spreadsheets and people save them."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from segscore import limits
from segscore.errors import InputError

TABLE_ENDINGS = (".csv", ".tsv", ".txt")
Headings = Mapping[str, Sequence[str]]  # for each role of a column, the words that may head it, the likeliest first


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell]


def read_text(path: Path) -> str:
    try:
        limits.check(path.stat().st_size, limits.TABLE_BYTES, f"bytes in {path}")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if "\0" in text:  # as in UTF-16
        raise InputError(f"{path}: it is not UTF-8 text; save it as CSV UTF-8")
    return text


def read_rows(path: Path, text: str | None = None) -> list[Row]:
    """The rows that hold anything but a comment, with their cells trimmed."""
    text = read_text(path) if text is None else text
    try:
        readings = {delimiter: _split(text, delimiter) for delimiter in "\t;,|"}
    except csv.Error as error:
        raise InputError(f"{path}: {error}; is a quote left open?") from None
    # csv.Sniffer is misled by titles and by commas within names, so take what splits the most rows.
    delimiter = max(readings, key=lambda one: sum(len(row.cells) > 1 for row in readings[one]))
    rows, first_line = [], 1
    for line, cells in readings[delimiter]:
        for cell in cells:
            swallowed = cell.strip().partition("\n")[2]
            if delimiter in swallowed or (swallowed and len(cells) == 1):
                raise InputError(f"{path}: line {first_line}: a quote is left open, and swallows the next lines")
        trimmed = [" ".join(cell.split()) for cell in cells]
        if any(trimmed) and not re.match(r"#(\s|#|$)|sep=.?$", trimmed[0]):
            rows.append(Row(first_line, trimmed))
        first_line = line + 1
    return rows


def _split(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return [Row(reader.line_num, cells) for cells in reader]


def as_heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def headed_columns(row: Row, headings: Headings) -> dict[str, list[int]]:
    """For each role that a row of headings has, its possible columns."""
    words = list(map(as_heading, row.cells))
    found = {}
    for role, known in headings.items():
        columns = [column for word in known for column, own in enumerate(words) if own == word]
        if columns:
            found[role] = columns
    return found


def below(rows: Sequence[Row], place: int) -> list[Row]:
    """The data under a row of headings, which joined files repeat."""
    return [row for row in rows[place + 1 :] if row.cells != rows[place].cells]
