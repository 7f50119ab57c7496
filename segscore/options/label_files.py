"""Label files: nnU-Net's dataset.json, and tables of value, name and colour as tools and spreadsheets write them."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from segscore.errors import InputError
from segscore.options import parsers
from segscore.options.labels import SHARED_COLOUR, Entry, LabelChoice, name_key, parse_labels
from segscore.options.tables import TABLE_ENDINGS, Row, as_heading, below, headed_columns, read_rows, read_text
from segscore.wording import suggestion

ENDINGS = (".json", *TABLE_ENDINGS, ".ctbl", ".label", ".lut")
_BACKGROUND_NAMES = {"background", "bg", "clear", "clearlabel", "none", "unknown", "unlabeled", "unlabelled"}
_IGNORE_NAMES = {"ignore", "ignored", "void"}
_SURE_VALUES = ("value", "labelvalue", "pixelvalue")
_HEADINGS = {
    "value": (*_SURE_VALUES, "labelid", "classid", "id", "index", "idx", "label", "class", "number", "no"),
    "name": ("name", "labelname", "classname", "structure", "organ", "label", "class", "description"),
    "colour": ("colour", "color", "rgb", "hex"),
    "red": ("r", "red", "colorr"),
    "green": ("g", "green", "colorg"),
    "blue": ("b", "blue", "colorb"),
}
_RGB = r"(?P<colour>\d+\s+\d+\s+\d+)"
# Tools whose tables have neither headings nor one delimiter. Every line but comments must have the tool's form.
_TOOLS = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<value>-?\d+)\s+{_RGB}\s+[\d.]+\s+\d\s+\d\s+\"(?P<name>.*)\"",  # ITK-SNAP
        rf"(?P<value>-?\d+)\s+(?P<name>[^\s#]+)\s+{_RGB}(\s+\d+){{0,2}}\s*(#.*)?",  # FreeSurfer and 3D Slicer
        r"(?P<name>[^:]+):(?P<colour>\d+,\d+,\d+)?:[^:]*:[^:]*",  # CVAT
        rf"{_RGB}\s+(?P<name>[^\d\s].*)",  # CamVid
        r"(?P<value>-?\d+)(:\s*| +)(?P<name>[^\s,;|][^\t,;|]*)",
    )
]


class _Line(NamedTuple):
    number: int
    value: str | None  # None in a table that numbers its labels by their order
    name: str
    colour: str


def is_label_file(value: Any) -> bool:
    return isinstance(value, os.PathLike) or (isinstance(value, str) and value.lower().endswith(ENDINGS))


def parse_labels_or_file(value: Any) -> LabelChoice:
    """Labels, a label file, or some of a file's labels, as in lut.txt:liver,spleen."""
    if isinstance(value, LabelChoice):
        return value
    if isinstance(value, str):
        picking = re.fullmatch(rf"(.*?(?:{'|'.join(map(re.escape, ENDINGS))}))\s*[:,](.+)", value, re.IGNORECASE)
        value = [picking[1], *parsers.items(picking[2])] if picking and not os.path.isfile(value) else value
    if is_label_file(value):
        return read_label_file(Path(value))
    if isinstance(value, list | tuple) and value and is_label_file(value[0]):
        whole = read_label_file(Path(value[0]))
        return _picked(whole, parse_labels(value[1:]), value[0]) if value[1:] else whole
    return parse_labels(value)


def _picked(whole: LabelChoice, picks: LabelChoice, path: Any) -> LabelChoice:
    known: dict[Any, Entry] = {entry.members[0]: entry for entry in whole.listed if len(entry.members) == 1}
    known |= {name_key(entry.key): entry for entry in whole.listed if isinstance(entry.key, str)}
    entries = []
    for pick in picks.listed:
        found = []
        for member in pick.members:
            key = name_key(member) if isinstance(member, str) else member
            if key not in known:
                names = [str(entry.key) for entry in whole.listed]
                raise ValueError(f"{path} has no label {member}{suggestion(str(member), names)}")
            found.append(known[key])
        values = tuple(value for entry in found for value in entry.members)
        entries.append(found[0] if pick.members == (pick.key,) else pick._replace(members=values))
    return replace(whole, listed=tuple(entries), unpicked=whole.listed)


