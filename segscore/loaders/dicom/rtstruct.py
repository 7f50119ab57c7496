"""RT structure sets: closed contours, in mm."""

from typing import Any

import numpy as np

from segscore.arrays import Floats, Ints, offsets_of
from segscore.errors import DamagedError, InputError
from segscore.loaders.dicom.drawing import Drawing, Layer, NoGridError
from segscore.loaders.dicom.headers import numbers, text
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
        rois = dataset.StructureSetROISequence
        super().__init__(
            dataset,
            {int(roi.ROINumber): str(roi.get("ROIName") or "").strip() or f"ROI {roi.ROINumber}" for roi in rois},
        )
        if len(self.names) < len(rois):
            raise DamagedError("it is damaged: two structures have one number")
        self._contours: dict[int, list[Floats]] = {number: [] for number in self.names}
        for roi in dataset.ROIContourSequence:
            for contour in roi.get("ContourSequence", ()):
                if text(contour, "ContourGeometricType") in _CLOSED:
                    points = numbers(contour, "ContourData").reshape(-1, 3) * TO_RAS
                    self._contours[int(roi.ReferencedROINumber)] += [points] if len(points) > 2 else []
        if 0 in self.names:  # which is the background's value in a mask
            spare = max(self.names) + 1
            self.names[spare], self._contours[spare] = self.names.pop(0), self._contours.pop(0)

    def _placed(self, like: Grid | None, wanted: list[int]) -> Mask:
        if like is None or like.affine is None or len(like.shape) < 3 or not np.linalg.det(like.affine):
            raise NoGridError(
                "contours have no grid of their own. Put their image series beside the reference, or give `--images` "
                "with its folder; segscore.load takes it as like="
            )
        to_indices = np.linalg.inv(like.affine)[:3]
        drawn = [number for number in wanted if self._contours[number]]
        if not drawn:
            return self._mask(like, (2, 1, 0), [])
        contours = [contour for number in drawn for contour in self._contours[number]]
        points = np.concatenate(contours) @ to_indices[:, :3].T + to_indices[:, 3]
        offsets = offsets_of([len(contour) for contour in contours])
        lowest, highest = np.minimum.reduceat(points, offsets[:-1]), np.maximum.reduceat(points, offsets[:-1])
        axis = int((highest - lowest).sum(axis=0).argmin())
        slices = _slices(lowest[:, axis], highest[:, axis], like.shape[axis])
        order = (axis, *(other for other in (2, 1, 0) if other != axis))
        shape = tuple(like.shape[one] for one in order)
        is_beyond = ((lowest < -1) | (highest > like.shape)).any(axis=1) | (slices < 0) | (slices >= shape[0])
        if ((highest < -0.5) | (lowest > np.array(like.shape) - 0.5)).any(axis=1).all():
            raise InputError(f"its contours lie wholly outside the grid; {_OTHER_GRID}")

        layers: list[Layer] = []
        cut_off, in_plane = [], np.ascontiguousarray(points[:, order[1:]])
        bounds = offsets_of([len(self._contours[number]) for number in drawn])
        for number, first, last in zip(drawn, bounds[:-1], bounds[1:], strict=True):
            layers.append((fill_contours(in_plane, offsets[first : last + 1], slices[first:last], shape), {1: number}))
            cut_off += [self.names[number]] if is_beyond[first:last].any() else []
        note = (
            f"contours of {listing(cut_off)} reach beyond the grid, and only what lies on it counts" if cut_off else ""
        )
        return self._mask(like, order, layers, note)

    def fits(self, grid: Grid) -> bool:
        """On a finer grid, contours lie on only every second or third slice, and would give stripes."""
        heights = self._heights(grid)
        gaps = np.diff(np.unique(np.rint(heights))).astype(np.int64)
        return not (gaps.size > 1 and np.gcd.reduce(gaps) > 1) and not _are_off_planes(heights)

    def widened(self, grid: Grid) -> Grid:
        contours = [contour for own in self._contours.values() for contour in own]
        if grid.affine is None or len(grid.shape) < 3 or not contours:
            return grid
        to_indices = np.linalg.inv(grid.affine)[:3]
        points = np.rint(np.concatenate(contours) @ to_indices[:, :3].T + to_indices[:, 3])
        low, high = np.minimum(points.min(axis=0), 0), np.maximum(points.max(axis=0) + 1, grid.shape)
        affine = grid.affine.copy()
        affine[:3, 3] += affine[:3, :3] @ low
        return grid._replace(shape=mask_shape((high - low).tolist()), affine=affine)

    def _heights(self, grid: Grid) -> Floats:
        """Where each contour begins, along the axis that they lie across."""
        contours = [contour for own in self._contours.values() for contour in own]
        if grid.affine is None or not np.linalg.det(grid.affine) or not contours:
            return np.empty(0)
        to_indices = np.linalg.inv(grid.affine)[:3]
        axis = np.ptp(max(contours, key=len) @ to_indices[:, :3].T, axis=0).argmin()
        return np.asarray(np.array([contour[0] for contour in contours]) @ to_indices[axis, :3] + to_indices[axis, 3])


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
