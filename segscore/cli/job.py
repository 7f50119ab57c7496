"""What a command does: check its outputs, score, write, and choose the exit status."""

import contextlib
import functools
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from segscore.api import jobs
from segscore.api.base import Result, for_command_line
from segscore.api.report import Report
from segscore.cli.console import emit, progress_bar, show, tell
from segscore.errors import SegscoreError, UsageError
from segscore.options.models import Named
from segscore.options.settings import OPTIONS, parse_options
from segscore.options.styles import TableStyle
from segscore.render.files import check_writable, format_of, write_whole
from segscore.scoring.run import Progress

FAILED, LIMIT_MISSED, INTERRUPTED = 1, 3, 130
_TABLE_FORMATS = ("csv", "json", "markdown", "latex")


def parse_typed(options: Mapping[str, Any]) -> dict[str, Any]:
    typed = {name: value for name, value in options.items() if value not in (None, ())}
    if "labels" in typed:
        typed["labels"] = ",".join(typed["labels"])
    return parse_options(typed, OPTIONS, "this command")


class Job:
    def __init__(
        self, files: Sequence[Path], printed: str, quiet: bool, objects: Path | None = None, **options: Any
    ) -> None:
        self._files, self._printed, self._quiet, self._objects = files, printed, quiet, objects
        self._given = parse_typed(options)
        self._inputs: list[str] = []
        for value in options.values():
            uses = value if isinstance(value, tuple) else [value]
            self._inputs += [text for text in uses if text and os.path.isfile(text)]
        if objects:
            format_of(objects, _TABLE_FORMATS)

    def score(self, reference: str, prediction: str) -> None:
        self._check_objects()
        self._finish(self._run([], lambda bar: jobs.score_one_model(reference, prediction, self._given, progress=bar)))

    def compare(self, reference: str, models: Sequence[Named]) -> None:
        self._check_objects()
        self._finish(self._run(models, lambda bar: jobs.compare_models(reference, models, self._given, progress=bar)))

    def report(self, sources: Sequence[Named]) -> None:
        self._check_outputs(sources)
        self._finish(jobs.reopen(sources, self._given))

    def paper_table(self, sources: Sequence[Named], style: TableStyle) -> None:
        self._check_outputs(sources, lambda path: format_of(path, ("latex", "markdown", "csv")))
        done = jobs.reopen(sources, self._given)
        self._finish(done, done.result._paper_table(style))

    def figure(self, sources: Sequence[Named], kind: str) -> None:
        from segscore.render.figures.kinds import figure_bytes, figure_format  # matplotlib is slow to import

        self._check_outputs(sources, figure_format)
        done = jobs.reopen(sources, self._given)
        figure = done.result._figure(kind, every_metric="metrics" in self._given)
        for path in self._files:
            write_whole(path, [figure_bytes(figure, figure_format(path))])
        self._exit(done, 0)

    def tabulate(self, reference: str, prediction: str, table: Callable[[Report], Result]) -> None:
        for path in self._files:
            format_of(path, _TABLE_FORMATS)
        given = jobs.for_counting(self._given)
        done = self._run([], lambda bar: jobs.score_one_model(reference, prediction, given, progress=bar))
        report = cast(Report, done.result)
        if report._summary.lacking:
            self._exit(done, FAILED)
        self._finish(done, table(report))

    def _check_objects(self) -> None:
        if self._objects and not self._given.keys() & {"instances", "preset"}:
            raise UsageError("`--objects` needs `--instances`")

    def _check_outputs(self, models: Sequence[Named], check_ending: Callable[[Path], str] = format_of) -> None:
        taken = {os.path.realpath(path) for path in [*self._inputs, *(model.source for model in models)]}
        for path in filter(None, [*self._files, self._objects]):
            check_ending(path)
            if os.path.realpath(path) in taken:
                raise UsageError(f"{path} is an input or another output, and would be overwritten")
            taken.add(os.path.realpath(path))
            check_writable(path)

    def _run(self, models: Sequence[Named], work: Callable[[Progress | None], jobs.Done]) -> jobs.Done:
        self._check_outputs(models)
        with progress_bar(quiet=self._quiet) as progress, _ending_gently(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            done = work(progress)
        if not any(report.cases for report in done.reports):  # earlier outputs are worth more than empty ones
            self._exit(done, FAILED)
        return done

    def _finish(self, done: jobs.Done, shown: Result | None = None) -> None:
        """Files come first, and one that cannot be written does not cost the others."""
        result = done.result if shown is None else shown
        writers: list[Callable[[], None]] = [functools.partial(result.save, path) for path in self._files]
        if objects := self._objects:
            writers.append(lambda: done.result.objects().save(objects))
        if self._printed == "table":
            writers.append(lambda: show(for_command_line(result._document())))
        else:
            writers.append(lambda: emit(result._pieces(self._printed)))
        status = 0
        for write in writers:
            try:
                write()
            except SegscoreError as error:
                tell(f"Error: {error.message}")
                status = FAILED
        self._exit(done, status)

    def _exit(self, done: jobs.Done, status: int) -> None:
        result, interruption = done
        for failure in result._failures():
            tell(f"Error: {failure}")
        if isinstance(interruption, SegscoreError):
            tell(f"Error: {interruption.message}")
        if not self._quiet:
            for note in result._notes():
                tell(f"Note: {note}")
        missed = result.missed_limits
        for sentence in missed:
            tell(f"Limit missed: {sentence}")
        if isinstance(interruption, KeyboardInterrupt):
            os._exit(INTERRUPTED)  # an ordinary exit would wait for the cases that are still running
        if interruption or any(report.failures or report._summary.lacking for report in done.reports):
            status = FAILED
        sys.exit(status or (LIMIT_MISSED if missed else 0))


@contextlib.contextmanager
def _ending_gently() -> Iterator[None]:
    """Take SIGTERM, which Slurm sends at a time limit, as Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
