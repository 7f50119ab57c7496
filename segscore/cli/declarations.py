"""Make click's options and help from the declared settings."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click

from segscore.catalogue.metrics import FAMILIES, METRICS
from segscore.options.settings import OPTIONS
from segscore.options.stages import SECTIONS
from segscore.wording import flag

OUTPUT = "Output"
Decorator = Callable[[Any], Any]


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


def output_options(*formats: str, objects: bool = False) -> Decorator:
    path = click.Path(path_type=Path)
    endings = ".csv, .json, .html, .md or .tex" if objects else ".csv, .json, .md or .tex"
    table_of_objects = click.option(
        "--objects", type=path, metavar="FILE", help="Write a row per object, as .csv or .json."
    )
    return _all(
        click.option(
            "-o", "--output", "files", type=path, multiple=True, metavar="FILE", help=f"Write {endings}. Repeatable."
        ),
        click.option(
            "--format",
            "printed",
            type=click.Choice(["table", "csv", "json", "markdown", *formats]),
            default="table",
            help="What goes to standard output.",
        ),
        *[table_of_objects] * objects,
        click.option("-q", "--quiet", is_flag=True, help="No progress bar and no notes."),
    )
