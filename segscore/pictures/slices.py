"""A case as a picture: the slice with most error, at its true aspect ratio."""

import base64
import io
from typing import NamedTuple

import numpy as np
from PIL import Image

from segscore.arrays import Array, Floats, Ints, expand
from segscore.masks.runs import Lookup, Runs, overlay
from segscore.metrics.evidence import visible_runs
from segscore.pairing.pair import Pair
from segscore.parallel import SERIAL
from segscore.scoring.batch import count_pairs
from segscore.scoring.plan import Plan

# Kinds of voxel. Where labels overlap, the later kind shows.
KINDS = {"True positive": "#56b4e9", "Missed": "#f0e442", "False positive": "#d55e00", "Wrong label": "#a0459b"}
_HIT, _MISS, _FALSE, _WRONG = range(1, 5)
_PALETTE = np.array([[20, 24, 30], *(list(bytes.fromhex(colour[1:])) for colour in KINDS.values())], np.float64)
_SIDE = 384  # pixels
_LEAST_VIEW = 48  # voxels
_OPACITY = np.array([0, 0.4, 0.8, 0.8, 0.8])


class Picture(NamedTuple):
    address: str  # a data: URL
    place: str


def draw(pair: Pair, plan: Plan, scan: Array | None) -> Picture:
    """`scan` has the shape of the pair's frame."""
    frame, kinds = pair.frame, _kinds(pair, plan)
    in_plane, origin, place = [0, 1], 0, ""
    strides = np.cumprod([1, *frame.shape[:0:-1]])[::-1]
    if len(frame.shape) == 3:
        axis = _slice_axis(pair)
        index = _worst_slice(kinds, frame.shape, axis)
        in_plane, origin = [other for other in range(3) if other != axis], index * strides[axis]
        place = f"slice {'ijk'[frame.axes[axis]]} = {index}"
        scan = None if scan is None else scan.take(index, axis)

    # Sample the plane at the size it is shown in, so a whole-slide mask costs no more than a small one.
    shape = np.array([frame.shape[axis] for axis in in_plane])
    steps = np.array([frame.spacing[axis] for axis in in_plane])

    def sample(low: Floats, high: Floats) -> tuple[Ints, Ints, Ints]:
        extent = (high - low) * steps
        pixels = np.maximum(np.rint(extent / extent.max() * _SIDE), 1)
        rows, columns = (
            (low[axis] + (np.arange(pixels[axis]) + 0.5) * (high - low)[axis] / pixels[axis]).astype(np.int64)
            for axis in (0, 1)
        )
        return (rows, columns, kinds.at(origin + rows[:, None] * strides[in_plane[0]] + columns * strides[in_plane[1]]))

    rows, columns, plane = sample(np.zeros(2), shape.astype(np.float64))
    if plane.any():
        rows, columns, plane = sample(*_view(rows[plane.any(axis=1)], columns[plane.any(axis=0)], shape, steps))
    pixels = _PALETTE[plane]
    if scan is not None:
        opacity = _OPACITY[plane][..., None]
        pixels = opacity * pixels + (1 - opacity) * _windowed(scan[np.ix_(rows, columns)])[..., None]
    return Picture(_address(_upright(pixels.astype(np.uint8), pair, in_plane), lossy=scan is not None), place)


def _kinds(pair: Pair, plan: Plan) -> Runs:
    sheets = count_pairs([pair], plan, SERIAL)[0].label_set.sheets
    reference, prediction = overlay(*visible_runs(pair, plan.ignored, SERIAL))
    kinds = np.zeros(reference.ends.size, np.int64)
    for sheet in sheets:
        ours, theirs = (_without_background(sheet.codes, plan)(side.values) for side in (reference, prediction))
        both = np.where(ours == theirs, _HIT, _WRONG)
        kinds = np.maximum(kinds, np.select([(ours > 0) & (theirs > 0), ours > 0, theirs > 0], [both, _MISS, _FALSE]))
    return reference.with_values(kinds)


def _without_background(codes: Lookup, plan: Plan) -> Lookup:
    is_class = any(0 in label.members and label.key not in (0, "background") for label in plan.reading.labels.listed)
    return codes if is_class else Lookup(codes.keys, codes.codes * (codes.keys != 0))


def _slice_axis(pair: Pair) -> int:
    """Across the thick slices of an anisotropic scan; else axial, or along the slowest axis."""
    spacing, affine = pair.frame.spacing, pair.reference.grid.affine
    if max(spacing) > 1.5 * min(spacing):
        return int(np.argmax(spacing))
    return 0 if affine is None else int(np.abs(affine[2, pair.frame.axes]).argmax())


def _worst_slice(kinds: Runs, shape: tuple[int, ...], axis: int) -> int:
    chosen = kinds.values > (_HIT if (kinds.values > _HIT).any() else 0)
    starts, stops = kinds.starts[chosen], kinds.ends[chosen]
    first_rows = starts // shape[2]
    spanned = (stops - 1) // shape[2] - first_rows + 1
    rows = expand(first_rows, spanned)
    lefts, rights = (np.clip(np.repeat(edge, spanned) - rows * shape[2], 0, shape[2]) for edge in (starts, stops))
    if axis == 2:
        return int((np.bincount(lefts, None, shape[2] + 1) - np.bincount(rights, None, shape[2] + 1)).cumsum().argmax())
    return int(np.bincount(np.divmod(rows, shape[1])[axis], rights - lefts, 1).argmax())


def _view(rows: Ints, columns: Ints, shape: Ints, steps: Floats) -> tuple[Floats, Floats]:
    """A physically square window around the labels, as far as the image allows."""
    low, high = np.array([rows[0], columns[0]]), np.array([rows[-1], columns[-1]]) + 1
    side = max(1.25 * ((high - low) * steps).max(), _LEAST_VIEW * steps.min())
    lengths = np.minimum(side / steps, shape)
    corner = np.clip((low + high - lengths) / 2, 0, shape - lengths)
    return corner, corner + lengths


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
