"""NumPy arrays in any memory layout, masked ones, and whatever else NumPy can take as one."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from segscore.arrays import Array
from segscore.errors import InputError
from segscore.loaders.request import Request, Stack, require_channels
from segscore.loaders.values import encode_labels, full_scale
from segscore.masks.encoding import encode, slabs
from segscore.masks.grid import Grid, mask_shape
from segscore.masks.mask import Mask, Origin, c_order


def as_array(source: Any) -> Array:
    """Lists, and the arrays of JAX and of other libraries that follow the array API."""
    try:
        is_exported = hasattr(source, "__dlpack__") and not hasattr(source, "__array__")
        array = np.from_dlpack(source) if is_exported else np.asanyarray(source)
    except ValueError:
        raise InputError("its rows differ in length") from None
    except (TypeError, RuntimeError, BufferError) as error:
        raise InputError(f"NumPy cannot take this {type(source).__name__}; move it to the CPU ({error})") from None
    if array.dtype.kind == "O":
        raise InputError(f"a {type(source).__name__} is not a mask; give a path, an array or an image")
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def from_array(source: Any, request: Request) -> Mask | Stack:
    array = source if type(source) is np.ndarray and not source.dtype.hasobject else as_array(source)
    if request.channels and array.ndim > 2:
        origin = Origin("array", full_scale(array.dtype))
        return bare_stack(array, np.moveaxis, origin, request, lambda: _single(array, request))
    return _single(array, request)


def _single(array: Array, request: Request) -> Mask:
    grid, origin = bare_grid(array.shape, full_scale(array.dtype))
    return array_mask(array[None] if origin.is_flat else array, grid, origin, request)


@functools.lru_cache(64)
def bare_grid(shape: tuple[int, ...], scale: int) -> tuple[Grid, Origin]:
    """Unlike a file's, an array's further axes are refused even at length 1: they mark a batch."""
    if len(shape) > 3:
        raise InputError(
            f"a mask has 2 or 3 axes, but its shape is {tuple(shape)}. Give `--channels argmax`, `--channels labels` "
            "or `--channels frames` for what its first axis holds; score batches with segscore.Accumulator"
        )
    origin = Origin("array", scale, is_flat=len(shape) == 1, may_be_channels=len(shape) == 3)
    return Grid(mask_shape((1, *shape) if origin.is_flat else shape)), origin


def bare_stack(voxels: Any, move_axis: Callable[..., Any], origin: Origin, request: Request, as_volume: Any) -> Stack:
    """Voxels that do not say which axis is which."""
    axis = request.channel_axis or 0
    if voxels.ndim > 4 or not -voxels.ndim <= axis < voxels.ndim:
        raise InputError(f"its shape is {tuple(voxels.shape)}, which is not 2 or 3 axes and channels on axis {axis}")
    require_channels(request, voxels.shape[axis])
    moved = move_axis(voxels, axis, 0)
    mask_shape(moved.shape[:2])
    grid, is_assumed = Grid(mask_shape(moved.shape[1:])), request.channel_axis is None
    return Stack(moved, grid, origin, as_volume if voxels.ndim == 3 else None, is_axis_assumed=is_assumed)


def memory_order(strides: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(strides)), key=lambda axis: -abs(strides[axis])))


def array_mask(array: Array, grid: Grid, origin: Origin, request: Request) -> Mask:
    flags, dtype = array.flags, array.dtype
    if type(array) is np.ndarray and flags.c_contiguous and flags.aligned and dtype.kind in "biu" and dtype.isnative:
        return Mask(grid, c_order(array.ndim), array.reshape(-1), origin)
    order = c_order(array.ndim) if flags.c_contiguous else memory_order(array.strides)
    stored = array.transpose(order)
    if np.ma.is_masked(stored):
        mask = Mask(grid, order, encode_labels(slabs(np.ma.filled(stored, 0)), dtype, request), origin)
        return mask.without(encode(slabs(np.ma.getmaskarray(stored))))
    stored = np.asarray(stored)
    if dtype.kind in "biu" and stored.flags.c_contiguous and flags.aligned and dtype.isnative:
        return Mask(grid, order, stored.reshape(-1), origin)
    return Mask(grid, order, encode_labels(slabs(stored), dtype, request), origin)
