"""One model's scores as plain data. Every call and every saved file ends in this table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from segscore import limits
from segscore.arrays import Array, Bools, Bytes, Floats
from segscore.catalogue.intermediates import Counts
from segscore.catalogue.metrics import AnyMetric, find_metric
from segscore.errors import NotFoundError, UsageError
from segscore.options.labels import FOREGROUND, Key
from segscore.table.parts import Label, PerCase, VoxelClass
from segscore.version import __version__
from segscore.wording import listing

ABSENT, MISSED, SPURIOUS, IN_BOTH = range(4)  # bit 0 is the reference and bit 1 the prediction
SPARE = -1  # the column for any label that is in neither mask


class Gaps(NamedTuple):
    """The cases that a table should hold, but does not."""

    failures: Mapping[str, str] = {}  # the cause for each
    skipped: tuple[str, ...] = ()  # for lack of a prediction: cases, or single structures as case/structure
    unfinished: tuple[str, ...] = ()  # when the run was cut off


class Totals(NamedTuple):
    """Per label, what a file without counts still says about all of its cases together."""

    pooled: Mapping[str, Mapping[Key, float]]
    presence: Mapping[int, Mapping[Key, int]]


@dataclass(frozen=True, eq=False, repr=False)
class ScoreTable:
    """Cases × labels × metrics.

    The last two axes of `values`, `presence`, `counts`, `fractions` and `lesion_changes` are the cases and the
    labels. After the labels comes one spare column, which holds what any label in neither mask gets. With it,
    tables with different labels can be joined.
    """

    settings: Mapping[str, Any]  # as the JSON holds them
    cases: tuple[str, ...]
    labels: tuple[Label, ...]
    values: Floats  # a plane per metric
    presence: Bytes
    facts: Array  # a record of parts.FACTS per case
    counts: Array | None = None  # planes of TP, FP and FN; a file from before counts were saved has none
    fractions: Mapping[str, Floats] = field(default_factory=dict)  # by metric: the tops, and the bottoms
    classes: tuple[VoxelClass, ...] = ()
    confusion: PerCase | None = None  # records of parts.CONFUSION, which point into `classes`
    objects: PerCase | None = None  # records of parts.OBJECTS
    lesion_changes: Array | None = None  # planes of the reference's parts that were joined, and its lesions dropped
    metadata: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by column, an entry per case
    gaps: Gaps = field(default_factory=Gaps)
    notes: tuple[str, ...] = ()
    repeats: tuple["ScoreTable", ...] = ()  # the tables that this one is the mean of
    totals: Totals | None = None
    version: str = __version__
    shown_units: tuple[str, str] | None = None  # of lengths and sizes, in a copy that was converted for display

    @cached_property
    def metrics(self) -> list[AnyMetric]:
        return list(map(find_metric, self.settings["metrics"]))

    @cached_property
    def keys(self) -> list[Key]:
        return [label.key for label in self.labels]

    @property
    def is_complete(self) -> bool:
        return not any(self.gaps)

    def metric(self, name: str) -> AnyMetric:
        try:
            metric = find_metric(name)
        except UsageError as error:
            raise NotFoundError(f"{error.message} The metrics are {', '.join(self.settings['metrics'])}") from None
        if metric.name not in self.settings["metrics"]:
            raise NotFoundError(f"{name} was not scored; the metrics are {', '.join(self.settings['metrics'])}")
        return metric

    def column(self, label: Key) -> int:
        """The place of a label, given by name or by value."""
        if str(label) not in self._columns:
            raise NotFoundError(f"there is no label {label!r}; the labels are {listing(self.keys) or 'none'}")
        return self._columns[str(label)]

    @cached_property
    def _columns(self) -> dict[str, int]:
        columns = {}
        for column, label in reversed(list(enumerate(self.labels))):
            if len(label.values) == 1 or not label.is_region:
                columns.update(dict.fromkeys(map(str, label.values), column))
        return columns | {str(key): column for column, key in enumerate(self.keys)}

    def values_of(self, metric: AnyMetric) -> Floats:
        """A row per case and a column per label."""
        return np.asarray(self.values[self.settings["metrics"].index(metric.name), :, :SPARE])

    def all_counts(self) -> Counts | None:
        """Each has a row per case and a column per label."""
        if self.counts is None:
            return None
        tp, fp, fn = self.counts[:, :, :SPARE].astype(np.float64)
        return Counts(tp, fp, fn, self.facts["voxels"][:, None] - tp - fp - fn, self.facts["voxel_size"][:, None])

    @property
    def lists_all_labels(self) -> bool:
        """Whether each case shows each label: because it was asked for, or because it always gets a score."""
        is_asked = isinstance(self.settings["labels"], Mapping) or self.keys == [FOREGROUND]
        return is_asked or self.settings["absent"] != "skip"

    @cached_property
    def listed(self) -> Bools:
        """Which labels of each case are shown."""
        return np.asarray((self.presence[:, :SPARE] != ABSENT) | self.lists_all_labels)

    def penalised(self, metric: AnyMetric) -> Bools:
        """Which values are the empty distance, and no measurement."""
        presence = self.presence[:, :SPARE]
        if not metric.is_penalised or self.settings["empty_distance"] == "skip":
            return np.zeros(presence.shape, bool)
        if self.settings["absent"] == "worst":
            return np.asarray(presence != IN_BOTH)
        return np.asarray((presence == MISSED) | (presence == SPURIOUS))

    @cached_property
    def length_unit(self) -> str | None:
        """mm or px, or None if the cases differ."""
        if self.shown_units:
            return self.shown_units[0]
        units = set(self.facts["in_mm"].tolist())
        if len(units) != 1:
            return None
        return "mm" if units.pop() else "px"

    @cached_property
    def size_unit(self) -> str | None:
        if self.shown_units:
            return self.shown_units[1]
        axes = set(self.facts["axes"].tolist())
        if self.length_unit is None or len(axes) != 1:
            return None
        if self.length_unit == "px":
            return "px"
        return "mm²" if axes.pop() == 2 else "mm³"

    def unit(self, metric: AnyMetric) -> str | None:
        """The metric's unit, which is '' for none, and None if it differs between cases."""
        if metric.kind == "distance":
            return self.length_unit
        if metric.kind == "size":
            return self.size_unit
        if metric.kind == "bits":
            return "bits"
        return None if metric.has_tolerance and self.length_unit is None else ""

    def with_cases(self, rows: Sequence[int] | Array) -> "ScoreTable":
        """The given cases, in the given order."""
        rows = np.asarray(rows, np.int64)
        if rows.size == len(self.cases) and np.array_equal(rows, np.arange(rows.size)):
            return self
        places = rows.tolist()
        return replace(
            self,
            cases=tuple(self.cases[row] for row in places),
            values=self.values[:, rows],
            presence=self.presence[rows],
            facts=self.facts[rows],
            counts=None if self.counts is None else self.counts[:, rows],
            fractions={name: planes[:, :, rows] for name, planes in self.fractions.items()},
            confusion=self.confusion and self.confusion.of_cases(rows),
            objects=self.objects and self.objects.of_cases(rows),
            lesion_changes=None if self.lesion_changes is None else self.lesion_changes[:, rows],
            metadata={name: tuple(column[row] for row in places) for name, column in self.metadata.items()},
            repeats=tuple(repeat.with_cases(rows) for repeat in self.repeats),
            totals=None,
        )

    def with_labels(self, labels: Sequence[Label], keys: Sequence[Key] | None = None) -> "ScoreTable":
        """The given labels. Each takes the column of its key in `keys` or else of its own, or the spare one."""
        labels = tuple(labels)
        if keys is None and labels == self.labels:
            return self
        limits.check_table(len(self.cases), len(labels))
        own = {key: column for column, key in enumerate(self.keys)}
        old_keys = [label.key for label in labels] if keys is None else keys
        columns = np.array([*(own.get(key, SPARE) for key in old_keys), SPARE])
        return replace(
            self,
            labels=labels,
            values=self.values[..., columns],
            presence=self.presence[:, columns],
            counts=None if self.counts is None else self.counts[..., columns],
            fractions={name: planes[..., columns] for name, planes in self.fractions.items()},
            objects=self.objects and _objects_of(self.objects, columns, len(self.labels)),
            lesion_changes=None if self.lesion_changes is None else self.lesion_changes[..., columns],
            repeats=tuple(repeat.with_labels(labels, keys) for repeat in self.repeats),
        )

    def with_gaps(self, gaps: Gaps) -> "ScoreTable":
        return replace(self, gaps=gaps, repeats=tuple(repeat.with_gaps(gaps) for repeat in self.repeats))

    def with_metrics(self, names: Sequence[str]) -> "ScoreTable":
        if list(names) == self.settings["metrics"]:
            return self
        planes = [self.settings["metrics"].index(self.metric(name).name) for name in names]
        return replace(
            self,
            settings={**self.settings, "metrics": list(names)},
            values=self.values[planes],
            fractions={name: planes for name, planes in self.fractions.items() if name in names},
            repeats=tuple(repeat.with_metrics(names) for repeat in self.repeats),
        )


def _objects_of(objects: PerCase, columns: Array, label_count: int) -> PerCase:
    new_columns = np.full(label_count + 1, SPARE)
    new_columns[columns] = np.arange(columns.size)
    records = objects.records.copy()
    records["label"] = new_columns[records["label"]]
    return PerCase(objects.offsets, records).where(records["label"] != SPARE)
