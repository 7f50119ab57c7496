"""Turn what was loaded into pairs of masks, by what `--channels` says of a further axis."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from segscore.errors import InputError
from segscore.loaders.channels import best_class, each_alone
from segscore.loaders.request import Request, Stack
from segscore.masks.layers import fold_layers
from segscore.masks.mask import NO_DATA, Mask, Origin
from segscore.masks.runs import Runs
from segscore.options.stages import Reading
from segscore.pairing.soft import cut_prediction, cut_reference
from segscore.wording import by

Loaded = Mask | Stack
_MOST_CHANNELS, _FEWEST_ROWS = 4, 16  # an axis this short is no depth beside axes this long


def read_axes(reference: Loaded, prediction: Loaded | None, reading: Reading) -> list[tuple[Mask, Mask | None]]:
    """One pair, or one for each frame."""
    reference, prediction = _settled(reference, prediction), prediction and _settled(prediction, reference)
    if isinstance(reference, Mask) and isinstance(prediction, Mask):
        raise InputError(
            f"{prediction.source}: `--channels` needs an axis of channels or frames, and neither mask has one"
        )
    _refuse_channels_last(reference, prediction)
    _refuse_channels_last(prediction, reference)
    if isinstance(reference, Stack) and isinstance(prediction, Stack):
        lengths = len(reference.voxels), len(prediction.voxels)
        if lengths[0] != lengths[1] and (lengths[0] > 1 or reading.channels == "frames"):
            raise InputError(
                f"{reference.source} has {lengths[0]} channels or frames, but {prediction.source} {lengths[1]}"
            )
    is_label_map = isinstance(reference, Mask) or len(reference.voxels) == 1
    predicts_one_channel = isinstance(prediction, Stack) and len(prediction.voxels) == 1
    if reading.channels == "labels" and is_label_map and not predicts_one_channel:
        labels = _from_channels(reference, reading, True)  # classes, beside a channel for each: they need no threshold
        reference = replace(labels, origin=labels.origin._replace(is_cut=True))
    if reading.channels != "frames":
        return [(_from_channels(reference, reading, True), prediction and _from_channels(prediction, reading, False))]
    if not isinstance(reference, Stack) or isinstance(prediction, Mask):
        raise InputError(f"{reference.source}: `--channels frames` needs frames in both masks")
    references = each_alone(reference, Request(reading.threshold, True))
    if prediction is None:
        return [(frame, None) for frame in references]
    return list(zip(references, each_alone(prediction, Request(reading.threshold)), strict=True))


def _settled(loaded: Loaded, other: Loaded | None) -> Loaded:
    """An array of three axes is a volume where the other mask is one of its shape."""
    if isinstance(loaded, Mask) or loaded.as_volume is None or other is None or len(other.grid.shape) < 3:
        return loaded
    if 1 in other.grid.shape and sorted(other.grid.shape) != sorted(loaded.voxels.shape):
        return loaded  # the other is a single slice
    volume: Mask = loaded.as_volume()
    return replace(volume, source=loaded.source)


def _refuse_channels_last(loaded: Loaded | None, other: Loaded | None) -> None:
    if isinstance(loaded, Stack) and loaded.is_axis_assumed and _has_channels_last(loaded.voxels, other):
        raise InputError(
            f"{loaded.source}: its shape is {by(loaded.voxels.shape)}, and its last axis looks like the channels. "
            "Give `--channel-axis -1` if it is, or else the axis that is"
        )


def _has_channels_last(voxels: Any, other: Loaded | None) -> bool:
    shape = tuple(voxels.shape)
    if isinstance(other, Mask):
        return other.shape == shape[:-1] != shape[1:]
    if shape[-1] < 2 or min(shape[:-1]) < _FEWEST_ROWS:
        return False
    first_line = voxels[(0,) * (len(shape) - 1)]  # which spares nearly all others the whole test
    return shape[-1] <= _MOST_CHANNELS or all(((part != 0).sum(-1) == 1).all() for part in (first_line, voxels))


def _from_channels(loaded: Loaded, reading: Reading, is_reference: bool) -> Mask:
    """One channel is a mask as it stands: labels in a reference, and one foreground in a prediction."""
    if isinstance(loaded, Mask):
        return loaded
    request, channels = Request(reading.threshold, is_reference), len(loaded.voxels)
    if channels == 1:
        return each_alone(loaded, request)[0]
    if reading.channels == "labels":
        mask = overlapping(dict(enumerate(each_alone(loaded, request))), reading, is_reference, zero_is_label=True)
    elif reading.threshold is not None and not is_reference:
        raise InputError(f"{loaded.source}: `--channels argmax` takes the highest score, so `--threshold` has no use")
    else:
        mask = best_class(loaded, must_be_one_hot=is_reference)
    return replace(mask, origin=mask.origin._replace(channels=channels))


def overlapping(masks: dict[int, Mask], reading: Reading, is_reference: bool, *, zero_is_label: bool = False) -> Mask:
    """One mask from a binary or soft one per label, all on one grid."""
    is_soft = any(mask.origin.full_scale and max(mask.values(), default=0) > 1 for mask in masks.values())
    layers: list[tuple[Runs, dict[int, int]]] = []
    for label, mask in masks.items():
        if reading.threshold is not None and is_reference:
            mask = cut_reference(mask, reading.threshold, reading.ignored)
        elif reading.threshold is not None:
            is_faint = is_soft and mask.origin.full_scale and mask.values() == [0, 1]
            mask = mask.relabelled({}) if is_faint else cut_prediction(mask, reading.threshold)
        values = set(mask.values()) - {0}
        void = {NO_DATA} if mask.origin.has_no_data else set()
        if is_reference:
            void |= values & reading.ignored
        if len(values - void) > 1:
            raise InputError(
                f"{mask.source}: a channel or a structure's file holds one label, but this holds {len(values)} values. "
                "Give `--threshold 0.5` if it is soft, or leave it out if it is no mask of one label"
            )
        if values or void or not layers:
            layers.append((mask.runs, dict.fromkeys(values, label) | dict.fromkeys(void, NO_DATA)))
    runs, overlaps = fold_layers(layers, zero_is_label=zero_is_label)
    first = next(iter(masks.values()))
    has_no_data = bool((runs.values == NO_DATA).any())
    origin = Origin(first.origin.kind, zero_is_label=zero_is_label, has_no_data=has_no_data, is_cut=True)
    return replace(first, content=runs, origin=origin, names={}, overlaps=overlaps)


def refuse_channels(mask: Mask) -> None:
    """For an array of three axes that no spacing shows to be a volume."""
    shape = mask.shape
    for axis in (0, 2):
        others = shape[1:] if axis == 0 else shape[:2]
        is_short = 2 <= shape[axis] <= _MOST_CHANNELS and min(others) >= _FEWEST_ROWS and mask.origin.kind == "array"
        if is_short or (shape[axis] > 1 and min(others) > 1 and _is_one_hot(mask, axis)):
            where = " with `--channel-axis -1`" if axis else ""
            colours = " If it is in colour, give the picture's file." if axis and shape[axis] > 2 else ""
            raise InputError(
                f"{mask.source}: its shape is {by(shape)}, and its {'last' if axis else 'first'} axis looks like "
                f"channels. Give `--channels argmax`{where} if they are one-hot, `--channels labels` if they may "
                f"overlap, or `--spacing 1,1,1` if it is a volume.{colours}"
            )


def _is_one_hot(mask: Mask, axis: int) -> bool:
    # One line of voxels tells nearly every volume from channels.
    stride = math.prod(mask.shape[faster] for faster in mask.order[mask.order.index(axis) + 1 :])
    content, stop = mask.content, mask.shape[axis] * stride
    line = content.at(np.arange(0, stop, stride)) if isinstance(content, Runs) else content[:stop:stride]
    if np.count_nonzero(line) != 1:
        return False
    if mask.runs.lengths[mask.runs.values != 0].sum() != mask.grid.size // mask.shape[axis]:
        return False
    return len(mask.values()) == 2 and bool((mask.binary().sum(axis) == 1).all())