def read_label_file(path: Path) -> LabelChoice:
    text = read_text(path)
    try:
        return _from_json(text) if path.suffix.lower() == ".json" else _from_lines(_lines(path, text))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


def _from_json(text: str) -> LabelChoice:
    content = json.loads(text)
    labels = content.get("labels", content) if isinstance(content, dict) else None
    if not isinstance(labels, dict):
        raise ValueError('it has no "labels" that map names to values, as nnU-Net\'s dataset.json does')
    is_by_value = all(key.isdigit() and isinstance(name, str) for key, name in labels.items())  # as in nnU-Net 1
    if is_by_value:
        entries = []
        for value, name in labels.items():
            is_unnamed = name.strip() in (value, "")
            entries.append(Entry(int(value) if is_unnamed else name, (int(value),)))
    else:
        entries = list(parse_labels(labels).listed)
    for entry in entries:
        if any(isinstance(member, str) for member in entry.members):
            raise ValueError(f"the label {entry.key} has no whole number for a value")
    if labels is content:
        return _without_background(entries, {})
    # For nnU-Net, 0 is the background whatever its name, and only the name `ignore` is ignored.
    ignored = tuple(int(entry.members[0]) for entry in entries if entry.key == "ignore")
    listed = tuple(entry for entry in entries if entry.key != "ignore" and entry.members != (0,))
    return LabelChoice("listed", listed, ignored=ignored)


def _without_background(entries: Sequence[Entry], colours: dict[int, int]) -> LabelChoice:
    listed, ignored = [], []
    for entry in entries:
        name, (value, *others) = as_heading(str(entry.key)), entry.members
        if name in _IGNORE_NAMES and isinstance(value, int) and not others:
            ignored.append(value)
        elif not (entry.members == (0,) and name in _BACKGROUND_NAMES):
            listed.append(entry)
    return LabelChoice("listed", tuple(listed), colours, tuple(ignored))


def _from_lines(lines: Sequence[_Line]) -> LabelChoice:
    entries: dict[int, Entry] = {}
    colours: dict[int, int] = {}
    first = _first_value(lines) if lines and lines[0].value is None else 0
    for place, line in enumerate(lines):
        try:
            value = first + place if line.value is None else _whole(line.value)
            if value in entries:
                raise ValueError(f"the value {value} is listed twice")
            entries[value] = Entry(line.name or value, (value,))
            if line.colour:
                colour = parse_colour(line.colour)
                colours[colour] = SHARED_COLOUR if colour in colours else value
        except ValueError as error:
            raise ValueError(f"line {line.number}: {error}") from None
    return _without_background(list(entries.values()), colours)


def _whole(cell: str) -> int:
    """A spreadsheet may add decimals or an exponent. Three zeros could be a thousand."""
    if re.fullmatch(r"-?\d(\.\d+)?[eE]\+?0?\d", cell):
        return parsers.whole(float(cell))
    return parsers.whole(re.sub(r"[.,]0{1,2}$", "", cell))


def _first_value(lines: Sequence[_Line]) -> int:
    """Of a table with no values."""
    if lines[0].name == "__ignore__":  # labelme's
        return -1
    if as_heading(lines[0].name) in _BACKGROUND_NAMES:
        return 0
    if not lines[0].colour:
        raise ValueError(
            "it has no columns headed value and name. As a list of names it could count from 0 or from 1; "
            "add a column of values, or begin the list with background"
        )
    has_black = any(line.colour and parse_colour(line.colour) == 0 for line in lines)
    return 0 if has_black else 1


