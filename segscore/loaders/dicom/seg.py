"""Segmentations: binary, fractional and label map. Frames are read one at a time and kept as strips."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from segscore.arrays import Array
from segscore.errors import DamagedError, InputError
from segscore.loaders.dicom.drawing import Drawing, Layer
from segscore.loaders.dicom.headers import parsing, text
from segscore.loaders.dicom.planes import Planes, per_frame
from segscore.masks.grid import Grid
from segscore.masks.mask import Mask
from segscore.masks.runs import Runs


class _Strips(NamedTuple):
    """A frame's labelled stretches."""

    starts: Array
    lengths: Array
    values: Array


class Segmentation(Drawing):
    has_own_grid = True

    def __init__(self, dataset: Any, path: str, threshold: float | None) -> None:
        with parsing():
            names, kind = _names(dataset), text(dataset, "SegmentationType")
            self._planes = Planes.of_frames(dataset)
            self._segments = np.zeros(len(dataset.PerFrameFunctionalGroupsSequence), np.int64)  # each frame's
            if kind != "LABELMAP":
                identification = "SegmentIdentificationSequence", "ReferencedSegmentNumber"
                self._segments[:] = per_frame(dataset, *identification, read=getattr)
            frames, padding = int(dataset.get("NumberOfFrames", 1)), int(dataset.get("PixelPaddingValue") or 0)
            full = int(dataset.MaximumFractionalValue) if kind == "FRACTIONAL" else 1
        if kind != "LABELMAP" and not names.keys() >= set(self._segments.tolist()):
            raise DamagedError("it is damaged: a frame belongs to no segment")
        if frames != self._segments.size:
            raise DamagedError("it is damaged: it describes more or fewer frames than it holds")

        self._frames = []
        for first, pixels in _pixels(dataset, path, frames):
            if kind == "FRACTIONAL":
                pixels = _cut(pixels, full, threshold)
            self._frames.append(_strips(pixels if kind == "LABELMAP" else pixels != 0, first))
        names.pop(padding, None)
        if kind == "LABELMAP":
            held = np.unique(np.concatenate([frame.values for frame in self._frames]))
            if not set(held.tolist()) <= {padding, *names}:
                raise DamagedError("it is damaged: it holds a value that is no segment")
        super().__init__(dataset, names)

    def _placed(self, like: Grid | None, wanted: list[int]) -> Mask:
        grid, slices = self._planes.stacked(self._spacings(like))
        layers: list[Layer] = []
        for segment in sorted({0, *wanted}.intersection(self._segments.tolist())):
            own = np.flatnonzero(self._segments == segment)
            if np.unique(slices[own]).size < own.size:
                raise InputError("a segment has several frames on one slice, so it is no single volume")
            own = own[np.argsort(slices[own])]
            starts, lengths, values = map(np.concatenate, zip(*(self._frames[frame] for frame in own), strict=True))
            strips_per_frame = [self._frames[frame].starts.size for frame in own]
            starts = starts + np.repeat(slices[own] * math.prod(grid.shape[:2]), strips_per_frame)
            labels = {1: segment} if segment else {number: number for number in wanted}
            layers.append((Runs.of_strips(starts, lengths, values, grid.size), labels))
        return self._mask(grid, (2, 1, 0), layers)

    def _spacings(self, like: Grid | None) -> list[float]:
        """The slice spacings to try. Empty frames may be left out, so a gap can span several slices."""
        planes = self._planes
        gap, own = planes.least_gap, [planes.stated_spacing, planes.least_gap, planes.thickness]
        is_confirmed = any(math.isclose(gap, stated, rel_tol=0.01) for stated in own[::2] if stated)
        if like is None or like.affine is None or is_confirmed:
            return own if any(own) else [1.0]
        along_normal = np.abs(planes.normal @ like.affine[:3, :3])
        return [float(along_normal.max()), *own]


def _names(dataset: Any) -> dict[int, str]:
    names = {}
    for segment in dataset.SegmentSequence:
        number = int(segment.SegmentNumber)
        if number != 0:  # a label map's background
            names[number] = str(segment.get("SegmentLabel") or "").strip() or f"Segment {number}"
    return names


def _pixels(dataset: Any, path: str, frames: int) -> Iterator[tuple[int, Array]]:
    """A flat stretch of each frame that holds all its labels, and where it begins."""
    from pydicom.pixels.utils import iter_pixels
    from pydicom.uid import UID

    with parsing():
        syntax = UID(text(dataset.file_meta, "TransferSyntaxUID"))
        element = dataset.get_item("PixelData", keep_deferred=True)
        bits, size = int(dataset.BitsAllocated), int(dataset.Rows) * int(dataset.Columns)
    if bits not in (1, 8, 16, 32) or not size:
        raise DamagedError(f"its header is damaged: it gives frames of {size} pixels of {bits} bits")
    if element is None:
        raise DamagedError("it is cut short: it has no pixels")
    if syntax not in ("", "1.2.840.10008.1.2", "1.2.840.10008.1.2.1"):  # other than plain little endian
        try:
            for decoded in iter_pixels(dataset):
                yield 0, decoded.reshape(-1)
        except Exception:  # each of pydicom's decoders has its own kinds
            raise InputError(f"pydicom cannot decode its frames ({syntax.name}); export it uncompressed") from None
        return
    with open(path, "rb") as file:
        for frame in range(frames):
            first_byte, skipped = divmod(frame * size * bits, 8)  # binary frames need not begin at a byte
            length = (skipped + size * bits + 7) // 8
            file.seek(element.value_tell + first_byte)
            stored = np.frombuffer(file.read(length), np.uint8)
            if stored.size < length or first_byte + length > element.length:
                raise DamagedError(f"it is cut short: it ends in frame {frame + 1} of {frames}")
            if bits > 1:
                yield 0, stored.view(f"<u{bits // 8}")
                continue
            is_held = stored != 0
            low, high = int(is_held.argmax()), length - int(is_held[::-1].argmax())
            start = 8 * low - skipped
            pixels = np.unpackbits(stored[low : high if is_held[low] else low], bitorder="little")
            yield max(start, 0), pixels[max(-start, 0) : size - start]


def _cut(pixels: Array, full: int, threshold: float | None) -> Array:
    if threshold is not None:
        return np.asarray(pixels > threshold * full)
    if ((pixels != 0) & (pixels != full)).any():
        raise InputError("it holds fractions, not labels; give a threshold, as in `--threshold 0.5`")
    return pixels


def _strips(pixels: Array, first: int) -> _Strips:
    bounds = np.concatenate(((0,), np.flatnonzero(pixels[1:] != pixels[:-1]) + 1, (pixels.size,)))
    held = np.flatnonzero(pixels[bounds[:-1]]) if pixels.size else bounds[:0]
    starts, lengths = bounds[held] + first, np.diff(bounds)[held]
    return _Strips(starts.astype(np.uint32), lengths.astype(np.uint32), pixels[bounds[held]])
