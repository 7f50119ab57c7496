"""Results that were saved, or are already at hand, in place of masks."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from segscore.api.comparison import Comparison
from segscore.api.report import OneModel, Report
from segscore.cases.listed import find_listed
from segscore.catalogue.metrics import ALL
from segscore.errors import InputError, NotFoundError, UsageError
from segscore.loaders.sources import is_path
from segscore.options.case_lists import ListedCase, metadata_column
from segscore.options.models import Named
from segscore.options.settings import SUMMARISING, check_summarising, parse_option
from segscore.options.stages import Summarising
from segscore.pictures.originals import Originals
from segscore.render.records import settings_record
from segscore.results.contest import Contest
from segscore.results.summary import Summary
from segscore.table.joining import check_alike, join, roster
from segscore.table.opening import open_results
from segscore.table.scores import ScoreTable
from segscore.table.selecting import select_cases, select_labels, with_metadata
from segscore.wording import listing, natural_order, option, suggestion

Sourced = dict[str, dict[str, ScoreTable]]  # by model, and then by where each of its tables came from


def is_result(source: Any) -> bool:
    if isinstance(source, OneModel | Comparison):
        return True
    return is_path(source) and os.fspath(source).lower().endswith(".json") and not os.path.isdir(source)


def open_all(entries: Sequence[Named]) -> Sourced:
    """A comparison brings its models' own names."""
    tables: Sourced = {}
    for name, source, is_named in entries:
        found = _tables_in(source)
        if "" not in found and is_named:
            raise UsageError(f"{name} holds the models {listing(found)}, so it takes no name of its own")
        for model, table in found.items():
            add_table(tables, model or name, os.fspath(source) if is_path(source) else name, table)
    return tables


def add_table(tables: Sourced, model: str, source: str, table: ScoreTable) -> None:
    own = tables.setdefault(model, {})
    own[f"{source} ({len(own) + 1})" if source in own else source] = table


def _tables_in(source: Any) -> dict[str, ScoreTable]:
    if isinstance(source, Comparison):
        return {name: _table_of(report, in_contest=True) for name, report in source.models.items()}
    if isinstance(source, OneModel):
        return {"": _table_of(source)}
    if not is_path(source):
        raise UsageError(f"a {type(source).__name__} is neither the path of saved results nor a Report")
    return open_results(source)


def _table_of(result: OneModel, *, in_contest: bool = False) -> ScoreTable:
    """With how it was summarised, as a saved file has it."""
    return replace(result._table, settings=settings_record(result._summary, in_contest=in_contest))


def selected(tables: Sourced, given: Mapping[str, Any]) -> Sourced:
    """Only the metrics, labels and cases that were asked for."""
    chosen: Sourced = {}
    for model, own in tables.items():
        for source, table in own.items():
            try:
                if given.get("metrics", ALL) != ALL:
                    table = table.with_metrics(given["metrics"])
                if "labels" in given and given["labels"].recorded() != table.settings["labels"]:
                    table = select_labels(table, given["labels"])
            except (NotFoundError, UsageError) as error:
                raise UsageError(f"{source}: {error.message}") from None
            add_table(chosen, model, source, table)
    return with_listed_cases(chosen, given["cases"]) if "cases" in given else chosen


def with_listed_cases(tables: Sourced, listed: Sequence[ListedCase]) -> Sourced:
    """Only the listed cases, with the list's metadata."""
    chosen: Sourced = {}
    for model, own in tables.items():
        names = sorted({case for table in own.values() for case in roster(table)}, key=natural_order)
        found = find_listed(listed, names, model)
        for source, table in own.items():
            if not roster(table).isdisjoint(found):
                metadata = {name: case.metadata for name, case in found.items()}
                add_table(chosen, model, source, with_metadata(select_cases(table, found), metadata))
    return chosen


def saved_summarising(tables: Sourced, given: Mapping[str, Any]) -> Summarising:
    """What the options do not say is as the results were saved."""
    every_table = [table for own in tables.values() for table in own.values()]
    chosen = {name: value for name, value in given.items() if name in SUMMARISING}
    saved_missing = {table.settings["missing"] for table in every_table}
    if chosen.get("missing") == "miss" and saved_missing != {"miss"}:
        raise UsageError("`--missing miss` needs the masks; score them again with it")
    with_gaps = {table.settings["missing"] for table in every_table if not table.is_complete} or saved_missing
    chosen.setdefault("missing", with_gaps.pop() if len(with_gaps) == 1 else "error")
    for name in SUMMARISING.keys() - chosen.keys():
        saved = _agreed(name, [table.settings[name] for table in every_table if name in table.settings] or [None])
        if saved:
            chosen[name] = parse_option(name, saved)
    for name in ("baseline", "rank", "fail_worse"):
        if name in given and len(tables) == 1:
            raise UsageError(f"{option(name)} needs two or more models")
    summarising = Summarising(**chosen)
    check_baseline(summarising, tables)
    check_summarising(summarising, every_table[0].settings["metrics"], given)
    return summarising


def check_baseline(summarising: Summarising, models: Collection[str]) -> None:
    if summarising.baseline is not None and summarising.baseline not in models:
        raise UsageError(
            f"`--baseline`: there is no model {summarising.baseline}{suggestion(summarising.baseline, models)}"
        )


def _agreed(name: str, values: list[Any]) -> Any:
    if all(isinstance(value, Mapping) for value in values):  # each part knows the patients of its own cases
        return {case: patient for value in values for case, patient in value.items()}
    if all(value == values[0] for value in values):
        return values[0]
    if name != "by":
        raise InputError(f"the results differ in {option(name)}; give the one to use")
    if not all(isinstance(value, list) for value in values):
        return None
    shared = set(values[0]).intersection(*values)  # it changes no number, so the columns that all share will do
    return [column for column in values[0] if column in shared]


def make_result(
    tables: Sourced, summarising: Summarising, workers: int | None, originals: Mapping[str, Originals]
) -> Report | Comparison:
    joined = {model: join(own) for model, own in tables.items()}
    # Pictures would show only one of a model's repeats.
    kept = {model: originals.get(model) if len(own) == 1 else None for model, own in tables.items()}
    for column in summarising.by:
        for table in joined.values():
            if table.cases:
                metadata_column(column, table.metadata)
    if len(joined) == 1:
        model = next(iter(joined))
        return Report(Summary(joined[model], summarising), kept[model], model)
    check_alike(joined)
    _check_same_cases(joined, summarising)
    metrics = next(iter(joined.values())).settings["metrics"]
    alike = {model: table.with_metrics(metrics) for model, table in joined.items()}
    return Comparison(Contest(alike, summarising, workers), kept)


def _check_same_cases(tables: Mapping[str, ScoreTable], summarising: Summarising) -> None:
    (first, cases), *others = [(model, roster(table)) for model, table in tables.items()]
    for model, other_cases in others:
        if cases.isdisjoint(other_cases):
            raise InputError(
                f"{first} and {model} share no case. If they are parts of one model's results, give them one name, "
                "as in unet=fold0.json unet=fold1.json"
            )
        if cases != other_cases and summarising.missing != "skip":
            raise InputError(
                f"{first} and {model} have different cases: only one has {listing(sorted(cases ^ other_cases), 5)}. "
                "Score those too, or give `--missing skip` to compare the cases that all have"
            )
