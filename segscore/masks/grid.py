"""Where a mask's voxels lie."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segscore import limits
from segscore.arrays import Floats
from segscore.errors import DamagedError, InputError
from segscore.wording import by


class Ground(NamedTuple):
    """Where a GeoTIFF lies. Its lengths stay in pixels."""

    affine: Floats  # 4×4, from indices to map coordinates
    system: int | None  # the EPSG code


class Grid(NamedTuple):
    shape: tuple[int, ...]
    spacing: tuple[float, ...] | None = None  # mm
    affine: Floats | None = None  # 4×4, from indices to RAS mm
    doubt: str = ""  # why distances and sizes cannot go by this grid
    ground: Ground | None = None

    @classmethod
    def unplaced(cls, shape: tuple[int, ...], stated: Sequence[float]) -> "Grid":
        """A grid whose header gives a spacing, but no orientation."""
        spacing = [step if length > 1 or _is_usable(step) else 1.0 for step, length in zip(stated, shape, strict=False)]
        if not all(map(_is_usable, spacing)):
            return cls(shape, doubt=f"its header gives a voxel size of {by(spacing)}")
        return cls(shape, tuple(spacing))

    @classmethod
    def placed(cls, shape: tuple[int, ...], affine: Floats, stated: Sequence[float] = ()) -> "Grid":
        """A grid with an affine.

        The spacing that a header states is kept where the affine only adds rounding to it: else an
        oblique 1 mm voxel would miss a 1 mm tolerance.
        """
        columns = affine[:3].T.tolist()
        if not math.isfinite(sum(map(sum, columns))):
            raise DamagedError("its header is damaged: the affine is not finite")
        spacing, doubt = [math.hypot(*column) for column in columns[: len(shape)]], ""
        for axis, step in enumerate(stated[: len(shape)]):
            if math.isclose(step, spacing[axis], rel_tol=1e-6):
                spacing[axis] = float(step)
            elif shape[axis] > 1 and _is_usable(step) and not math.isclose(step, spacing[axis], rel_tol=0.01):
                sizes = by(map(float, stated[: len(shape)]))
                doubt = f"its header gives a voxel size of {sizes}, but its affine {by(spacing)}"
        grid = cls.unplaced(shape, spacing)
        return cls(shape, grid.spacing, affine, doubt) if grid.spacing else grid

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def orientation(self) -> str | None:
        """Where each axis points, as in LPS."""
        if self.affine is None:
            return None
        columns = self.affine[:3, : len(self.shape)].T
        nearest = np.abs(columns).argmax(axis=1)
        letters = zip(columns, nearest, strict=True)
        return "".join(("RAS" if column[axis] > 0 else "LPI")[axis] for column, axis in letters)

    def __str__(self) -> str:
        parts = [f"shape {by(self.shape)}"]
        if self.spacing:
            parts.append(f"spacing {by(self.spacing)} mm")
        if self.affine is not None:
            origin = ", ".join(f"{coordinate + 0:.6g}" for coordinate in self.affine[:3, 3])
            parts += [f"orientation {self.orientation}", f"origin ({origin})"]
        if self.ground is not None:
            east, north = self.ground.affine[:2, 3].tolist()
            size = by(np.linalg.norm(self.ground.affine[:2, :2], axis=0).tolist())
            parts.append(f"first pixel at ({east:.10g}, {north:.10g}), pixels of {size}, EPSG {self.ground.system}")
        return ", ".join(parts)


def _is_usable(step: float) -> bool:
    return limits.SPACING[0] <= step <= limits.SPACING[1]


def mask_shape(stored: Sequence[int]) -> tuple[int, ...]:
    return _checked_shape(tuple(stored))


@functools.lru_cache(256)
def _checked_shape(stored: tuple[int, ...]) -> tuple[int, ...]:
    shape = tuple(map(int, stored))
    if len(shape) not in (2, 3) or min(shape) < 1:
        raise InputError(f"a mask has 2 or 3 axes and is not empty, but its shape is {shape}")
    limits.check(math.prod(shape), limits.VOXELS, "voxels")
    limits.check(max(shape), limits.AXIS_LENGTH, "voxels along one axis")
    return shape
