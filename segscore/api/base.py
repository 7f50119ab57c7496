"""What all results share: printing and saving."""

import itertools
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from segscore.errors import UsageError, import_extra
from segscore.render.document import Document, reworded
from segscore.render.files import format_of, write_whole
from segscore.render.markup import latex, markdown
from segscore.render.records import json_pieces
from segscore.render.rows import Rows, csv_pieces
from segscore.render.terminal import as_text
from segscore.wording import with_flags, with_keywords


class Result(ABC):
    def render(self, format: str = "table") -> str:
        """The result as text.

        Parameters
        ----------
        format : {"table", "csv", "json", "markdown", "latex", "html", "nnunet"}
            "html" is for scores and comparisons, and "nnunet" for scores.
        """
        return "".join(self._pieces(format))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file, whole or not at all.

        Parameters
        ----------
        path : path
            Its ending chooses the format: .csv, .json, .html, .md or .tex.
        """
        write_whole(Path(path), self._pieces(format_of(Path(path))))

    def to_dict(self) -> dict[str, Any]:
        """What the JSON output holds."""
        return dict(json.loads(self.render("json")))

    def columns(self) -> dict[str, list[Any]]:
        """What the CSV output holds, by column."""
        return {name: column.tolist() for name, column in zip(*self._rows(), strict=True)}

    def to_pandas(self) -> Any:
        """The rows of the CSV output as a DataFrame, with a column for each kind of metadata."""
        pandas = import_extra("pandas", "to_pandas")
        return pandas.DataFrame(dict(zip(*self._rows(metadata=True), strict=True))).infer_objects()

    def __repr__(self) -> str:
        return as_text(self._for_python())

    def _repr_html_(self) -> str:
        from segscore.render.html.fragments import fragment

        return fragment(self._for_python())

    @abstractmethod
    def _document(self, *, in_full: bool = False) -> Document:
        """The tables and paragraphs to print. A file gets them in full."""

    @abstractmethod
    def _rows(self, *, metadata: bool = False) -> Rows:
        """What the CSV output holds."""

    @abstractmethod
    def _record(self) -> dict[str, Any]:
        """What the JSON output holds. An iterator in it stands for a dict."""

    def _failures(self) -> list[str]:
        return []

    def _notes(self) -> list[str]:
        return []

    def _pieces(self, format: str) -> Iterable[str]:
        """What `render` gives, a piece at a time."""
        match format:
            case "table":
                return as_text(for_command_line(self._document())), "\n"
            case "csv":
                return csv_pieces(self._rows())
            case "json":
                return itertools.chain(json_pieces(self._record()), "\n")
            case "markdown":
                return [markdown(self._for_file())]
            case "latex":
                return [latex(self._for_file())]
        raise UsageError(f"this result has no format {format}")

    def _for_file(self) -> Document:
        return for_command_line([*self._document(in_full=True), *self._failures(), *self._notes()])

    def _for_python(self) -> Document:
        return reworded([*self._document(), *self._failures(), *self._notes()], with_keywords)


def for_command_line(document: Document) -> Document:
    return reworded(document, with_flags)
