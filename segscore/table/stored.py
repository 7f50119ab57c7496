"""A ScoreTable to and from the JSON of format 1. docs/outputs.md describes the keys.

Values are stored once, under `cases`, where people and programs look for them. The key `table` adds what
is needed to make every output again. It refers to cases and labels by its own lists, so a tool may
reorder the keys of the file.
"""

import math
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from segscore import limits
from segscore.arrays import Array, Floats, offsets_of
from segscore.table.parts import CONFUSION, FACTS, OBJECTS, Label, PerCase, VoxelClass, merged_confusion
from segscore.table.scores import ABSENT, MISSED, SPARE, SPURIOUS, Gaps, ScoreTable

FORMAT = 1
Record = dict[str, Any]


def table_record(table: ScoreTable) -> Record:
    """What the key `table` holds. Planes are flat lists over the listed cells, case by case."""
    assert table.counts is not None and table.confusion is not None
    cells = np.nonzero(table.listed)
    infinite, spare = {}, {}
    for name, plane in zip(table.settings["metrics"], table.values, strict=True):
        infinite[name] = np.flatnonzero(np.isinf(plane[cells]))
        spare[name] = _with_infinity(plane[:, SPARE])
    record = {
        "cases": table.cases,
        "labels": [label._asdict() for label in table.labels],
        "facts": _columns(table.facts),
        "listed": {"per_case": table.listed.sum(axis=1), "labels": np.ascontiguousarray(cells[1])},
        "counts": {name: plane[cells] for name, plane in zip(("tp", "fp", "fn"), table.counts, strict=True)},
        "fractions": {
            name: np.ascontiguousarray(planes[:, :, cells[0], cells[1]]) for name, planes in table.fractions.items()
        },
        "infinite": infinite,
        "absent": spare,
        "classes": [one._asdict() for one in table.classes],
        "confusion": _per_case_record(merged_confusion(table.confusion)),
    }
    if table.objects:
        record["objects"] = _per_case_record(table.objects)
    if table.lesion_changes is not None:
        record["lesion_changes"] = [plane[cells] for plane in table.lesion_changes]
    return record


def _with_infinity(values: Floats) -> list[float | str]:
    return [str(value) if math.isinf(value) else value for value in values.tolist()]


def _columns(records: Array) -> Record:
    return {name: np.ascontiguousarray(records[name]) for name in records.dtype.names or ()}


def _per_case_record(per_case: PerCase) -> Record:
    return {"per_case": per_case.lengths} | _columns(per_case.records)


def open_table(record: Record) -> ScoreTable:
    """The table of one model's record. A damaged one raises KeyError, IndexError, TypeError or ValueError."""
    stored = record["table"]
    cases = tuple(stored["cases"])
    labels = tuple(Label(one["key"], tuple(one["values"]), one["is_region"]) for one in stored["labels"])
    limits.check_table(len(cases), len(labels))
    require(set(cases) == set(record["cases"]) and len(set(cases)) == len(cases), "its two lists of cases differ")

    columns = _indices(stored["listed"]["labels"], len(labels))
    offsets = _offsets(stored["listed"]["per_case"], len(cases), columns.size)
    cells = np.repeat(np.arange(len(cases)), np.diff(offsets)), columns
    shape = len(cases), len(labels) + 1
    listed = _listed_values(record, [str(label.key) for label in labels], columns.tolist(), offsets.tolist())
    counts = _spread(np.array([stored["counts"][name] for name in ("tp", "fp", "fn")], np.int64), cells, shape)
    fractions = {name: _spread(np.array(flat, np.float64), cells, shape) for name, flat in stored["fractions"].items()}
    objects = lesion_changes = None
    if "objects" in stored:
        objects = _per_case(stored["objects"], OBJECTS, len(cases))
        _indices(objects.records["label"], len(labels))
    if "lesion_changes" in stored:
        lesion_changes = _spread(np.array(stored["lesion_changes"], np.int64).reshape(2, -1), cells, shape)
    classes, confusion = _open_confusion(stored)
    return ScoreTable(
        settings=record["settings"],
        cases=cases,
        labels=labels,
        values=_value_planes(record, listed, cells, shape),
        presence=presence_of(counts),
        facts=_records(stored["facts"], FACTS, len(cases)),
        counts=counts,
        fractions=fractions,
        classes=classes,
        confusion=confusion,
        objects=objects,
        lesion_changes=lesion_changes,
        metadata=metadata_of(record, cases),
        gaps=gaps_of(record),
        notes=tuple(map(str, record["run_notes"])),
        version=str(record["version"]),
    )


