"""A case: its sources by role, and its metadata."""

import enum
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from segscore.loaders.dicom.series import Series
from segscore.loaders.sources import is_path, mask_ending
from segscore.wording import valid_text


class Structures(dict[str, str]):
    """One case's files by the name of their structure."""


class _Marker(enum.Enum):
    SKIPPED = enum.auto()


SKIPPED = _Marker.SKIPPED


class Case(NamedTuple):
    name: str
    reference: Any
    predictions: tuple[Any, ...]  # one per model; None is scored as empty, and SKIPPED not at all
    valid: Any = None  # only its non-zero voxels count
    metadata: Mapping[str, str] = {}
    scan: str | tuple[Series, ...] = ()  # for DICOM masks: a volume, or the series that they may be drawn on

    def with_paths(self, change: Callable[[str], str]) -> "Case":
        """The same case with each path changed."""

        def changed(source: Any) -> Any:
            if isinstance(source, Structures):
                return Structures({name: change(path) for name, path in source.items()})
            return change(os.fspath(source)) if is_path(source) else source

        scan = self.scan
        if isinstance(scan, str):
            scan = change(scan)
        else:
            scan = tuple(series._replace(paths=tuple(map(change, series.paths))) for series in scan)
        predictions = tuple(map(changed, self.predictions))
        return self._replace(
            reference=changed(self.reference), predictions=predictions, valid=changed(self.valid), scan=scan
        )

    @property
    def paths(self) -> list[str]:
        return [os.fspath(source) for source in (self.reference, *self.predictions, self.valid) if is_path(source)]

    @property
    def is_on_disk(self) -> bool:
        """Whether it can be read again later, with no array kept alive."""
        sources = [source for source in (self.reference, *self.predictions, self.valid) if source is not None]
        return all(is_path(source) or isinstance(source, Structures) or source is SKIPPED for source in sources)


class Cases(NamedTuple):
    cases: Sequence[Case]
    skipped: Sequence[Sequence[str]]  # for each model
    notes: Sequence[Sequence[str]]  # for each model
    folders: Sequence[str] = ()  # as they were given
    metadata: Sequence[Mapping[str, Mapping[str, str]]] = ()  # for each model, what its own files say of each case


def name_of(source: Any) -> str:
    """A file's name without its ending."""
    if not is_path(source):
        return "case"
    name = os.path.basename(source)
    ending = mask_ending(name)
    return valid_text(name[: -len(ending)] if ending else name)
