"""An image series: which one a mask belongs to, its grid from the headers, and its pixels for pictures."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from segscore.arrays import Array, Ints
from segscore.errors import InputError
from segscore.loaders.dicom.headers import Header, Identity, numbers, parsing, read_start
from segscore.loaders.dicom.planes import Planes
from segscore.masks.grid import Grid


class Series(NamedTuple):
    paths: tuple[str, ...]
    identity: Identity

    @property
    def folder(self) -> str:
        return os.path.dirname(self.paths[0])

    def grid(self) -> Grid:
        return self._stacked()[0]

    def voxels(self) -> tuple[Array, Grid]:
        from pydicom.pixels.utils import pixel_array

        grid, paths, slices = self._stacked()
        voxels = np.zeros(grid.shape[::-1], np.float32)
        frames = (frame for path in paths for frame in pixel_array(path).reshape(-1, *voxels.shape[1:]))
        for place, frame in zip(slices, frames, strict=True):
            voxels[place] = frame
        if len(paths) > 1:  # each file may have a scale of its own
            for path, place in zip(paths, slices, strict=False):
                rescaling = read_start(path, 0x00281053)
                voxels[place] = voxels[place] * rescaling.get("RescaleSlope", 1) + rescaling.get("RescaleIntercept", 0)
        return voxels.T, grid

    def _stacked(self) -> tuple[Grid, list[str], Ints]:
        try:
            with parsing():
                planes, paths = self._planes()
            grid, slices = planes.stacked([planes.least_gap or planes.stated_spacing or planes.thickness or 1.0])
            if lacking := grid.shape[2] - np.unique(slices).size:
                raise InputError(f"{lacking} of its {grid.shape[2]} slices are missing; export it again")
        except InputError as error:
            raise InputError(f"the series in {self.folder}: {error.message}") from None
        return grid, paths, slices

    def _planes(self) -> tuple[Planes, list[str]]:
        images = [read_start(path) for path in self.paths]
        if len(images) == 1 and "ImagePositionPatient" not in images[0]:
            return Planes.of_frames(read_start(self.paths[0], 0x52009230)), list(self.paths)
        # A series may hold a localiser too.
        forms = list(map(_form, images))
        usual = Counter(forms).most_common(1)[0][0]
        kept = [place for place, form in enumerate(forms) if form == usual]
        positions, first = [numbers(images[place], "ImagePositionPatient") for place in kept], images[kept[0]]
        return Planes.of(first, first, first, positions), [self.paths[place] for place in kept]


def _form(image: Any) -> tuple[float, ...]:
    """What the slices of one volume share."""
    orientation, spacing = numbers(image, "ImageOrientationPatient"), numbers(image, "PixelSpacing")
    return image.Rows, image.Columns, *orientation.round(2), *spacing.round(3)


def all_series(headers: Iterable[Header]) -> list[Series]:
    paths: dict[Identity, list[str]] = {}
    for header in headers:
        if header.kind == "image":
            paths.setdefault(header.identity, []).append(header.path)
    return [Series(tuple(sorted(own)), identity) for identity, own in paths.items()]


def series_of(mask: Identity, candidates: Sequence[Series]) -> list[Series]:
    """Those that a mask names, else those in its frame of reference, else those of its patient."""
    return (
        [one for one in candidates if one.identity.series & mask.series]
        or [one for one in candidates if one.identity.frames & mask.frames]
        or [one for one in candidates if mask.patient and one.identity.patient == mask.patient]
    )


def grid_for(mask: Identity, candidates: Sequence[Series]) -> Grid:
    """The grid of the one series that fits."""
    found = series_of(mask, candidates) or candidates
    if all(one.identity.is_other_patient(mask) for one in found):
        raise InputError(f"the series in {found[0].folder} is of another patient; give the one that it was drawn on")
    if len(found) > 1:
        raise InputError(
            f"it could belong to any of {len(found)} series; give `--images` with only the one it was drawn on"
        )
    return found[0].grid()
