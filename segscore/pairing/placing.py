"""Give DICOM masks a grid: the other mask's, else their scan's, else a segmentation's own."""

import functools
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from segscore.errors import InputError
from segscore.loaders.dicom.drawing import Drawing
from segscore.loaders.dicom.headers import Identity
from segscore.loaders.dicom.series import Series, grid_for
from segscore.masks.grid import Grid
from segscore.masks.mask import Mask
from segscore.options.labels import name_key
from segscore.options.maps import LabelMap
from segscore.options.stages import Reading
from segscore.pairing.geometry import blank_like, on_one_grid
from segscore.wording import listing

Scan = str | tuple[Series, ...]


def place_pair(reference: Any, prediction: Any, scan: Scan, reading: Reading) -> tuple[Any, Any]:
    """Sources that are no drawings stay as they are."""
    sides = (reference, prediction)
    drawings = [side for side in sides if isinstance(side, Drawing)]
    if len(drawings) == 2 and reference.identity.contradicts(prediction.identity):
        raise InputError(f"{prediction.source} is of another patient than {reference.source}")
    other = next((side for side in sides if isinstance(side, Mask)), None)
    grid = other.grid if other and other.grid.affine is not None else None
    if grid is None or other is None or other.origin.is_box or not all(drawing.fits(grid) for drawing in drawings):
        grid = _best_grid(drawings, scan, grid, is_box=other is None or other.origin.is_box)
    placed = []
    for side, label_map in zip(sides, (reading.reference_map, reading.prediction_map), strict=True):
        if isinstance(side, Drawing):
            is_wanted = functools.partial(_is_wanted, reading=reading, label_map=label_map)
            _refuse_repeated_names(side, is_wanted, reading)
            side = place(side, grid, is_wanted)
        placed.append(side)
    return placed[0], placed[1]


def place(drawing: Drawing, grid: Grid | None, is_wanted: Callable[[str], bool] = lambda _: True) -> Mask:
    """A segmentation is padded to the grid if its voxels are among the grid's, and else keeps its own."""
    mask = drawing.placed(grid, is_wanted)
    if grid is None or not drawing.has_own_grid:
        return mask
    try:
        padded, fitted = on_one_grid(blank_like(grid), mask, "check")
    except InputError:
        return mask
    return replace(fitted, grid=padded.grid)


def scan_grid(identity: Identity, scan: Scan) -> Grid:
    from segscore.loaders.scans import read_scan  # which imports every reader

    return read_scan(scan)[1] if isinstance(scan, str) else grid_for(identity, scan)


def _best_grid(drawings: list[Drawing], scan: Scan, others: Grid | None, *, is_box: bool) -> Grid | None:
    """Where the other mask has no grid that serves."""
    segmentations = [drawing for drawing in drawings if drawing.has_own_grid]
    try:
        if scan:
            return scan_grid(drawings[0].identity, scan)
    except InputError as error:
        if not segmentations:
            raise InputError(f"{drawings[0].source}: {error.message}") from None
    grid = others
    if grid is None and segmentations:
        grids = [drawing.placed(None, lambda _: False).grid for drawing in segmentations]
        grid, is_box = min(grids, key=lambda own: (own.spacing or (0,))[-1]), True
    if grid is None:
        return None
    for drawing in drawings:
        if not drawing.fits(grid):
            raise InputError(
                f"{drawing.source}: its contours do not lie on the planes of the other mask, or skip some of them; "
                "give `--images` with the series that they were drawn on"
            )
        grid = drawing.widened(grid) if is_box else grid
    return grid


def _is_wanted(name: str, reading: Reading, label_map: LabelMap | None) -> bool:
    renamed = label_map.renamed(name) if label_map else name
    if label_map and label_map.names_values:
        return True
    if isinstance(renamed, int):
        return renamed != 0
    is_by_value = bool(reading.labels.values - set(reading.labels.value_by_name.values()))
    return is_by_value or reading.labels.may_score(renamed)


def _refuse_repeated_names(drawing: Drawing, is_wanted: Callable[[str], bool], reading: Reading) -> None:
    if reading.has_one_label:
        return
    uses = Counter(map(name_key, drawing.names.values()))
    repeated = {name for name in drawing.names.values() if uses[name_key(name)] > 1 and is_wanted(name)}
    if repeated:
        raise InputError(
            f"{drawing.source} has several structures named {listing(sorted(repeated))}; rename one where it was "
            "drawn, or give `--labels` without that name"
        )
