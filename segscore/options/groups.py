"""Which cases belong to one patient, as `--group` states it."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from segscore.errors import InputError
from segscore.options.tables import TABLE_ENDINGS, read_rows
from segscore.wording import listing

Grouping = re.Pattern[str] | dict[str, str]
_CASE_HEADINGS = ("case", "caseid", "casename", "file", "filename", "image", "scan", "slice")
_GROUP_HEADINGS = ("group", "patient", "patientid", "subject", "subjectid")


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
    rows = [row for row in read_rows(path) if sum(map(bool, row.cells)) > 1]
    case_column, group_column = 0, 1
    for place, row in enumerate(rows):
        headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in row.cells]
        cases = [headings.index(word) for word in _CASE_HEADINGS if word in headings]
        groups = [headings.index(word) for word in _GROUP_HEADINGS if word in headings]
        if cases and groups:
            case_column, group_column, rows = cases[0], groups[0], rows[place + 1 :]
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
    if isinstance(grouping, dict):
        # A table may name a case by its file.
        table = {re.sub(r"(\.seg)?\.[A-Za-z]{3,4}(\.gz)?$", "", case): group for case, group in grouping.items()}
        table = {case.casefold(): group for case, group in (table | grouping).items()}
        found = {case: table.get(case.casefold()) or table.get(case.rpartition("#")[0].casefold()) for case in cases}
    else:
        matches = {case: grouping.search(case) for case in cases}
        found = {case: match and match[min(1, grouping.groups)] for case, match in matches.items()}
    if ungrouped := [case for case, group in found.items() if not group]:
        raise InputError(f"`--group` gives no group for {listing(ungrouped)}")
    return [str(group) for group in found.values()]
