"""Results that are one table: the confusion matrix, the classification report and the objects."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from segscore.api.base import Result
from segscore.arrays import Array
from segscore.errors import NotFoundError
from segscore.render.document import UNDEFINED, Document, TextTable, cells
from segscore.render.rows import Rows
from segscore.render.score_tables import classification_table, confusion_table
from segscore.results.confusion import Confusion, classification
from segscore.wording import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_OBJECTS = 20


class ConfusionMatrix(Result):
    """Voxels by class: `counts` has the reference in rows and the prediction in columns, in the order of `labels`."""

    def __init__(self, matrix: Confusion) -> None:
        self.labels, self.counts = self._matrix = matrix

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.counts, dtype, copy=copy)

    def __getitem__(self, index: Any) -> Any:
        return self.counts[index]

    def plot(self) -> "Figure":
        """The matrix as a matplotlib figure, each row as shares of its reference class."""
        from segscore.render.figures import canvas, comparisons  # matplotlib is slow to import

        with canvas.style():
            return comparisons.confusion_maps({"": self._matrix})

    def _document(self, *, in_full: bool = False) -> Document:
        return [confusion_table(self._matrix)]

    def _rows(self, *, metadata: bool = False) -> Rows:
        rows = ([label, *row] for label, row in zip(self.labels, self.counts.tolist(), strict=True))
        return Rows.of(["reference \\ prediction", *map(str, self.labels)], rows)

    def _record(self) -> dict[str, Any]:
        return {"rows": "reference", "columns": "prediction", "labels": self.labels, "counts": self.counts.tolist()}


class ClassificationReport(Result, Mapping[str, Any]):
    """Precision, recall, F1 and support per class, then the averages, under scikit-learn's keys."""

    def __init__(self, matrix: Confusion) -> None:
        self._matrix, self._entries = matrix, classification(matrix)

    def __getitem__(self, key: str | int) -> Any:
        if str(key) not in self._entries:
            raise NotFoundError(f"there is no class {key!r}")
        return self._entries[str(key)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def _document(self, *, in_full: bool = False) -> Document:
        return [classification_table(self._matrix)]

    def _rows(self, *, metadata: bool = False) -> Rows:
        rows = []
        for name, entry in self.items():
            rows.append([name, *entry.values()] if isinstance(entry, dict) else [name, None, None, entry, None])
        return Rows.of(["class", *self["macro avg"]], rows)

    def _record(self) -> dict[str, Any]:
        return dict(self)


class ObjectTable(Result, Sequence[dict[str, Any]]):
    """A row per object on either side, each a dict."""

    def __init__(self, rows: Rows) -> None:
        self._objects = rows

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[one] for one in range(len(self))[row]]
        return {name: column.item(row) for name, column in zip(*self._objects, strict=True)}

    def __len__(self) -> int:
        return len(self._objects.columns[0])

    def _document(self, *, in_full: bool = False) -> Document:
        def text(value: Any) -> str:
            if value is None:
                return UNDEFINED
            return f"{value:.4g}" if isinstance(value, float) else str(value)

        shown = self if in_full else self[:_SHOWN_OBJECTS]
        rows = [cells(*map(text, row.values())) for row in shown]
        caption = f"The first {len(rows)}." if len(rows) < len(self) else ""
        return [TextTable(counted(len(self), "object"), self._objects.header, rows, caption, name_columns=3)]

    def _rows(self, *, metadata: bool = False) -> Rows:
        return self._objects

    def _record(self) -> dict[str, Any]:
        return {"objects": list(self)}
