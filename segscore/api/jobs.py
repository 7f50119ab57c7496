"""What the Python calls and the commands both do, once their options are parsed."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from segscore.api.comparison import Comparison
from segscore.api.report import Report
from segscore.api.saved import (
    Sourced,
    add_table,
    check_baseline,
    is_result,
    make_result,
    open_all,
    saved_summarising,
    selected,
)
from segscore.errors import InputError, UsageError
from segscore.loaders.sources import is_path
from segscore.options.labels import LabelChoice
from segscore.options.models import Named
from segscore.options.settings import OF_REOPENING, make_settings
from segscore.pictures.originals import Originals
from segscore.results.summary import Summary
from segscore.scoring.datasets import score_models
from segscore.scoring.plan import Plan
from segscore.scoring.run import Progress
from segscore.wording import option

Given = Mapping[str, Any]


class Done(NamedTuple):
    result: Report | Comparison
    interruption: BaseException | None = None  # the result then holds the cases that had finished

    @property
    def reports(self) -> list[Report]:
        return list(self.result.models.values()) if isinstance(self.result, Comparison) else [self.result]


def score_one_model(
    reference: Any, prediction: Any, given: Given, executor: Any = None, progress: Progress | None = None
) -> Done:
    if is_result(prediction):
        raise UsageError("that holds results, not masks; open it with segscore report, or load_results in Python")
    settings = make_settings(given)
    tables, cases, interruption = score_models(reference, [prediction], Plan(settings), executor, progress)
    return Done(Report(Summary(tables[0], settings.summarising), Originals.of(cases, 1, settings)[0]), interruption)


def for_counting(given: Given) -> Given:
    """A confusion matrix needs no metric, and has every class whatever is scored."""
    labels = {} if "preset" in given else {"labels": LabelChoice("all")}
    return {**labels, **given, "metrics": ("tp",)}


def compare_models(
    reference: Any, models: Sequence[Named], given: Given, executor: Any = None, progress: Progress | None = None
) -> Done:
    entries = each_result_apart(models)
    to_score = [entry for entry in entries if not is_result(entry.source)]
    tables: Sourced = {entry.name: {} for entry in entries}
    saved = open_all([entry for entry in entries if is_result(entry.source)])
    if len({*saved, *(entry.name for entry in to_score)}) < 2:
        raise UsageError("a comparison needs two or more models")
    if not to_score:
        if is_path(reference) and not os.path.exists(reference):
            raise InputError(f"{os.fspath(reference)}: there is no such file or folder")
        return _reopened(saved, given)

    if saved and "metrics" not in given:
        first_saved = next(iter(next(iter(saved.values())).values()))
        given = {**given, "metrics": tuple(first_saved.settings["metrics"])}
    settings = make_settings(given)
    check_baseline(settings.summarising, {*saved, *tables})
    tables |= selected(saved, given)
    scored = score_models(reference, [entry.source for entry in to_score], Plan(settings), executor, progress)
    originals = {}
    on_disk = Originals.of(scored.cases, len(to_score), settings)
    for entry, table, own in zip(to_score, scored.tables, on_disk, strict=True):
        add_table(tables, entry.name, entry.name, table)
        originals[entry.name] = own
    tables = {model: own for model, own in tables.items() if own}
    return Done(make_result(tables, settings.summarising, settings.running.workers, originals), scored.interruption)


def reopen(sources: Sequence[Named], given: Given) -> Done:
    if not sources:
        raise UsageError("there are no results to open")
    return _reopened(open_all(each_result_apart(sources)), given)


def _reopened(tables: Sourced, given: Given) -> Done:
    for name in given.keys() - OF_REOPENING:
        raise UsageError(f"saved results cannot use {option(name)}; score the masks again with it")
    tables = selected(tables, given)
    return Done(make_result(tables, saved_summarising(tables, given), given.get("workers"), {}))


def each_result_apart(models: Sequence[Named]) -> list[Named]:
    """A list of results under one name becomes an entry for each. A list of masks stays one model."""
    entries = []
    for entry in models:
        if isinstance(entry.source, list | tuple) and entry.source and all(map(is_result, entry.source)):
            entries += [entry._replace(source=source) for source in entry.source]
        else:
            entries.append(entry)
    return entries
