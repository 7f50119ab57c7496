"""The cases to score, as `--cases` states them: a list of names, or a table with paths and metadata."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from segscore.errors import InputError, UsageError
from segscore.options import parsers
from segscore.options.tables import Row, below, headed_columns, read_rows
from segscore.wording import comparable, listing

PATIENT = "patient"
HEADINGS = {
    "case": ("case", "caseid", "casename", "cases", "file", "filename", "image", "scan", "slice"),
    PATIENT: ("patient", "patientid", "subject", "subjectid"),
    "reference": ("reference",),
    "prediction": ("prediction",),
}


class ListedCase(NamedTuple):
    name: str
    metadata: Mapping[str, str] = {}
    reference: str | None = None  # paths inside the two folders
    prediction: str | None = None


def parse_cases(value: Any) -> tuple[ListedCase, ...]:
    """A file, a collection of names, or a mapping from names to their metadata."""
    if isinstance(value, str | os.PathLike):
        cases = _read(Path(value))
    elif isinstance(value, Mapping):
        cases = []
        for name, row in value.items():
            cases.append(_listed(str(name), {str(key): str(item) for key, item in row.items()}))
    else:
        cases = [ListedCase(str(name)) for name in parsers.items(value)]
    distinct: dict[str, ListedCase] = {}
    for case in cases:
        if distinct.setdefault(comparable(case.name), case)[1:] != case[1:]:
            raise InputError(f"`--cases` lists {case.name} twice, with different entries")
    if not distinct:
        raise InputError("`--cases` lists no case")
    return tuple(distinct.values())


def _listed(name: str, row: dict[str, str]) -> ListedCase:
    reference, prediction = row.pop("reference", None), row.pop("prediction", None)
    return ListedCase(name, row, reference, prediction)


def _read(path: Path) -> list[ListedCase]:
    rows = read_rows(path)
    is_table = 2 * sum(len(row.filled) > 1 for row in rows) > len(rows)
    for place, row in enumerate(rows):
        headed = headed_columns(row, HEADINGS)
        if "case" in headed and (len(row.filled) > 1 or not is_table):
            return _table(path, row, {columns[0]: role for role, columns in headed.items()}, below(rows, place))
    if any(len(row.filled) > 1 for row in rows):
        raise InputError(f"{path}: it has several columns, and none is headed case")
    return [ListedCase(row.cells[row.filled[0]]) for row in rows]


def _table(path: Path, heading: Row, roles: dict[int, str], rows: list[Row]) -> list[ListedCase]:
    names = {column: roles.get(column, heading.cells[column]) for column in heading.filled}
    if len(set(map(comparable, names.values()))) < len(names):
        raise InputError(f"{path}: line {heading.line}: two columns have one heading")
    cases = []
    for row in rows:
        fields = {name: row.cell(column) for column, name in names.items()}
        if row.filled[-1] >= len(heading.cells):
            raise InputError(
                f"{path}: line {row.line}: it has more cells than there are headings; is a comma not quoted?"
            )
        if not fields["case"]:
            raise InputError(f"{path}: line {row.line}: it names no case")
        cases.append(_listed(fields.pop("case"), fields))
    return cases


def metadata_column(name: str, columns: Collection[str]) -> str:
    for column in columns:
        if comparable(column) == comparable(name):
            return column
    raise UsageError(
        f"`--by`: the cases have no column {name}; they have {listing(columns) or 'none'}. "
        f"Give `--cases` with a table that has one, or a glob with {{{name}}}"
    )
