"""Make click's options and help from the declared settings."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click

from segscore.catalogue.metrics import FAMILIES, METRICS
from segscore.options.settings import OPTIONS
from segscore.options.stages import SECTIONS
from segscore.options.styles import PLOTS, SPREADS
from segscore.wording import flag

OUTPUT = "Output"
Decorator = Callable[[Any], Any]
_PATH = click.Path(path_type=Path)
_QUIET = click.option("-q", "--quiet", is_flag=True, help="No progress bar and no notes.")


class SectionOption(click.Option):
    def __init__(self, *declarations: Any, section: str = OUTPUT, **details: Any) -> None:
        super().__init__(*declarations, **details)
        self.section = section


class SectionCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [option for option in self.get_params(ctx) if isinstance(option, click.Option)]
        for section in (OUTPUT, *SECTIONS):
            records = [
                option.get_help_record(ctx) for option in options if getattr(option, "section", OUTPUT) == section
            ]
            if any(records):
                with formatter.section(section):
                    formatter.write_dl([record for record in records if record], col_max=24)
        if any(option.name == "metrics" for option in options):
            with formatter.section("Metrics"):
                formatter.write_text(", ".join([*METRICS, *(f"{prefix}NN" for prefix in FAMILIES)]))


def _all(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def settings_options(accepted: Collection[str]) -> Decorator:
    """They default to None, so that a preset can tell which were given."""
    decorators = []
    for name, option in OPTIONS.items():
        if name in accepted:
            text = option.help if option.shown_default is None else f"{option.help} [default: {option.default}]"
            details = {
                "section": option.section,
                "metavar": option.metavar,
                "help": text,
                "multiple": option.repeatable,
            }
            decorators.append(click.option(flag(name), cls=SectionOption, **details))
    return _all(*decorators)


def _files(text: str, *, required: bool = False) -> Decorator:
    return click.option(
        "-o",
        "--output",
        "files",
        type=_PATH,
        multiple=True,
        required=required,
        metavar="FILE",
        help=f"Write {text}. Repeatable.",
    )


def _printed(*formats: str) -> Decorator:
    choices = click.Choice(["table", "csv", *formats])
    return click.option("--format", "printed", type=choices, default="table", help="What goes to standard output.")


def output_options(*formats: str, objects: bool = False) -> Decorator:
    decorators = [_files(".csv, .json, .html, .md or .tex" if objects else ".csv, .json, .md or .tex")]
    decorators.append(_printed("json", "markdown", "latex", *formats))
    if objects:
        decorators.append(
            click.option("--objects", type=_PATH, metavar="FILE", help="Write a row per object, as .csv or .json.")
        )
    return _all(*decorators, _QUIET)


def paper_options() -> Decorator:
    return _all(
        _files(".tex, .md or .csv"),
        _printed("markdown", "latex"),
        click.option("--percent", is_flag=True, help="Show ratios as percentages."),
        click.option(
            "--decimals",
            type=int,
            metavar="N",
            help="By default 3 for ratios, 1 for percentages and counts, and else 2.",
        ),
        click.option(
            "--spread", type=click.Choice(SPREADS), help="By default sd. iqr shows the median in place of the mean."
        ),
        click.option("--transpose", is_flag=True, help="Put the models in columns."),
        _QUIET,
    )


def figure_options() -> Decorator:
    text = (
        "Cases per label, paired differences, rank stability, score against size, Bland–Altman plots of volumes, "
        "the confusion matrix, or objects found by size."
    )
    return _all(
        _files(".pdf, .svg or .png", required=True),
        click.option("--kind", type=click.Choice(PLOTS), default=PLOTS[0], help=text),
        _QUIET,
    )
