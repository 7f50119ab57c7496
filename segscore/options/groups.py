"""Which cases belong to one patient, as `--group` states it."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from segscore.errors import InputError
from segscore.options.case_lists import HEADINGS, PATIENT
from segscore.options.tables import TABLE_ENDINGS, below, headed_columns, read_rows
from segscore.wording import comparable, listing, option

Grouping = re.Pattern[str] | dict[str, str]
_HEADINGS = {"case": HEADINGS["case"], PATIENT: (*HEADINGS[PATIENT], "group")}


def parse_grouping(value: Any) -> Grouping:
    if isinstance(value, Mapping):
        return {str(case): str(group) for case, group in value.items()}
    if isinstance(value, os.PathLike) or str(value).lower().endswith(TABLE_ENDINGS):
        return _read_table(Path(value))
    try:
        return re.compile(value)
    except (re.error, TypeError) as error:
        raise ValueError(f"{value!r} is not a regular expression ({error}), nor a CSV file") from None


def _read_table(path: Path) -> dict[str, str]:
    rows = [row for row in read_rows(path) if len(row.filled) > 1]
    case_column, group_column = 0, 1
    for place, row in enumerate(rows):
        headed = headed_columns(row, _HEADINGS)
        if "case" in headed and PATIENT not in headed:
            other = next(row.cells[column] for column in row.filled if column != headed["case"][0])
            raise InputError(
                f"{path}: no column is headed patient, and `--group` makes each group one sample. For scores per "
                f"{other}, give {option('cases', path)} {option('by', other)}"
            )
        if PATIENT in headed:
            group_column = headed[PATIENT][0]
            case_column = headed["case"][0] if "case" in headed else int(group_column == 0)
            rows = below(rows, place)
            break
    else:
        if any(any(row.cells[2:]) for row in rows):
            raise InputError(f"{path}: it has more than two columns; head two of them case and patient")
    table: dict[str, str] = {}
    for row in rows:
        case, group = row.cell(case_column), row.cell(group_column)
        if group and table.setdefault(case, group) != group:
            raise InputError(f"{path}: line {row.line}: {case} is in two groups, {table[case]} and {group}")
    return table


def groups_of(cases: Iterable[str], grouping: Grouping) -> list[str]:
    """Each case's group: the pattern's first bracket or whole match, or the table's entry."""
    found: dict[str, str | None] = {}
    if isinstance(grouping, dict):
        by_file = {re.sub(r"(\.seg)?\.[A-Za-z]{3,4}(\.gz)?$", "", case): group for case, group in grouping.items()}
        table = {comparable(case): group for case, group in (by_file | grouping).items()}
        for case in cases:
            found[case] = table.get(comparable(case)) or table.get(comparable(case.rpartition("#")[0]))  # a frame
    else:
        for case in cases:
            match = grouping.search(case)
            found[case] = match[min(1, grouping.groups)] if match else None
    ungrouped = [case for case, group in found.items() if not group]
    if ungrouped:
        raise InputError(f"`--group` gives no group for {listing(ungrouped)}")
    return [str(group) for group in found.values()]