def _value_planes(record: Record, listed: Floats, cells: tuple[Array, Array], shape: tuple[int, int]) -> Floats:
    """A cell that is not listed gets its case's value for an absent label."""
    stored, metrics = record["table"], record["settings"]["metrics"]
    values = np.empty((len(metrics), *shape))
    for plane, name, of_cells in zip(values, metrics, listed.T, strict=True):
        of_cells[_indices(stored["infinite"][name], of_cells.size)] = np.inf
        plane[:] = np.array(stored["absent"][name], np.float64).reshape(shape[0], 1)
        plane[cells] = of_cells
    return values


def _open_confusion(stored: Record) -> tuple[tuple[VoxelClass, ...], PerCase]:
    classes = []
    for one in stored["classes"]:
        classes.append(VoxelClass(one["key"], one["value"], tuple(one["labels"]), one["is_overlap"]))
    confusion = _per_case(stored["confusion"], CONFUSION, len(stored["cases"]))
    _indices(confusion.records["reference"], len(classes))
    _indices(confusion.records["prediction"], len(classes))
    return tuple(classes), confusion


def presence_of(counts: Array) -> Array:
    tp, fp, fn = counts > 0
    presence = np.full(tp.shape, ABSENT, np.uint8)
    presence[tp | fn] = MISSED
    presence[tp | fp] |= SPURIOUS
    return presence


def gaps_of(record: Record) -> Gaps:
    failures = {case: str(cause) for case, cause in record["failures"].items()}
    return Gaps(failures, tuple(map(str, record["skipped"])), tuple(map(str, record.get("unfinished", ()))))


def metadata_of(record: Record, cases: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    rows = [record["cases"][case].get("metadata", {}) for case in cases]
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: tuple(str(row.get(name, "")) for row in rows) for name in names}


def _listed_values(record: Record, keys: list[str], columns: list[int], offsets: list[int]) -> Floats:
    """A row per listed cell and a column per metric."""
    metrics = record["settings"]["metrics"]
    take_metrics = operator.itemgetter(*metrics)
    rows = []
    for case, start, stop in zip(record["table"]["cases"], offsets, offsets[1:], strict=False):
        by_label = record["cases"][case]["labels"]
        rows += [take_metrics(by_label[keys[column]]) for column in columns[start:stop]]
    return np.array(rows, np.float64).reshape(len(rows), len(metrics))


def _spread(of_cells: Array, cells: tuple[Array, Array], shape: tuple[int, int]) -> Array:
    require(of_cells.shape[-1] == cells[0].size, "a list has the wrong length")
    planes = np.zeros((*of_cells.shape[:-1], *shape), of_cells.dtype)
    planes[..., *cells] = of_cells
    return planes


def _records(columns: Mapping[str, Any], dtype: np.dtype[Any], count: int) -> Array:
    require(all(len(columns[name]) == count for name in dtype.names or ()), "a list has the wrong length")
    records = np.empty(count, dtype)
    for name in dtype.names or ():
        records[name] = columns[name]
    return records


def _per_case(columns: Mapping[str, Any], dtype: np.dtype[Any], cases: int) -> PerCase:
    count = len(columns["voxels"])
    return PerCase(_offsets(columns["per_case"], cases, count), _records(columns, dtype, count))


def _offsets(lengths: list[int], cases: int, total: int) -> Array:
    offsets = offsets_of(_indices(lengths, total + 1))
    require(len(lengths) == cases and offsets[-1] == total, "a list has the wrong length")
    return offsets


def _indices(stored: Any, limit: int) -> Array:
    indices = np.array(stored, np.int64)
    require(indices.ndim == 1 and bool(((indices >= 0) & (indices < limit)).all()), "an index is out of range")
    return indices


def require(holds: bool, complaint: str) -> None:
    if not holds:
        raise ValueError(complaint)
