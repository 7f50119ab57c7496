"""RT structure sets: closed contours, in mm."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from segscore.arrays import Floats, Ints, offsets_of
from segscore.errors import DamagedError, InputError
from segscore.loaders.dicom.drawing import Drawing, Layer, NoGridError
from segscore.loaders.dicom.headers import numbers, parsing, text
from segscore.loaders.dicom.planes import TO_RAS
from segscore.masks.contours import fill_contours
from segscore.masks.grid import Grid, mask_shape
from segscore.masks.mask import Mask
from segscore.wording import listing

_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_MOST_TILT, _MOST_OFFSET = 0.25, 0.4  # slices
_OTHER_GRID = "give `--images` with the series that they were drawn on"


class StructureSet(Drawing):
    def __init__(self, dataset: Any) -> None:
        names: dict[int, str] = {}
        self._contours: dict[int, list[Floats]] = {}
        with parsing():
            for roi in dataset.StructureSetROISequence:
                number = int(roi.ROINumber)
                if number in names:
                    raise DamagedError("it is damaged: two structures have one number")
                names[number] = str(roi.get("ROIName") or "").strip() or f"ROI {number}"
                self._contours[number] = []
            for roi in dataset.ROIContourSequence:
                for points in _closed_contours(roi):
                    self._contours[int(roi.ReferencedROINumber)].append(points)
        if 0 in names:  # which is the background's value in a mask
            spare = max(names) + 1
            names[spare], self._contours[spare] = names.pop(0), self._contours.pop(0)
        super().__init__(dataset, names)

    def _placed(self, like: Grid | None, wanted: list[int]) -> Mask:
        if like is None or not _can_hold_contours(like):
            raise NoGridError(
                "contours have no grid of their own. Put their image series beside the reference, or give `--images` "
                "with its folder; segscore.load takes it as like="
            )
        drawn = [number for number in wanted if self._contours[number]]
        if not drawn:
            return self._mask(like, (2, 1, 0), [])
        points, offsets = self._in_indices(like, drawn)
        lowest, highest = np.minimum.reduceat(points, offsets[:-1]), np.maximum.reduceat(points, offsets[:-1])
        axis = int((highest - lowest).sum(axis=0).argmin())
        slices = _slices(lowest[:, axis], highest[:, axis], like.shape[axis])
        if ((highest < -0.5) | (lowest > np.array(like.shape) - 0.5)).any(axis=1).all():
            raise InputError(f"its contours lie wholly outside the grid; {_OTHER_GRID}")
        is_beyond = ((lowest < -1) | (highest > like.shape)).any(axis=1) | (slices < 0) | (slices >= like.shape[axis])

        order = (axis, *(other for other in (2, 1, 0) if other != axis))
        shape, in_plane = tuple(like.shape[one] for one in order), np.ascontiguousarray(points[:, order[1:]])
        layers: list[Layer] = []
        cut_off, last = [], 0
        for number in drawn:
            first, last = last, last + len(self._contours[number])
            layers.append((fill_contours(in_plane, offsets[first : last + 1], slices[first:last], shape), {1: number}))
            if is_beyond[first:last].any():
                cut_off.append(self.names[number])
        note = f"contours of {listing(cut_off)} reach beyond the grid, and only what lies on it counts"
        return self._mask(like, order, layers, note if cut_off else "")

    def fits(self, grid: Grid) -> bool:
        """On a finer grid, contours lie on only every second or third slice, and would give stripes."""
        if not _can_hold_contours(grid) or not any(self._contours.values()):
            return True
        points, offsets = self._in_indices(grid, self._contours)
        longest = np.diff(offsets).argmax()
        axis = np.ptp(points[offsets[longest] : offsets[longest + 1]], axis=0).argmin()
        heights = points[offsets[:-1], axis]
        gaps = np.diff(np.unique(np.rint(heights))).astype(np.int64)
        skips_slices = gaps.size > 1 and np.gcd.reduce(gaps) > 1
        return not skips_slices and not _are_off_planes(heights)

    def widened(self, grid: Grid) -> Grid:
        if not _can_hold_contours(grid) or not any(self._contours.values()):
            return grid
        points = np.rint(self._in_indices(grid, self._contours)[0])
        low, high = np.minimum(points.min(axis=0), 0), np.maximum(points.max(axis=0) + 1, grid.shape)
        affine = np.array(grid.affine)
        affine[:3, 3] += affine[:3, :3] @ low
        return grid._replace(shape=mask_shape((high - low).tolist()), affine=affine)

    def _in_indices(self, grid: Grid, structures: Iterable[int]) -> tuple[Floats, Ints]:
        """Contour `n` of the structures has the points from `offsets[n]` up to `offsets[n + 1]`."""
        contours = [contour for number in structures for contour in self._contours[number]]
        to_indices = np.linalg.inv(np.array(grid.affine))[:3]
        points = np.concatenate(contours) @ to_indices[:, :3].T + to_indices[:, 3]
        return points, offsets_of(list(map(len, contours)))


def _closed_contours(roi: Any) -> Iterator[Floats]:
    for contour in roi.get("ContourSequence", ()):
        if text(contour, "ContourGeometricType") in _CLOSED:
            points = numbers(contour, "ContourData").reshape(-1, 3) * TO_RAS
            if len(points) > 2:
                yield points


def _can_hold_contours(grid: Grid) -> bool:
    return grid.affine is not None and len(grid.shape) == 3 and bool(np.linalg.det(grid.affine))


def _slices(lowest: Floats, highest: Floats, length: int) -> Ints:
    """Each contour's nearest slice, from its range along their axis."""
    heights = (lowest + highest) / 2
    slices = np.rint(np.clip(heights, -1, length)).astype(np.int64)
    if (highest - lowest).max() > _MOST_TILT or _are_off_planes(heights[(slices >= 0) & (slices < length)]):
        raise InputError(f"its contours do not lie on the planes of the grid; {_OTHER_GRID}")
    return slices


def _are_off_planes(heights: Floats) -> bool:
    """Midway between two slices, or with two planes on one slice, where they would cancel each other."""
    heights = np.sort(heights)
    is_crowded = (np.diff(heights) > _MOST_TILT) & (np.diff(np.rint(heights)) == 0)
    return bool(is_crowded.any() or (np.abs(heights - np.rint(heights)) > _MOST_OFFSET).any())