def _lines(path: Path, text: str) -> list[_Line]:
    filled = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith("#"):
            filled[number] = line
    for tool in _TOOLS:
        lines = _lines_of_tool(tool, filled)
        if lines:
            return _with_distinct_names(lines)
    return _lines_of_rows(read_rows(path, text))


def _lines_of_tool(tool: re.Pattern[str], texts: Mapping[int, str]) -> list[_Line]:
    """Nothing unless every line has the tool's form."""
    lines = []
    for number, text in texts.items():
        found = tool.fullmatch(text)
        if found is None:
            return []
        fields = found.groupdict()
        lines.append(_Line(number, fields.get("value"), fields["name"].strip(), fields.get("colour") or ""))
    return lines


def _with_distinct_names(lines: list[_Line]) -> list[_Line]:
    """Tools do not mind two labels of one name."""
    uses = Counter(line.name for line in lines)
    for place, line in enumerate(lines):
        if uses[line.name] > 1 and line.value:
            lines[place] = line._replace(name=f"{line.name} ({line.value})")
    return lines


def _lines_of_rows(rows: list[Row]) -> list[_Line]:
    """Columns go by their headings or, with none, in the order value, name, colour."""
    for place, row in enumerate(rows):
        headed = headed_columns(row, _HEADINGS)
        if len({column for columns in headed.values() for column in columns}) > 1:
            return _headed_lines(row, headed, below(rows, place))
        numeric = [column for column in row.filled[:2] if _is_number(row.cells[column])]
        if len(row.filled) > 1 and len(numeric) == 1:
            name = row.filled[1] if numeric[0] == row.filled[0] else row.filled[0]
            if name == row.filled[0] and len(row.filled) == 4:  # a name, and red, green and blue
                return [_line(one, None, name, row.filled[1:]) for one in rows[place:]]
            return [_line(one, numeric[0], name, row.filled[2:5]) for one in rows[place:]]
    if not rows or any(len(row.filled) > 1 for row in rows):
        raise ValueError("it has no columns headed value and name")
    return [_line(row, None, row.filled[0], []) for row in rows]


def _headed_lines(heading: Row, headed: dict[str, list[int]], rows: list[Row]) -> list[_Line]:
    candidates = headed.get("value", [])
    numeric = [column for column in candidates if rows and _is_number(rows[0].cell(column))]
    values = numeric or [column for column in candidates if column not in headed.get("name", [])]
    columns_differ = any(row.cell(column) != row.cell(values[0]) for row in rows for column in values)
    if columns_differ and as_heading(heading.cells[values[0]]) not in _SURE_VALUES:
        first, second = (heading.cells[column] for column in values[:2])
        raise ValueError(f"the columns {first} and {second} could each hold the values; head the right one value")
    names = [column for column in headed.get("name", []) if column not in values]
    colour = headed.get("colour", [])[:1] or [headed[role][0] for role in ("red", "green", "blue") if role in headed]
    return [_line(row, next(iter(values), None), next(iter(names), None), colour) for row in rows]


def _line(row: Row, value: int | None, name: int | None, colour: list[int]) -> _Line:
    colour_text = " ".join(map(row.cell, colour)).strip()
    return _Line(row.line, None if value is None else row.cell(value), row.cell(name), colour_text)


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.,]+", cell))


def parse_colour(text: str) -> int:
    if digits := re.fullmatch(r"(?:#|0x)?([0-9a-f]{6})", text.lower()):
        return int(digits[1], 16)
    channel = r"(\d+)(?:\.0+)?"
    if channels := re.fullmatch(rf"(?:rgb)?[(\[]?{channel}[\s,;]+{channel}[\s,;]+{channel}[)\]]?", text.lower()):
        red, green, blue = map(int, channels.groups())
        if max(red, green, blue) < 256:
            return red << 16 | green << 8 | blue
    raise ValueError(f"{text!r} is not a colour such as #ff8000 or 255 128 0")
