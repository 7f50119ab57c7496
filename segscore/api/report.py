"""The scores of a dataset, and of one case."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from segscore.api.publishing import Publishable, Shown
from segscore.api.tables import ClassificationReport, ConfusionMatrix, ObjectTable
from segscore.catalogue.metrics import ALIASES
from segscore.errors import NotFoundError
from segscore.options.labels import Key
from segscore.pictures.originals import Originals
from segscore.render.document import Document
from segscore.render.methods import methods
from segscore.render.nnunet import nnunet_summary
from segscore.render.records import json_pieces, score_record, subgroups_record, summary_record
from segscore.render.rows import Rows, object_rows, score_rows, value_columns
from segscore.render.score_tables import score_document
from segscore.render.units import readable
from segscore.results.confusion import confusion
from segscore.results.gates import missed_limits
from segscore.results.notes import failure_messages, notes
from segscore.results.summary import MEAN, POOLED, Summary
from segscore.table.scores import Gaps, ScoreTable
from segscore.wording import listing, with_keywords


class OneModel(Publishable):
    """What a report and a single case's scores share."""

    def __init__(self, summary: Summary, originals: Originals | None = None, name: str = "") -> None:
        self._summary, self._originals, self._name = summary, originals, name

    @cached_property
    def _readable(self) -> Summary:
        return readable(self._summary)

    def _shown(self) -> Shown:
        return {self._name: self._readable}, None

    @property
    def _table(self) -> ScoreTable:
        return self._summary.table

    @property
    def labels(self) -> list[Key]:
        """Each label's name if it has one, else its value."""
        return list(self._table.keys)

    @property
    def metrics(self) -> list[str]:
        """The names of the metrics that were scored."""
        return list(self._table.settings["metrics"])

    @property
    def notes(self) -> list[str]:
        """What deserves a look: swapped labels, labels in no mask, unpaired files."""
        return list(map(with_keywords, self._notes()))

    @property
    def missed_limits(self) -> list[str]:
        """A sentence for each `fail_under` or `fail_over` limit that is not met."""
        return missed_limits(self._summary)

    def mean(self, metric: str, label: Key | None = None) -> float:
        """The mean over the cases in which a label is defined.

        Parameters
        ----------
        metric : str
        label : int or str, optional
            A value or a name. By default, the mean of all labels' means.

        Raises
        ------
        IncompleteError
            If cases failed, unless ``missing="skip"`` was given.
        """
        return self._average(metric, label, MEAN)

    def confusion_matrix(self) -> ConfusionMatrix:
        """The voxels of each pair of classes, over all cases."""
        self._summary.require_averages()
        return ConfusionMatrix(confusion(self._table))

    def classification_report(self) -> ClassificationReport:
        """Precision, recall, F1 and support per class, as scikit-learn gives them."""
        self._summary.require_averages()
        return ClassificationReport(confusion(self._table))

    def objects(self) -> ObjectTable:
        """A row per object on either side. Needs `instances`."""
        return ObjectTable(object_rows(self._table))

    def _average(self, name: str, label: Key | None, kind: str) -> float:
        metric = self._table.metric(name)
        self._summary.require_averages()
        if label is None:
            return self._summary.overall(metric, kind)
        return float(self._summary.per_label(metric, kind)[self._table.column(label)])

    def _document(self, *, in_full: bool = False) -> Document:
        document = score_document(self._readable)
        return [*document, methods(self._summary)] if in_full else document

    def _failures(self) -> list[str]:
        return failure_messages(self._table.gaps.failures)

    def _notes(self) -> list[str]:
        return notes(self._table)

    def _rows(self, *, metadata: bool = False) -> Rows:
        return score_rows(self._table, metadata=metadata)

    def _record(self) -> dict[str, Any]:
        return score_record(self._summary)

    def _pieces(self, format: str) -> Iterable[str]:
        if format == "html":
            from segscore.pictures.worst import draw_worst  # these import matplotlib
            from segscore.render.html.page import score_page

            gallery = draw_worst({"": self._readable}, {"": self._originals})
            return [score_page(self._readable, gallery, [*self._failures(), *self._notes()])]
        if format == "nnunet":
            return [nnunet_summary(self._summary, self._originals.files() if self._originals else {})]
        return super()._pieces(format)


