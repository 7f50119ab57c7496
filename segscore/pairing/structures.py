"""A folder with one file per structure, as one mask."""

from dataclasses import replace
from typing import cast

from segscore.cases.case import Structures
from segscore.loaders.dicom.drawing import Drawing
from segscore.loaders.request import Request
from segscore.loaders.sources import load_source
from segscore.masks.mask import Mask
from segscore.options.stages import Reading
from segscore.pairing.axes import overlapping
from segscore.pairing.geometry import on_one_grid
from segscore.parallel import Workers


def load_structures(files: Structures, request: Request, reading: Reading, workers: Workers) -> Mask:
    """One mask, on the first file's grid, with a named label for each file."""

    def load(path: str) -> Mask:
        mask = load_source(path, request._replace(channels=None))
        return mask.placed(None) if isinstance(mask, Drawing) else cast(Mask, mask)

    masks = workers.map(load, list(files.values()))
    first = masks[0]
    for mask in masks:  # a grid that grows must do so before any mask is put on it
        if mask.origin.is_box or reading.geometry == "resample":
            first = on_one_grid(first, mask, reading.geometry)[0]
    aligned = {label: on_one_grid(first, mask, reading.geometry)[1] for label, mask in enumerate(masks, 1)}
    mask = overlapping(aligned, reading, request.is_reference)
    origin = mask.origin._replace(
        has_only_names=True, named_by="files", is_box=first.origin.is_box, scan=first.origin.scan
    )
    return replace(mask, grid=first.grid, origin=origin, names=dict(enumerate(files, 1)))
