"""One label of a case as pictures: the slice where it is most wrong, at its true aspect ratio."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from segscore.arrays import Array, Bools, Floats, Ints
from segscore.pairing.pair import Pair, slice_axis
from segscore.pictures.paints import COLOURS, MISSED, OTHER, RIGHT, Layer

_PALETTE = np.array([[20, 24, 30], *(list(bytes.fromhex(colour[1:])) for colour in COLOURS.values())], np.float64)
_OPACITY = np.array([0, 0, 0.4, 0.8, 0.8])  # over a scan, by kind
_SIDE = 384  # pixels
_LEAST_VIEW = 48  # voxels


class View(NamedTuple):
    """A window on one slice. Axes are the frame's."""

    axis: int | None  # None in 2D
    place: int  # along it
    low: Floats  # along the other two
    high: Floats

    def described(self, pair: Pair) -> str:
        return "" if self.axis is None else f"slice {'ijk'[pair.frame.axes[self.axis]]} = {self.place}"


def choose_view(pair: Pair, chooser: Sequence[Layer], everyone: Sequence[Layer]) -> View:
    """The slice where one model is most wrong, and a window that holds the label for all models."""
    axis, place = None, 0
    if len(pair.frame.shape) == 3:
        axis = slice_axis(pair)
        place = _worst_slice(chooser, axis, pair.frame.shape[axis])
    firsts, lasts = _in_slice(*_strips(everyone, RIGHT), axis, place)
    in_plane = _in_plane(pair, axis)
    shape, steps = np.take(pair.frame.shape, in_plane), np.take(pair.frame.spacing, in_plane)
    if not firsts.size:
        return View(axis, place, np.zeros(2), shape.astype(np.float64))
    # A physically square window, as far as the image allows.
    low, high = firsts.min(axis=1), lasts.max(axis=1) + 1
    side = max(1.25 * ((high - low) * steps).max(), _LEAST_VIEW * steps.min())
    lengths = np.minimum(side / steps, shape)
    corner = np.clip((low + high - lengths) / 2, 0, shape - lengths)
    return View(axis, place, corner, corner + lengths)


def _in_plane(pair: Pair, across: int | None) -> list[int]:
    return [axis for axis in range(len(pair.frame.shape)) if axis != across]


def _worst_slice(layers: Sequence[Layer], axis: int, length: int) -> int:
    """The one with the most wrong voxels, or else with the most right ones."""
    firsts, lasts = _strips(layers, MISSED)
    if not firsts.size:
        firsts, lasts = _strips(layers, RIGHT)
    # A strip along the axis adds one voxel to each of its slices, and any other all its voxels to one.
    weights = np.ones(firsts.shape[1]) if axis == 2 else lasts[2] - firsts[2] + 1
    changes = np.bincount(firsts[axis], weights, length + 1) - np.bincount(lasts[axis] + 1, weights, length + 1)
    return int(changes.cumsum().argmax())


def _strips(layers: Sequence[Layer], least_kind: int) -> tuple[Ints, Ints]:
    """The indices of the first and the last voxel of each run of at least that kind, a row per axis."""
    firsts, lasts = [], []
    for layer in layers:
        starts, lengths, values = layer.padded.strips()
        is_kept = layer.kinds[values] >= least_kind
        firsts.append(layer.padded.indices(starts[is_kept]))
        lasts.append(layer.padded.indices((starts + lengths - 1)[is_kept]))
    return np.hstack(firsts), np.hstack(lasts)


def _in_slice(firsts: Ints, lasts: Ints, axis: int | None, place: int) -> tuple[Ints, Ints]:
    if axis is None:
        return firsts, lasts
    is_inside = (firsts[axis] <= place) & (place <= lasts[axis])
    return np.delete(firsts[:, is_inside], axis, 0), np.delete(lasts[:, is_inside], axis, 0)


def draw(pair: Pair, layers: Sequence[Layer], view: View, scan: Array | None) -> str:
    """A data: URL. `scan` has the shape of the pair's frame.

    The slice is sampled at the size that it is shown in, so a whole-slide mask costs no more than a small one.
    """
    in_plane = _in_plane(pair, view.axis)
    extent = (view.high - view.low) * [pair.frame.spacing[axis] for axis in in_plane]
    size = np.maximum(np.rint(extent / extent.max() * _SIDE), 1).astype(np.int64)
    per_pixel = (view.high - view.low) / size
    rows = (view.low[0] + (np.arange(size[0]) + 0.5) * per_pixel[0]).astype(np.int64)
    columns = (view.low[1] + (np.arange(size[1]) + 0.5) * per_pixel[1]).astype(np.int64)
    indices: list[Array] = [rows[:, None], columns[None]]
    if view.axis is not None:
        indices.insert(view.axis, np.array(view.place))

    pixels = np.tile(_PALETTE[0], (*size, 1)) if scan is None else np.dstack([_windowed(scan[tuple(indices)])] * 3)
    for layer in layers:
        numbers = _sample(layer, indices)
        if per_pixel.max() > 1:  # an error smaller than a pixel must not vanish
            voxels = _in_slice(*_strips([layer], MISSED), view.axis, view.place)[0]
            at = np.clip((voxels - view.low[:, None]) / per_pixel[:, None], 0, size[:, None] - 1).astype(np.int64)
            if view.axis is not None:
                voxels = np.insert(voxels, view.axis, view.place, 0)
            numbers[tuple(at)] = _sample(layer, list(voxels))
        kinds = layer.kinds[numbers]
        opacity = _OPACITY[kinds] if scan is not None else (kinds >= OTHER).astype(np.float64)
        if layer.has_outlines:
            opacity = np.where(kinds > 0, np.where(_edges(numbers), 1, 0.35 if layer.is_filled else 0), 0)
        pixels += opacity[..., None] * (_PALETTE[kinds] - pixels)
    return _address(_upright(np.rint(pixels).astype(np.uint8), pair, in_plane), lossy=scan is not None)


def _edges(numbers: Ints) -> Bools:
    padded = np.pad(numbers, 1)
    above, below, left, right = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    return np.asarray((numbers != above) | (numbers != below) | (numbers != left) | (numbers != right))


def _sample(layer: Layer, indices: Sequence[Array]) -> Ints:
    padded = layer.padded
    return padded.runs.at(np.asarray(np.ravel_multi_index([index + padded.margin for index in indices], padded.shape)))


def _windowed(plane: Array) -> Floats:
    plane = np.nan_to_num(plane.astype(np.float64))
    low, high = np.percentile(plane, [1, 99.5])
    return np.asarray(np.clip((plane - low) / (high - low or 1), 0, 1) * 255)


def _upright(pixels: Array, pair: Pair, in_plane: list[int]) -> Array:
    """As radiologists look: the head or the front at the top, and the patient's right on the left."""
    axes, affine = [pair.frame.axes[axis] for axis in in_plane], pair.reference.grid.affine
    if affine is None:
        return pixels if axes[0] < axes[1] else pixels.swapaxes(0, 1)
    directions = affine[:3, axes]
    nearest = np.abs(directions).argmax(axis=0)
    pixels = np.flip(pixels, tuple(np.flatnonzero(directions[nearest, [0, 1]] > 0)))
    return pixels if nearest[0] > nearest[1] else pixels.swapaxes(0, 1)


def _address(pixels: Array, *, lossy: bool) -> str:
    content, kind = io.BytesIO(), "jpeg" if lossy else "png"
    Image.fromarray(pixels).save(content, kind, quality=88, subsampling=0)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
