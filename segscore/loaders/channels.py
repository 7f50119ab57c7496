"""From a Stack to masks: its first axis as class scores, as masks that may overlap, or as frames."""

from dataclasses import replace
from typing import Any

import numpy as np

from segscore.arrays import Array
from segscore.errors import InputError, naming
from segscore.jit import kernel_per_type
from segscore.loaders.arrays import array_mask, memory_order
from segscore.loaders.request import PLAIN, Request, Stack
from segscore.loaders.tensors import encode_on_device
from segscore.loaders.values import ROUNDING, check_type, encode_labels, refuse_nan
from segscore.masks.encoding import encode, slabs
from segscore.masks.mask import Mask
from segscore.masks.runs import Runs

_BLOCK = 2048  # voxels whose best scores stay in the first-level cache


def each_alone(stack: Stack, request: Request) -> list[Mask]:
    """A mask per channel or frame. All are encoded in one go, so that a GPU is waited for only a few times."""
    voxels = stack.voxels
    is_array = isinstance(voxels, np.ndarray)
    order = memory_order((voxels.strides if is_array else voxels.stride())[1:])
    axes = (0, *(axis + 1 for axis in order))
    with naming(stack.source):
        if is_array:
            runs = encode_labels(slabs(np.ma.filled(voxels, 0).transpose(axes)), voxels.dtype, request)
        else:
            runs = encode_on_device(voxels.permute(axes), request)
    masks, size = [], stack.grid.size
    for start in range(0, len(voxels) * size, size):
        first, last = np.searchsorted(runs.ends, (start + 1, start + size))
        own = Runs(np.minimum(runs.ends[first : last + 1] - start, size), runs.values[first : last + 1])
        masks.append(Mask(stack.grid, order, own, stack.origin, stack.source))
    if is_array and np.ma.is_masked(voxels):
        hidden = np.ma.getmaskarray(voxels).transpose(axes)
        masks = [mask.without(encode(slabs(own))) for mask, own in zip(masks, hidden, strict=True)]
    return masks


def best_class(stack: Stack, *, must_be_one_hot: bool) -> Mask:
    """The first channel with the highest score, found on the scores' own device."""
    scores, origin = stack.voxels, stack.origin._replace(full_scale=0, nodata=None)
    is_array = isinstance(scores, np.ndarray)
    with naming(stack.source):
        labels: Any = _argmax_in_memory(np.ma.filled(scores, 0)) if is_array else argmax_on_device(scores)
        if must_be_one_hot:
            _check_one_hot(scores, stack.origin.full_scale)
    if not is_array:
        order = memory_order(labels.stride())
        return Mask(stack.grid, order, encode_on_device(labels.permute(order), PLAIN), origin, stack.source)
    if np.ma.is_masked(scores):
        labels = np.ma.array(labels, mask=np.ma.getmaskarray(scores).any(axis=0))
    return replace(array_mask(labels, stack.grid, origin, PLAIN), source=stack.source)


def _check_one_hot(scores: Any, full_scale: int) -> None:
    """Channels may be 0 and 1, or 0 and 255. A few voxels in no channel, as padding leaves, are background."""
    if not isinstance(scores, np.ndarray) and not scores.is_floating_point():
        scores = scores.int()  # torch has few reductions of unsigned types
    highest, total = float(scores.max()), scores.sum(0)
    if float(total.max()) > (highest if highest == full_scale else 1) + ROUNDING:
        raise InputError("it is not one-hot; if its channels overlap, give `--channels labels`")
    if (total == 0).sum() > (scores[0] != 0).sum():
        raise InputError(
            "more of its voxels are in no channel than in the first, and `--channels argmax` would join the two. "
            "Give `--channels labels` if it has no channel for the background"
        )


def _argmax_in_memory(scores: Array) -> Array:
    check_type(scores.dtype)
    order = memory_order(scores.strides[1:])
    stored = scores.transpose(0, *(axis + 1 for axis in order))
    comparable: Any = np.float32 if stored.dtype == np.float16 else stored.dtype.newbyteorder("=")
    flat = np.require(stored, comparable, ["C", "A"]).reshape(len(scores), -1)
    flat.setflags(write=False)
    labels = np.zeros(flat.shape[1], np.uint8 if len(scores) <= 256 else np.uint32)
    refuse_nan(np.nan if _argmax(flat.dtype.name, labels.dtype.name)(flat, labels) else 0)
    return labels.reshape(stored.shape[1:]).transpose(np.argsort(order))


def argmax_on_device(scores: Any) -> Any:
    highest, labels = (scores if scores.is_floating_point() else scores.long()).max(dim=0)
    refuse_nan(highest.max())
    return labels


@kernel_per_type
def _argmax(scores: Array, labels: Array) -> bool:
    """Fill `labels`, and say whether any score is NaN."""
    highest = np.empty(_BLOCK, scores.dtype)
    has_nan = False
    for start in range(0, labels.size, _BLOCK):
        winners = labels[start : start + _BLOCK]
        for channel in range(len(scores)):
            block = scores[channel, start : start + _BLOCK]
            for voxel in range(block.size):
                score = block[voxel]
                wins = (channel == 0) | (score > highest[voxel])
                highest[voxel] = score if wins else highest[voxel]
                winners[voxel] = channel if wins else winners[voxel]
                has_nan |= score != score
    return has_nan
