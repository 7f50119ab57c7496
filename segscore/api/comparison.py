"""The result of comparing models."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from segscore.api.publishing import Publishable, Shown
from segscore.api.report import Report
from segscore.api.tables import ObjectTable
from segscore.errors import NotFoundError
from segscore.options.labels import Key
from segscore.pictures.originals import Originals
from segscore.render.comparison_tables import comparison_document
from segscore.render.document import Document
from segscore.render.methods import methods
from segscore.render.records import comparison_record
from segscore.render.rows import Rows, object_rows, score_rows, stacked_by
from segscore.render.units import readable_contest
from segscore.results.contest import Contest
from segscore.results.gates import worse_than_baseline
from segscore.results.notes import by_model
from segscore.results.verdicts import verdict
from segscore.wording import listing


class Comparison(Publishable):
    """Several models on the same cases.

    If a case failed for any model, `ranking`, `pairs` and `verdicts` are empty unless ``missing`` says what to do.

    Attributes
    ----------
    models : dict
        Each model's `Report`, by name. It is the same as `score_dataset` gives.
    """

    def __init__(self, contest: Contest, originals: Mapping[str, Originals | None]) -> None:
        self._contest, self._originals = contest, originals
        self.models = {name: Report(summary, originals[name], name) for name, summary in contest.own.items()}

    def __getitem__(self, model: str) -> Report:
        if model not in self.models:
            raise NotFoundError(f"there is no model {model!r}; the models are {listing(self.models)}")
        return self.models[model]

    @property
    def labels(self) -> list[Key]:
        """The labels of any of the models."""
        return list(self._contest.labels)

    @property
    def complete(self) -> bool:
        """Whether every model has every case."""
        return all(report.complete for report in self.models.values())

    @property
    def failures(self) -> dict[str, str]:
        """For each case that failed, the cause with the first model for which it did."""
        return {case: cause for report in reversed(self.models.values()) for case, cause in report.failures.items()}

    @property
    def ranking(self) -> dict[str, list[dict[str, Any]]]:
        """For each metric, the models from best to worst, with rank, mean, interval and stability."""
        return self._contest.ranking

    @property
    def overall_ranking(self) -> list[dict[str, Any]]:
        """The models from best to worst by the mean of their ranks over the metrics."""
        return self._contest.overall_ranking

    @property
    def pairs(self) -> list[dict[str, Any]]:
        """The paired tests, for each pair of models, metric and label (None for the per-image mean).

        Each has the difference ``a - b`` with its interval, the wins, ties and losses of ``a``, and the p-values.
        """
        return self._contest.pairs

    @property
    def verdicts(self) -> dict[str, str]:
        """For each metric, which differences the data support, in words."""
        if not self._contest.is_decidable:
            return {}
        return {metric.name: verdict(self._contest, metric) for metric in self._contest.metrics}

    @property
    def missed_limits(self) -> list[str]:
        """A sentence for each limit that a model does not meet."""
        own = [f"{model}: {missed}" for model, report in self.models.items() for missed in report.missed_limits]
        return own + worse_than_baseline(self._contest)

    def objects(self) -> ObjectTable:
        """A row per model and object on either side. Needs `instances`."""
        return ObjectTable(
            stacked_by("model", {name: object_rows(one.table) for name, one in self._contest.own.items()})
        )

    @cached_property
    def _readable(self) -> Contest:
        return readable_contest(self._contest)

    def _shown(self) -> Shown:
        return self._readable.shared, self._readable

    def _document(self, *, in_full: bool = False) -> Document:
        document = comparison_document(self._readable, in_full=in_full)
        return [*document, methods(self._contest.first, self._contest)] if in_full else document

    def _failures(self) -> list[str]:
        return by_model({name: report._failures() for name, report in self.models.items()})

    def _notes(self) -> list[str]:
        return by_model({name: report._notes() for name, report in self.models.items()})

    def _rows(self, *, metadata: bool = False) -> Rows:
        own = self._contest.own
        return stacked_by("model", {name: score_rows(one.table, metadata=metadata) for name, one in own.items()})

    def _record(self) -> dict[str, Any]:
        return comparison_record(self._contest)

    def _pieces(self, format: str) -> Iterable[str]:
        if format != "html":
            return super()._pieces(format)
        from segscore.pictures.worst import draw_worst  # these import matplotlib
        from segscore.render.html.page import comparison_page

        gallery = draw_worst(self._readable.shared, self._originals)
        return [comparison_page(self._readable, gallery, [*self._failures(), *self._notes()])]
