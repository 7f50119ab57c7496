"""Where a model's masks lie, so that its worst cases can be drawn."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from segscore.cases.case import Case
from segscore.loaders.sources import is_path
from segscore.options.settings import Settings


class Originals(NamedTuple):
    """Only paths are kept. A result that held a caller's arrays would be large, and would change with them."""

    cases: Mapping[str, Case]
    model: int  # its place among each case's predictions
    settings: Settings

    @classmethod
    def of(cls, cases: Sequence[Case], models: int, settings: Settings) -> list["Originals"]:
        on_disk = {case.name: case for case in cases if case.is_on_disk}
        return [cls(on_disk, model, settings) for model in range(models)]

    def files(self) -> dict[str, list[str | None]]:
        """The reference's and the prediction's path for each case."""
        found = {}
        for name, case in self.cases.items():
            sources = case.reference, case.predictions[self.model]
            found[name] = [os.fspath(source) if is_path(source) else None for source in sources]
        return found
