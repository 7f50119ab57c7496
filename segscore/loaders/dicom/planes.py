"""From the positions of parallel frames to a grid. DICOM's coordinates are LPS, and a grid's are RAS."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from segscore.arrays import Floats, Ints
from segscore.errors import InputError
from segscore.loaders.dicom.headers import numbers, tag_of
from segscore.masks.grid import Grid, mask_shape

TO_RAS = np.array([-1.0, -1.0, 1.0])
_SAME_PLACE = 0.01  # mm
_TOLERANCE = 0.1  # voxels
_ALIKE_IN_ALL_FRAMES = {"PlaneOrientationSequence": "ImageOrientationPatient", "PixelMeasuresSequence": "PixelSpacing"}


class Planes(NamedTuple):
    size: tuple[int, int]  # columns and rows
    steps: Floats  # from one column to the next, and from one row to the next
    positions: Floats  # of each frame's first pixel
    stated_spacing: float = 0.0
    thickness: float = 0.0

    @classmethod
    def of(cls, image: Any, orientation: Any, measures: Any, positions: Sequence[Floats]) -> "Planes":
        """The first three are the datasets that hold those elements."""
        directions, pixel = numbers(orientation, "ImageOrientationPatient"), numbers(measures, "PixelSpacing")
        if directions.size != 6 or pixel.size != 2 or {position.size for position in positions} != {3}:
            raise InputError("it has no volume in patient space: it lacks positions, an orientation or a pixel spacing")
        steps = directions.reshape(2, 3) * pixel[::-1, None] * TO_RAS
        if not np.cross(*steps).any():
            raise InputError("it has no volume in patient space: its orientation or pixel spacing is zero")
        stated = [abs(numbers(measures, name)[:1].sum()) for name in ("SpacingBetweenSlices", "SliceThickness")]
        return cls((image.Columns, image.Rows), steps, np.array(positions) * TO_RAS, *stated)

    @classmethod
    def of_frames(cls, dataset: Any) -> "Planes":
        """Of a file with functional groups."""
        positions = per_frame(dataset, "PlanePositionSequence", "ImagePositionPatient")
        for sequence, name in _ALIKE_IN_ALL_FRAMES.items():
            values = per_frame(dataset, sequence, name)
            if not np.allclose(values, values[0], atol=1e-4):
                raise InputError(f"its frames differ in {name}, so they form no one volume")
        orientation, measures = (_group(dataset, _frames(dataset)[0], sequence) for sequence in _ALIKE_IN_ALL_FRAMES)
        return cls.of(dataset, orientation, measures, positions)

    @property
    def normal(self) -> Floats:
        normal = np.cross(*self.steps)
        return np.asarray(normal / np.linalg.norm(normal))

    @property
    def least_gap(self) -> float:
        """Between two planes, or 0 if there is only one."""
        gaps = np.diff(np.sort(self.positions @ self.normal))
        return float(min(gaps[gaps > _SAME_PLACE], default=0))

    def stacked(self, spacings: Sequence[float]) -> tuple[Grid, Ints]:
        """The grid of the first spacing that all planes fit, and each frame's slice on it."""
        heights = self.positions @ self.normal
        first, last = self.positions[heights.argmin()], self.positions[heights.argmax()]
        planes, plane_of = np.unique(heights, return_inverse=True)
        for spacing in (one for one in spacings if one > _SAME_PLACE):
            # Gap by gap, because positions are rounded and the error of one gap would add up.
            slices = np.append(0, np.rint(np.diff(planes) / spacing).cumsum()).astype(np.int64)[plane_of]
            step = (last - first) / slices.max() if slices.max() else self.normal * spacing
            axes = np.column_stack((*self.steps, step))
            drift = np.linalg.solve(axes, (self.positions - first - np.outer(slices, step)).T)
            if np.abs(drift).max() <= _TOLERANCE and abs(step @ self.normal / spacing - 1) < 0.03:
                affine = np.vstack((np.column_stack((axes, first)), [0, 0, 0, 1]))
                return Grid.placed(mask_shape((*self.size, slices.max() + 1)), affine), slices
        raise InputError("its slices are unevenly spaced or shifted, so they form no grid")


def per_frame(dataset: Any, sequence: str, name: str, read: Callable[[Any, str], Any] = numbers) -> list[Any]:
    """An element's value in each frame. Parsing is slow and the groups repeat, so equal bytes are parsed once."""
    tag, found = tag_of(sequence), []
    parsed: dict[object, Any] = {}
    for frame in _frames(dataset):
        element = frame.get_item(tag)
        key = element.value if element is not None and element.is_raw else id(element)
        if key not in parsed:
            parsed[key] = read(_group(dataset, frame, sequence), name)
        found.append(parsed[key])
    return found


def _frames(dataset: Any) -> Any:
    return dataset.get("PerFrameFunctionalGroupsSequence") or [dataset]


def _group(dataset: Any, frame: Any, sequence: str) -> Any:
    """The item of a functional group: the frame's own, else the shared one, else the file itself."""
    found = frame.get(sequence) or (dataset.get("SharedFunctionalGroupsSequence") or [{}])[0].get(sequence)
    return found[0] if found else dataset
