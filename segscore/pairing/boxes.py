"""Extend grids, so that no voxel is dropped to make two of them agree."""

import itertools
from dataclasses import replace

import numpy as np

from segscore.arrays import Floats, Ints
from segscore.masks.grid import mask_shape
from segscore.masks.mask import Mask
from segscore.masks.padding import embed, labelled_box

Box = tuple[Ints, Ints]  # the lowest and the highest index along three axes


def whole_box(mask: Mask) -> Box:
    return np.zeros(3, np.int64), np.array((*mask.shape, 1)[:3]) - 1


def box_of_labels(mask: Mask) -> Box | None:
    stored = labelled_box(mask.runs, tuple(mask.shape[axis] for axis in mask.order))
    if stored is None:
        return None
    low, high = np.zeros((2, 3), np.int64)
    low[list(mask.order)], high[list(mask.order)] = stored
    return low, high


def mapped(box: Box, index_map: Floats, reach: float = 0.0) -> Box:
    """The voxels of another grid whose centres a box covers. `reach` extends it beyond its own outer centres."""
    corners = np.array(list(itertools.product(*zip(box[0] - reach, box[1] + reach, strict=True))))
    places = np.clip(corners @ index_map[:3, :3].T + index_map[:3, 3], -(2**40), 2**40)
    if not reach:
        return np.rint(places.min(axis=0)).astype(np.int64), np.rint(places.max(axis=0)).astype(np.int64)
    return np.ceil(places.min(axis=0)).astype(np.int64), np.floor(places.max(axis=0) - 1e-4).astype(np.int64)


def with_box(mask: Mask, box: Box) -> Mask:
    """The mask padded or cropped to a box of its own indices."""
    axes = len(mask.shape)
    low, high = box[0][:axes], box[1][:axes]
    shape = mask_shape((high - low + 1).tolist())
    if shape == mask.shape and not low.any():
        return mask
    order = list(mask.order)
    old_shape, new_shape = tuple(mask.shape[axis] for axis in order), tuple(shape[axis] for axis in order)
    runs = embed(mask.runs, old_shape, new_shape, -low[order])
    shift = np.eye(4)
    shift[:axes, 3] = low
    grid = mask.grid._replace(shape=shape, affine=None if mask.grid.affine is None else mask.grid.affine @ shift)
    return replace(mask, grid=grid, content=runs)


def extended(mask: Mask, box: Box | None) -> Mask:
    """The mask on a grid that also holds the box."""
    if box is None:
        return mask
    low, high = whole_box(mask)
    return with_box(mask, (np.minimum(low, box[0]), np.maximum(high, box[1])))