class _ByMetric(dict[str, float]):
    def __missing__(self, name: str) -> float:
        if ALIASES.get(name) not in self:
            raise NotFoundError(f"{name} was not scored; the metrics are {listing(self, 60)}")
        return self[ALIASES[name]]


class Scores(OneModel, Mapping[Key, dict[str, float]]):
    """One case's scores, by label and then by metric.

    Examples
    --------
    >>> import segscore
    >>> scores = segscore.score([[0, 1, 1, 2]], [[0, 0, 1, 2]], labels="liver=1,spleen=2", metrics="iou")
    >>> scores[1], scores["spleen"], scores.mean("iou")
    ({'iou': 0.5}, {'iou': 1.0}, 0.75)
    """

    def __getitem__(self, label: Key) -> dict[str, float]:
        return _ByMetric(zip(self.metrics, self._by_label[self._table.column(label)], strict=True))

    def __iter__(self) -> Iterator[Key]:
        return iter(self._table.keys)

    def __len__(self) -> int:
        return len(self._table.labels)

    @cached_property
    def _by_label(self) -> Sequence[tuple[float, ...]]:
        columns = value_columns(self._table, np.zeros(len(self), np.int64), np.arange(len(self)))
        return list(zip(*(column.tolist() for column in columns), strict=True))


class _Cases(Mapping[str, Scores]):
    def __init__(self, summary: Summary, originals: Originals | None) -> None:
        self._summary, self._originals = summary, originals
        self._rows = {case: row for row, case in enumerate(summary.table.cases)}

    def __getitem__(self, name: str | int) -> Scores:
        table = self._summary.table
        if str(name) in table.gaps.failures:
            raise NotFoundError(f"{name} failed: {table.gaps.failures[str(name)]}")
        if str(name) not in self._rows:
            raise NotFoundError(f"there is no case {name!r}; the cases are {listing(self._rows)}")
        row = self._rows[str(name)]
        listed = [table.labels[column] for column in np.flatnonzero(table.listed[row])]
        one = table.with_cases([row]).with_labels(listed).with_gaps(Gaps())
        return Scores(Summary(one, self._summary.summarising), self._originals)

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<Scores of {listing(self._rows)}>"


class Report(OneModel):
    """One model's scores on a dataset.

    Examples
    --------
    >>> import segscore
    >>> report = segscore.score_dataset({"a": [[1, 1, 0]], "b": [[1, 0, 0]]}, {"a": [[1, 0, 0]], "b": [[1, 0, 0]]})
    >>> report.cases["a"][1]["iou"], report.mean("iou"), round(report.pooled("iou"), 3)
    (0.5, 0.75, 0.667)
    """

    @cached_property
    def cases(self) -> Mapping[str, Scores]:
        """Each case's `Scores`, by name."""
        return _Cases(self._summary, self._originals)

    @property
    def complete(self) -> bool:
        """Whether no case failed, was skipped or was cut off."""
        return self._table.is_complete

    @property
    def failures(self) -> dict[str, str]:
        """The cause for each case that failed."""
        return {case: with_keywords(cause) for case, cause in self._table.gaps.failures.items()}

    @property
    def summary(self) -> dict[str, Any]:
        """The statistics per label and overall, as in the JSON output."""
        return dict(json.loads("".join(json_pieces(summary_record(self._summary)))))

    @property
    def subgroups(self) -> dict[str, Any]:
        """For each column of `by`, a `summary` of each of its values."""
        return dict(json.loads("".join(json_pieces(subgroups_record(self._summary)))))

    def pooled(self, metric: str, label: Key | None = None) -> float:
        """A metric's formula on the counts of all cases together.

        Parameters
        ----------
        metric : str
            NaN for one that is not made of counts, such as a distance.
        label : int or str, optional
            A value or a name. By default, the mean of all labels' pooled values.
        """
        return self._average(metric, label, POOLED)

    def interval(self, metric: str, label: Key | None = None) -> tuple[float, float]:
        """The 95% bootstrap interval of `mean`, or of `pooled` where that leads. NaN below five cases.

        Parameters
        ----------
        metric : str
        label : int or str, optional
            A value or a name. By default, the interval of the overall value.
        """
        self._summary.require_averages()
        intervals = self._summary.intervals(self._table.metric(metric))
        if label is None:
            return intervals.overall
        column = self._table.column(label)
        return float(intervals.low[column]), float(intervals.high[column])
