"""A DICOM mask before it has a grid."""

import abc
from collections.abc import Callable, Mapping
from typing import Any

from segscore.errors import InputError, naming
from segscore.loaders.dicom.headers import Identity, identity_of, parsing
from segscore.masks.grid import Grid
from segscore.masks.layers import fold_layers
from segscore.masks.mask import Mask, Origin
from segscore.masks.runs import Runs

Layer = tuple[Runs, Mapping[int, int]]


class NoGridError(InputError):
    """Contours cannot become voxels without a grid."""


class Drawing(abc.ABC):
    source = "the file"
    has_own_grid = False  # and then its numbers are a label map's values

    def __init__(self, dataset: Any, names: dict[int, str]) -> None:
        with parsing():
            self.identity: Identity = identity_of(dataset)
        self.names = names  # by number

    def placed(self, like: Grid | None, is_wanted: Callable[[str], bool] = lambda _: True) -> Mask:
        """With only the wanted structures' voxels, but all names."""
        with naming(self.source):
            return self._placed(like, [number for number, name in self.names.items() if is_wanted(name)])

    def fits(self, grid: Grid) -> bool:
        """Whether a grid that it may not have been drawn on will do."""
        return True

    def widened(self, grid: Grid) -> Grid:
        """The grid of a format that stores only a box, extended to hold this drawing."""
        return grid

    @abc.abstractmethod
    def _placed(self, like: Grid | None, wanted: list[int]) -> Mask: ...

    def _mask(self, grid: Grid, order: tuple[int, ...], layers: list[Layer], note: str = "") -> Mask:
        runs, overlaps = fold_layers(layers or [(Runs.filled(grid.size), {})])
        origin = Origin(
            "volume", has_only_names=True, named_by="dicom", is_box=self.has_own_grid, is_cut=True, note=note
        )
        return Mask(grid, order, runs, origin, self.source, self.names, overlaps)
