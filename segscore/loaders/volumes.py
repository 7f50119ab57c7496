"""What the formats of medical volumes share. All of them store their first axis fastest."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from segscore.arrays import Array
from segscore.errors import DamagedError, InputError
from segscore.loaders.request import Request, Stack, require_channels
from segscore.loaders.values import Scaling, encode_labels, full_scale, scaled
from segscore.masks.grid import Grid, mask_shape
from segscore.masks.mask import Mask, Origin, fortran_order
from segscore.wording import by

_MILLIMETRES = {
    1e3: "m meter meters metre metres",
    10.0: "cm centimeter centimeters centimetre centimetres",
    1.0: "mm millimeter millimeters millimetre millimetres",
    1e-3: "um µm μm \\u00b5m micron microns micrometer micrometers micrometre micrometres",
    1e-6: "nm nanometer nanometers nanometre nanometres",
    1e-7: "å angstrom angstroms",
}
MILLIMETRES = {word: length for length, words in _MILLIMETRES.items() for word in words.split()}


class Axes(NamedTuple):
    """A file's axes, in the order of its header."""

    sizes: tuple[int, ...]
    spatial: tuple[int, ...]  # the places of the mask's own
    further: int | None  # the place of an axis of channels or frames

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes[axis] for axis in self.spatial)

    @property
    def voxels(self) -> int:
        return math.prod(self.sizes)

    def arranged(self, voxels: Array) -> Array:
        """An array of `sizes` with the further axis first, and without those of length 1 that are not the mask's."""
        kept = self.spatial if self.further is None else (self.further, *self.spatial)
        return np.moveaxis(voxels, kept, range(len(kept))).reshape([self.sizes[axis] for axis in kept])


def axes_of(sizes: Sequence[int], may_be_spatial: Sequence[bool] | None = None) -> Axes:
    """The mask's axes are the first three that may be spatial."""
    sizes = tuple(map(int, sizes))
    if min(sizes, default=0) < 1:
        raise DamagedError(f"its header is damaged: it gives the sizes {by(sizes)}")
    spatial = tuple([axis for axis in range(len(sizes)) if may_be_spatial is None or may_be_spatial[axis]][:3])
    others = [axis for axis in range(len(sizes)) if axis not in spatial]
    longer = [axis for axis in others if sizes[axis] > 1]
    if len(longer) > 1:
        raise InputError(f"a mask has 2 or 3 axes, and one more for channels or frames, but its sizes are {by(sizes)}")
    axes = Axes(sizes, spatial, next(iter(longer + others), None))
    mask_shape(axes.shape)
    return axes


def read_volume(
    buffers: Iterable[Array],
    dtype: np.dtype[Any],
    axes: Axes,
    grid: Grid,
    request: Request,
    scaling: Scaling | None = None,
) -> Mask | Stack:
    origin = Origin("volume", 0 if scaling else full_scale(dtype))
    if axes.further is None or (axes.sizes[axes.further] == 1 and request.channels is None):
        runs = encode_labels(buffers, dtype, request, scaling)
        return Mask(grid, fortran_order(len(grid.shape)), runs, origin)
    require_channels(request, axes.sizes[axes.further])
    return Stack(scaled(whole_volume(buffers, dtype, axes), scaling), grid, origin)


def whole_volume(buffers: Iterable[Array], dtype: np.dtype[Any], axes: Axes) -> Array:
    flat, filled = np.empty(0, dtype), 0
    for buffer in buffers:  # by the first one, the file is known to be large enough
        flat = flat if filled else np.empty(axes.voxels, dtype.newbyteorder("="))
        flat[filled : filled + buffer.size] = buffer
        filled += buffer.size
    return axes.arranged(flat.reshape(axes.sizes, order="F"))
