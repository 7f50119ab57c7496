"""Where a mask's voxels lie."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segscore import limits
from segscore.arrays import Floats
from segscore.errors import DamagedError, InputError
from segscore.wording import by


class Grid(NamedTuple):
    shape: tuple[int, ...]
    spacing: tuple[float, ...] | None = None  # mm
    affine: Floats | None = None  # 4×4, from indices to RAS mm

    @classmethod
    def placed(cls, shape: tuple[int, ...], affine: Floats, stated: Sequence[float] = ()) -> "Grid":
        """A grid with an affine.

        The spacing that a header states is kept where the affine only adds rounding to it: else an
        oblique 1 mm voxel would miss a 1 mm tolerance.
        """
        columns = affine[:3].T.tolist()
        spacing = [math.hypot(*column) for column in columns[: len(shape)]]
        for axis, step in enumerate(stated[: len(shape)]):
            if math.isclose(step, spacing[axis], rel_tol=1e-6):
                spacing[axis] = float(step)
        if not math.isfinite(sum(map(sum, columns))):
            raise DamagedError("its header is damaged: the affine is not finite")
        return cls(shape, tuple(spacing), affine)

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
        return ", ".join(parts)


def mask_shape(stored: Sequence[int]) -> tuple[int, ...]:
    """Check a stored shape, and drop its axes of length 1 after the third."""
    shape = tuple(map(int, stored))
    if len(shape) < 2 or min(shape) < 1:
        raise InputError(f"a mask has 2 or 3 axes and is not empty, but its shape is {shape}")
    if math.prod(shape[3:]) > 1:
        raise InputError(
            f"a mask has 2 or 3 axes, but its shape is {by(shape)}; "
            "score batches and channels with segscore.Accumulator"
        )
    limits.check(math.prod(shape), limits.VOXELS, "voxels")
    limits.check(max(shape), limits.AXIS_LENGTH, "voxels along one axis")
    return shape[:3]
