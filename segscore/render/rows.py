"""Results as rows, for CSV and pandas."""

import functools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from segscore.arrays import Array, Ints
from segscore.errors import InputError, UsageError
from segscore.table.scores import ScoreTable
from segscore.wording import with_flags

_BLOCK = 20_000  # rows that are Python objects at a time
_ERROR = "error"


class Rows(NamedTuple):
    """Held by column. Text, and numbers with gaps, are arrays of objects."""

    header: Sequence[str]
    columns: Sequence[Array]

    @classmethod
    def of(cls, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> "Rows":
        return cls(header, list(np.array(list(rows), object).reshape(-1, len(header)).T))


def _objects(items: Sequence[Any]) -> Array:
    return np.array(items, object)


def value_columns(table: ScoreTable, rows: Ints, columns: Ints) -> list[Array]:
    """Each metric's values in the given cells. Counts are integers, unless they are means over repeats."""
    found = []
    for metric in table.metrics:
        values = table.values_of(metric)[rows, columns]
        is_whole = metric.kind == "count" and not table.repeats and np.isfinite(values).all()
        found.append(values.astype(np.int64) if is_whole else values)
    return found


def score_rows(table: ScoreTable, *, metadata: bool = False) -> Rows:
    """A row per case and label that is present or was asked for, and one per case that has no scores."""
    rows, columns = np.nonzero(table.listed)
    found = {"case": _objects(table.cases)[rows], "label": _objects(table.keys)[columns]}
    found |= dict(zip(table.settings["metrics"], value_columns(table, rows, columns), strict=True))
    if metadata:
        for name, column in table.metadata.items():
            is_taken = name in (*found, "model", _ERROR)
            found[f"{name}_metadata" if is_taken else name] = _objects(column)[rows]
    scores = Rows(list(found), list(found.values()))
    errors = {case: with_flags(cause) for case, cause in table.gaps.failures.items()}
    errors |= dict.fromkeys(table.gaps.unfinished, "the run was cut off before this case")
    return _stacked([scores, Rows.of(["case", _ERROR], errors.items())]) if errors else scores


def _stacked(parts: Sequence[Rows]) -> Rows:
    """One below the other. Where a part lacks a column, its cells are empty."""
    header = list(dict.fromkeys(name for part in parts for name in part.header))
    columns = []
    for name in header:
        pieces = [dict(zip(*part, strict=True)).get(name) for part in parts]
        is_float = all(piece is None or piece.dtype.kind == "f" for piece in pieces)
        filled = []
        for piece, part in zip(pieces, parts, strict=True):
            filled.append(np.full(len(part.columns[0]), np.nan if is_float else None) if piece is None else piece)
        columns.append(np.concatenate(filled))
    return Rows(header, columns)


def stacked_by(name: str, parts: Mapping[Any, Rows]) -> Rows:
    """One below the other, with a first column that says which is which."""
    labelled = []
    for key, part in parts.items():
        labelled.append(Rows([name, *part.header], [_objects([key]).repeat(len(part.columns[0])), *part.columns]))
    return _stacked(labelled)


def object_rows(table: ScoreTable) -> Rows:
    """A row per object on either side."""
    if not table.settings["instances"]:
        raise UsageError("a table of objects needs `--instances`")
    if table.repeats:
        return stacked_by("repeat", {turn: object_rows(repeat) for turn, repeat in enumerate(table.repeats, 1)})
    if table.objects is None:
        raise InputError("these results were saved without their objects; score the masks again")
    records, cases = table.objects.records, table.objects.cases
    iou = np.where(records["is_matched"], records["iou"], 0)
    found = {
        "case": _objects(table.cases)[cases],
        "label": _objects(table.keys)[records["label"]],
        "side": _objects(["reference", "prediction"])[records["is_predicted"].astype(int)],
        "id": records["id"],
        "voxels": records["voxels"],
        "size": records["voxels"] * table.facts["voxel_size"][cases],
        **{axis: records[axis] for axis in "ijk"},
        "partner": np.where(records["is_matched"], records["partner"].astype(object), _objects([None])),
        "iou": iou,
        "dice": 2 * iou / (1 + iou),
        "closest": np.where(records["iou"] > 0, records["partner"].astype(object), _objects([None])),
        "closest_iou": np.ascontiguousarray(records["iou"]),
    }
    return Rows(list(found), list(found.values()))


def csv_pieces(rows: Rows) -> Iterator[str]:
    """The csv module takes five times as long, nearly all of it in writing floats."""
    cell = functools.lru_cache(_BLOCK, typed=True)(_cell)
    yield ",".join(map(_cell, rows.header)) + "\n"
    for start in range(0, len(rows.columns[0]), _BLOCK):
        columns = []
        for column in rows.columns:
            block = column[start : start + _BLOCK]
            columns.append(list(map(cell, block.tolist())) if block.dtype.kind == "O" else _numbers(block))
        yield "\n".join(map(",".join, zip(*columns, strict=True))) + "\n"


def _numbers(values: Array) -> list[str]:
    listed = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    cells = listed[1:-1].replace("null", "").split(",")
    for place in np.flatnonzero(np.isinf(values)).tolist():
        cells[place] = str(values[place])
    return cells


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if not isinstance(value, str):
        return str(value)
    if value.lstrip()[:1] in ("=", "+", "-", "@") and not re.fullmatch(r"-\d+(\.\d+)?", value):
        value = f"'{value}"  # a spreadsheet would run it as a formula
    if re.search(r'[,"\r\n]', value):
        value = '"' + value.replace('"', '""') + '"'
    return str(value)
