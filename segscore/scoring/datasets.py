"""From the sources of a dataset to a ScoreTable per model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from segscore.cases.case import SKIPPED, Case, Cases
from segscore.cases.finding import list_cases
from segscore.errors import InputError
from segscore.loaders.tensors import wait_for_devices
from segscore.options.case_lists import metadata_column
from segscore.options.groups import groups_of
from segscore.options.labels import Key, name_key
from segscore.pairing.pair import Shade
from segscore.pairing.run_guards import check_run
from segscore.scoring.batch import Piece
from segscore.scoring.plan import Plan
from segscore.scoring.remote import ClusterLostError, run_remotely
from segscore.scoring.run import Progress, Run
from segscore.table.joining import concatenate
from segscore.table.parts import CONFUSION, FACTS, OBJECTS, PerCase
from segscore.table.scores import Gaps, ScoreTable
from segscore.table.selecting import with_metadata
from segscore.wording import natural_order, valid_text


class Scored(NamedTuple):
    tables: list[ScoreTable]  # one per model
    cases: Sequence[Case]
    interruption: BaseException | None  # what cut the run off


def score_models(
    references: Any, models: Sequence[Any], plan: Plan, executor: Any = None, progress: Progress | None = None
) -> Scored:
    """Each model's table is what it would be if that model were scored alone."""
    settings = plan.settings
    cases = list_cases(references, models, settings.finding, settings.reading)
    if settings.summarising.group is not None:
        groups_of([case.name for case in cases.cases], settings.summarising.group)  # fail before the work
    for column in settings.summarising.by:
        metadata_column(column, {name for row in _metadata(cases, 0).values() for name in row})
    if settings.finding.images and not settings.finding.images.is_dir():
        raise InputError(f"`--images`: {settings.finding.images} is not a folder")

    wait_for_devices(source for case in cases.cases for source in (case.reference, *case.predictions, case.valid))
    run, interruption = Run(cases, plan, progress), None
    try:
        if executor is None and settings.running.scheduler is None:
            run.on_threads()
        else:
            run_remotely(run, executor)
    except (KeyboardInterrupt, ClusterLostError) as error:
        interruption = error
    finally:
        run.stop()
    return Scored([_table_of(run, cases, model) for model in range(len(models))], cases.cases, interruption)


def gather(pieces: list[Piece], places: Mapping[str, int], plan: Plan) -> ScoreTable:
    """One model's pieces as one table, with its cases at their places. The guards of a whole run see it here.

    The list is emptied, to free its memory.
    """
    if not pieces:
        return _empty_table(plan)
    # After this, the rows are usually in order and need no second copy.
    pieces.sort(key=lambda piece: [places.get(case, 0) for case in piece.table.cases[:1]])
    table = concatenate(_spelt_alike([piece.table for piece in pieces]))
    traits = [one for piece in pieces for one in piece.traits]
    pieces.clear()
    rows = _rows_in_order(table.cases, places, has_frames=plan.reading.channels == "frames")
    if plan.reading.threshold is not None:
        is_any_soft = any(one.shade is Shade.SOFT for one in traits)
        wrong_reading = Shade.ZERO_AND_ONE if is_any_soft else Shade.IF_FAINT
        rows = [row for row in rows if traits[row].shade is not wrong_reading]
    table = table.with_cases(rows)
    check_run(table, [traits[row] for row in rows], plan.reading)
    return plan.applicable(table)


def _rows_in_order(cases: Sequence[str], places: Mapping[str, int], *, has_frames: bool) -> list[int]:
    order: list[Any] = []
    if has_frames:
        for case in cases:
            name, _, frame = case.rpartition("#")
            order.append((places[name], int(frame)))
    else:
        order = [places[case] for case in cases]
    return sorted(range(len(cases)), key=order.__getitem__)


def _spelt_alike(tables: list[ScoreTable]) -> list[ScoreTable]:
    """One case's Parotid_L is another's parotid_l. The first spelling in sort order stands for both."""
    if tables[0].settings["labels"] not in ("present", "all"):
        return tables
    names = sorted({label.key for table in tables for label in table.labels if isinstance(label.key, str)})
    usual = {name_key(name): name for name in reversed(names)}
    if len(usual) == len(names):
        return tables
    spelling: dict[Key, Key] = {name: usual[name_key(name)] for name in names}

    def respelt(table: ScoreTable) -> ScoreTable:
        labels = tuple(label._replace(key=spelling.get(label.key, label.key)) for label in table.labels)
        if len({label.key for label in labels}) < len(labels):  # one mask tells them apart
            return table
        classes = []
        for one in table.classes:
            holders = tuple(spelling.get(key, key) for key in one.labels)
            classes.append(one._replace(key=spelling.get(one.key, one.key), labels=holders))
        return replace(table, labels=labels, classes=tuple(classes))

    return list(map(respelt, tables))


def _empty_table(plan: Plan) -> ScoreTable:
    nothing = np.zeros(1, np.int64)
    return ScoreTable(
        plan.recorded,
        cases=(),
        labels=(),
        values=np.empty((len(plan.metrics), 0, 1)),
        presence=np.empty((0, 1), np.uint8),
        facts=np.empty(0, FACTS),
        counts=np.empty((3, 0, 1), np.int64),
        confusion=PerCase(nothing, np.empty(0, CONFUSION)),
        objects=PerCase(nothing, np.empty(0, OBJECTS)) if plan.scoring.instances else None,
    )


def _table_of(run: Run, cases: Cases, model: int) -> ScoreTable:
    pieces, causes = run.outcomes[model]
    table = gather(pieces, {case.name: place for place, case in enumerate(cases.cases)}, run.plan)
    failures, unfinished = {}, []
    for case in cases.cases:
        if case.name in causes:
            failures[case.name] = _without_parents(causes[case.name], cases.folders or case.paths)
        elif case.name not in run.finished and case.predictions[model] is not SKIPPED:
            unfinished.append(case.name)
    notes = [*cases.notes[model], *sorted(table.notes, key=natural_order)]
    if notes:
        given = cases.folders or [path for case in cases.cases for path in case.paths]
        notes = [_without_parents(note, given) for note in notes]
    gaps = Gaps(failures, (*cases.skipped[model], *table.gaps.skipped), tuple(unfinished))
    return replace(with_metadata(table, _metadata(cases, model)), gaps=gaps, notes=tuple(notes))


def _metadata(cases: Cases, model: int) -> dict[str, Mapping[str, str]]:
    own = cases.metadata[model] if cases.metadata else {}
    return {case.name: {**own.get(case.name, {}), **case.metadata} for case in cases.cases if own or case.metadata}


def _without_parents(text: str, given: Sequence[str]) -> str:
    """Results get passed on, so they say nothing of what lies above the files and folders that were given."""
    for path in sorted(given, key=len, reverse=True):
        name = os.path.basename(os.path.abspath(path))
        text = text.replace(os.path.abspath(path), name)
        if os.path.dirname(path.rstrip(os.sep)):
            text = text.replace(path.rstrip(os.sep), name)
    return valid_text(text)
