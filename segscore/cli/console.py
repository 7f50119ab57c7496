"""Standard output for results; standard error for progress, notes and errors."""

import contextlib
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator

from rich.console import Console

from segscore.errors import OutputError
from segscore.render.document import Document, printable
from segscore.render.terminal import print_document
from segscore.wording import with_flags


def tell(message: str) -> None:
    lines = with_flags(message).split("\n")
    with contextlib.suppress(OSError):  # there is nowhere left to complain
        print("\n".join(map(printable, lines)), file=sys.stderr, flush=True)


def show(document: Document) -> None:
    with _writing():
        _configure_output(errors="backslashreplace")
        console = Console()
        with console.capture() as captured:  # rich would exit on a closed pipe, before the notes are told
            print_document(document, console)
        sys.stdout.write(captured.get())


def emit(pieces: Iterable[str]) -> None:
    """Formats for programs are UTF-8, whatever the locale."""
    with _writing():
        _configure_output(encoding="utf-8", errors="backslashreplace")
        sys.stdout.writelines(pieces)


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    if sys.stdout is None:
        raise OutputError("cannot write to standard output: it is closed")
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's own flush at exit fails again
        raise OutputError(f"cannot write to standard output: {error.strerror}") from None


def _configure_output(*, errors: str, encoding: str | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=encoding, errors=errors)


@contextlib.contextmanager
def progress_bar(*, quiet: bool) -> Iterator[Callable[[int, int], None] | None]:
    if quiet or not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    from rich import progress

    columns = (
        progress.TextColumn("Scoring"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
