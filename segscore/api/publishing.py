"""A paper's table and figure, from a report or a comparison."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Unpack

from segscore.api.base import Result
from segscore.options import settings as accepted
from segscore.options.keywords import ReopeningOptions
from segscore.options.models import Named
from segscore.options.signatures import takes_options
from segscore.options.styles import TableStyle
from segscore.render.document import Document
from segscore.render.paper import Paper, paper_table
from segscore.render.paper_latex import paper_latex
from segscore.render.rows import Rows
from segscore.results.contest import Contest
from segscore.results.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Shown = tuple[Mapping[str, Summary], Contest | None]


class PaperTable(Result):
    """One table for a paper. It prints, renders and saves as LaTeX, Markdown or CSV."""

    def __init__(self, paper: Paper) -> None:
        self._paper = paper

    def _document(self, *, in_full: bool = False) -> Document:
        return [self._paper.as_text_table()]

    def _rows(self, *, metadata: bool = False) -> Rows:
        table = self._paper.as_text_table()
        return Rows.of(table.header, ([cell.full for cell in row] for row in table.rows))

    def _record(self) -> dict[str, Any]:
        return {"caption": self._paper.caption, "columns": self.columns()}

    def _pieces(self, format: str) -> Iterable[str]:
        return [paper_latex(self._paper)] if format == "latex" else super()._pieces(format)


class Publishable(Result):
    @takes_options(accepted.OF_PUBLISHING)
    def table(
        self,
        *,
        percent: bool = False,
        decimals: int | None = None,
        spread: Literal["sd", "ci", "iqr", "none"] | None = None,
        transpose: bool = False,
        **options: Unpack[ReopeningOptions],
    ) -> PaperTable:
        """One table for a paper: models in rows, and each metric's labels and their mean in columns.

        Parameters
        ----------
        percent : bool
            Show ratios as percentages.
        decimals : int, optional
            By default 3 for ratios, 1 for percentages and counts, and 2 for the rest.
        spread : {"sd", "ci", "iqr", "none"}, optional
            By default "sd", or "none" for pooled values. "iqr" shows the median in place of the mean.
        transpose : bool
            Put the models in columns.
        """
        given = accepted.parse_options(options, accepted.OF_PUBLISHING, "table")
        return self._with(given)._paper_table(TableStyle(percent, decimals, spread, transpose))

    @takes_options(accepted.OF_PLOTTING)
    def plot(
        self,
        kind: Literal["labels", "differences", "ranks", "size", "volumes", "confusion", "detection"] = "labels",
        **options: Unpack[ReopeningOptions],
    ) -> "Figure":
        """One matplotlib figure, as wide as a paper's column.

        Parameters
        ----------
        kind : {"labels", "differences", "ranks", "size", "volumes", "confusion", "detection"}
            Every case per label; paired differences; rank stability; score against size; Bland–Altman plots of
            volumes; the confusion matrix; or the share of objects found, by size. It shows the first ratio, or a
            panel for each of `metrics`.
        """
        given = accepted.parse_options(options, accepted.OF_PLOTTING, "plot")
        return self._with(given)._figure(kind, every_metric="metrics" in given)

    def _shown(self) -> Shown:
        """Each model's summary in readable units, and their contest if there are several."""
        raise NotImplementedError

    def _paper_table(self, style: TableStyle) -> PaperTable:
        summaries, contest = self._shown()
        return PaperTable(paper_table({model or "model": one for model, one in summaries.items()}, contest, style))

    def _figure(self, kind: str, *, every_metric: bool) -> "Figure":
        from segscore.render.figures.kinds import make_figure  # matplotlib is slow to import

        summaries, contest = self._shown()
        first = next(iter(summaries.values()))
        return make_figure(kind, summaries, contest, first.table.metrics if every_metric else [first.main_metric])

    def _with(self, given: Mapping[str, Any]) -> "Publishable":
        from segscore.api.jobs import reopen  # which makes results, and so imports this module

        return reopen([Named(next(iter(self._shown()[0])), self, False)], given).result if given else self
