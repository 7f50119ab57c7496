"""Label files: nnU-Net's dataset.json, and tables of value, name and colour."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from segscore.errors import InputError
from segscore.options import parsers
from segscore.options.labels import Entry, LabelChoice, parse_labels
from segscore.options.tables import TABLE_ENDINGS, Row, read_rows, read_text

_BACKGROUND_NAMES = {"background", "bg", "clear label", "none", "unknown", "unlabeled", "unlabelled"}
_IGNORE_NAMES = {"ignore", "ignored", "void"}
_HEADINGS = {  # the likeliest first
    "value": ("value", "labelvalue", "pixelvalue", "labelid", "classid", "id", "index", "idx", "label", "class"),
    "name": ("name", "labelname", "classname", "structure", "organ", "label", "class", "description"),
    "colour": ("colour", "color", "rgb", "hex"),
    "red": ("r", "red"),
    "green": ("g", "green"),
    "blue": ("b", "blue"),
}


class _Columns(NamedTuple):
    value: int
    name: int | None
    colour: list[int]  # none, one, or red, green and blue


def parse_labels_or_file(value: Any) -> LabelChoice:
    if isinstance(value, LabelChoice):
        return value
    names_file = isinstance(value, str) and value.lower().endswith((".json", *TABLE_ENDINGS))
    if not names_file and not isinstance(value, os.PathLike):
        return parse_labels(value)
    path = Path(value)
    try:
        return _scored(_read_json(path) if path.suffix.lower() == ".json" else _read_table(path))
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _scored(choice: LabelChoice) -> LabelChoice:
    """Take out the rows that describe the background and the ignored value."""
    listed, ignored = [], []
    for label in choice.listed:
        name, (value, *others) = str(label.key).lower(), label.members
        if name in _IGNORE_NAMES and isinstance(value, int) and not others:
            ignored.append(value)
        elif not (label.members == (0,) and name in _BACKGROUND_NAMES):
            listed.append(label)
    return replace(choice, listed=tuple(listed), ignored=tuple(ignored))


def _read_json(path: Path) -> LabelChoice:
    content = json.loads(read_text(path))
    labels = content.get("labels", content) if isinstance(content, dict) else None
    if not isinstance(labels, dict):
        raise ValueError('it has no "labels" that map names to values, as nnU-Net\'s dataset.json does')
    if all(key.isdigit() and isinstance(name, str) for key, name in labels.items()):  # nnU-Net 1
        labels = {int(key): name for key, name in labels.items()}
    choice = parse_labels(labels)
    for label in choice.listed:
        if any(isinstance(member, str) for member in label.members):
            raise ValueError(f"the label {label.key} has no whole number for a value")
    return choice


def _read_table(path: Path) -> LabelChoice:
    columns, rows = _columns(read_rows(path))
    labels: dict[int, Entry] = {}
    colours: dict[int, int] = {}
    for row in rows:
        try:
            value = parsers.whole(_without_decimals(row.cell(columns.value)))
            if value in labels:
                raise ValueError(f"the value {value} is listed twice")
            labels[value] = Entry((columns.name is not None and row.cell(columns.name)) or value, (value,))
            if (colour := " ".join(map(row.cell, columns.colour)).strip()) and (
                colours.setdefault(parse_colour(colour), value) != value
            ):
                raise ValueError(f"the colour {colour} is listed twice")
        except ValueError as error:
            raise ValueError(f"line {row.line}: {error}") from None
    return LabelChoice("listed", tuple(labels.values()), colours)


def _without_decimals(cell: str) -> str:
    return re.sub(r"[.,]0{1,2}$", "", cell)  # three zeros could be a thousand


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.,]+", cell))


def _columns(rows: list[Row]) -> tuple[_Columns, list[Row]]:
    """The columns by their headings or, with none, in the order value, name, colour; and the data rows."""
    for place, row in enumerate(rows):
        headings = [re.sub("[^a-z]", "", cell.lower()) for cell in row.cells]
        found: dict[str, int] = {}
        for role, words in _HEADINGS.items():
            columns = [headings.index(word) for word in words if word in headings]
            if free := [column for column in columns if column not in found.values()]:
                found[role] = free[0]
        if "value" in found and len(found) > 1:
            channels = [found[role] for role in ("red", "green", "blue") if role in found]
            colour = [found["colour"]] if "colour" in found else channels
            return _Columns(found["value"], found.get("name"), colour), rows[place + 1 :]
        filled = [column for column, cell in enumerate(row.cells) if cell]
        numeric = [column for column in filled[:2] if _is_number(row.cells[column])]
        if len(filled) > 1 and len(numeric) == 1:
            name = filled[1] if numeric[0] == filled[0] else filled[0]
            return _Columns(numeric[0], name, filled[2:]), rows[place:]
    raise ValueError("it has no columns headed value and name")


def parse_colour(text: str) -> int:
    if digits := re.fullmatch(r"(?:#|0x)?([0-9a-f]{6})", text.lower()):
        return int(digits[1], 16)
    if channels := re.fullmatch(r"(?:rgb)?[(\[]?(\d+)[ ,;]+(\d+)[ ,;]+(\d+)[)\]]?", text.lower()):
        red, green, blue = map(int, channels.groups())
        if max(red, green, blue) < 256:
            return red << 16 | green << 8 | blue
    raise ValueError(f"{text!r} is not a colour such as #ff8000 or 255 128 0")
