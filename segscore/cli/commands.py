"""The commands."""

from typing import Any

import click

from segscore.cli.declarations import SectionCommand, figure_options, output_options, paper_options, settings_options
from segscore.errors import SegscoreError, UsageError
from segscore.options import settings as accepted
from segscore.options.models import named_models
from segscore.options.styles import TableStyle
from segscore.version import __version__


class _Commands(click.Group):
    command_class = SectionCommand

    def main(self, *arguments: Any, **options: Any) -> Any:
        """On Windows click would expand every * itself, those of the glob options too."""
        options["windows_expand_args"] = False
        return super().main(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SegscoreError as error:
            from segscore.cli.console import tell

            tell(f"Error: {error.message}")
            ctx.exit(2 if isinstance(error, UsageError) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="segscore")
def main() -> None:
    """Score image segmentations. Start with:

    \b
        segscore score labels/ predictions/

    Exit status: 0 done; 1 input was refused or a case failed; 2 wrong usage; 3 a limit was missed;
    130 interrupted.
    """


@main.command()
@click.argument("reference")
@click.argument("prediction")
@output_options("nnunet", objects=True)
@settings_options(accepted.OF_A_DATASET)
def score(reference: str, prediction: str, **options: Any) -> None:
    """Score two files, or two folders.

    No option is needed: files pair by name, and every non-zero value is a label.
    """
    from segscore.cli.job import Job

    Job(**options).score(reference, prediction)


@main.command()
@click.argument("reference")
@click.argument("predictions", nargs=-1, required=True, metavar="[NAME=]PREDICTION...")
@output_options(objects=True)
@settings_options(accepted.OF_COMPARING)
def compare(reference: str, predictions: tuple[str, ...], **options: Any) -> None:
    """Rank two or more models, and test their differences.

    A model is a folder, or the .json that score wrote for it. Its NAME defaults to the folder's or the file's.
    """
    models = named_models(predictions)
    from segscore.cli.job import Job

    Job(**options).compare(reference, models)


@main.command()
@click.argument("results", nargs=-1, required=True, metavar="[NAME=]RESULTS.json...")
@output_options("nnunet", objects=True)
@settings_options(accepted.OF_REOPENING)
def report(results: tuple[str, ...], **options: Any) -> None:
    """Give the outputs of score or compare from saved results.

    Files under one NAME are joined: different cases as parts, such as folds, and the same cases as repeats, such as
    seeds. --metrics and --labels select.
    """
    sources = named_models(results)
    from segscore.cli.job import Job

    Job(**options).report(sources)


@main.command()
@click.argument("results", nargs=-1, required=True, metavar="[NAME=]RESULTS.json...")
@paper_options()
@settings_options(accepted.OF_PUBLISHING)
def table(
    results: tuple[str, ...], percent: bool, decimals: int | None, spread: str | None, transpose: bool, **options: Any
) -> None:
    """Make one table for a paper from saved results.

    Models are in rows, and each metric's labels and their mean in columns. The best value is bold, and * marks an
    adjusted p below 0.05 against --baseline.
    """
    sources, style = named_models(results), TableStyle(percent, decimals, spread, transpose)
    from segscore.cli.job import Job

    Job(**options).paper_table(sources, style)


@main.command()
@click.argument("results", nargs=-1, required=True, metavar="[NAME=]RESULTS.json...")
@figure_options()
@settings_options(accepted.OF_PLOTTING)
def plot(results: tuple[str, ...], kind: str, **options: Any) -> None:
    """Make one figure for a paper from saved results.

    It shows the first ratio, or a panel for each of --metrics.
    """
    sources = named_models(results)
    from segscore.cli.job import Job

    Job(printed="", **options).figure(sources, kind)


@main.command()
@click.argument("paths", nargs=-1, required=True, metavar="FILE... | REFERENCE PREDICTION")
@settings_options(accepted.OF_INSPECTING)
def inspect(paths: tuple[str, ...], **options: Any) -> None:
    """Show how files are read, or how two folders pair.

    Nothing is scored.
    """
    from segscore.cli.inspection import inspect_paths

    inspect_paths(paths, options)


@main.command("confusion-matrix")
@click.argument("reference")
@click.argument("prediction")
@output_options()
@settings_options(accepted.OF_COUNTING)
def confusion_matrix(reference: str, prediction: str, **options: Any) -> None:
    """Count voxels by reference and predicted class."""
    from segscore.cli.job import Job

    Job(**options).tabulate(reference, prediction, lambda report: report.confusion_matrix())


@main.command("classification-report")
@click.argument("reference")
@click.argument("prediction")
@output_options()
@settings_options(accepted.OF_COUNTING)
def classification_report(reference: str, prediction: str, **options: Any) -> None:
    """Give precision, recall, F1 and support per class."""
    from segscore.cli.job import Job

    Job(**options).tabulate(reference, prediction, lambda report: report.classification_report())
