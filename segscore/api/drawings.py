"""One DICOM mask on the grid that a caller names."""

import os
import warnings
from typing import Any

from segscore.cases.files import find_series, series_beside
from segscore.errors import IncompleteWarning, InputError
from segscore.loaders.dicom.drawing import Drawing
from segscore.loaders.request import Request
from segscore.loaders.sources import is_path, load_source, may_be_dicom
from segscore.masks.grid import Grid
from segscore.masks.mask import Mask
from segscore.pairing.geometry import agreeing_axes
from segscore.pairing.placing import place, scan_grid


def load_drawing(drawing: Drawing, like: Any) -> Mask:
    try:
        grid = _grid(drawing, like)
    except InputError as error:
        raise InputError(f"{drawing.source}: {error.message}") from None
    mask = place(drawing, grid)
    if grid is not None and agreeing_axes(grid, mask.grid) is None:
        raise InputError(f"{drawing.source} does not lie on that grid.\n  its own: {mask.grid}\n  like:    {grid}")
    if mask.origin.note:
        warnings.warn(f"{mask.source}: {mask.origin.note}", IncompleteWarning, stacklevel=3)
    return mask


def _grid(drawing: Drawing, like: Any) -> Grid | None:
    if like is None:
        beside = [] if drawing.has_own_grid else series_beside(os.path.dirname(drawing.source))
        return scan_grid(drawing.identity, tuple(beside)) if beside else None
    if is_path(like) and os.path.isdir(like):
        if not (series := find_series(like)):
            raise InputError(f"{os.fspath(like)} holds no DICOM images")
        return scan_grid(drawing.identity, tuple(series))
    if is_path(like) and not may_be_dicom(like):
        grid = scan_grid(drawing.identity, os.fspath(like))
    else:
        other = load_source(like, Request(threshold=0.5))  # a scan's values do not matter
        grid = other.placed(None).grid if isinstance(other, Drawing) else other.grid
    if not drawing.fits(grid):
        raise InputError("its contours do not lie on the planes of that grid, or skip some; give their series as like=")
    return grid
