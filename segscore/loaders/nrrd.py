"""NRRD, with the segment names and overlapping layers of 3D Slicer's .seg.nrrd."""

import io
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from segscore import limits
from segscore.arrays import Array
from segscore.errors import DamagedError, InputError
from segscore.loaders.inflating import BZIP2_RATIO, DEFLATE_RATIO, Inflated, Stream
from segscore.loaders.nrrd_header import Header, axes_in, dtype_of, grid_of, parse_numbers, read_header
from segscore.loaders.request import PLAIN, Request, Stack
from segscore.loaders.streams import decoding, skip, stream_voxels
from segscore.loaders.values import encode_labels
from segscore.loaders.volumes import Axes, read_volume, whole_volume
from segscore.masks.encoding import slabs
from segscore.masks.grid import Grid, mask_shape
from segscore.masks.layers import fold_layers
from segscore.masks.mask import Mask, Origin, fortran_order
from segscore.wording import valid_text

_TEXT = ("txt", "text", "ascii")


class _Segment(NamedTuple):
    name: str
    layer: int
    value: int


def read(path: str, request: Request) -> Mask | Stack:
    with open(path, "rb") as file:
        header = read_header(file)
        axes, dtype = axes_in(header), dtype_of(header, is_text=header.word("encoding") in _TEXT)
        grid, buffers = grid_of(header, axes), voxels_of(header, file, path, dtype, axes.voxels)
        if any(re.match(r"Segment(\d+|ation)_", key) for key in header.pairs):
            return _segmentation(header, buffers, dtype, axes, grid)
        return read_volume(buffers, dtype, axes, grid, request)


def read_whole(path: str) -> tuple[Array, Grid]:
    """A scan."""
    with open(path, "rb") as file:
        header = read_header(file)
        axes, dtype = axes_in(header), dtype_of(header, is_text=header.word("encoding") in _TEXT)
        return whole_volume(voxels_of(header, file, path, dtype, axes.voxels), dtype, axes), grid_of(header, axes)


def _segments(header: Header) -> list[_Segment]:
    numbers = dict.fromkeys(found[1] for key in header.pairs if (found := re.match(r"Segment(\d{1,9})_", key)))
    segments = []
    for number in numbers:
        name = header.pairs.get(f"Segment{number}_Name") or header.pairs.get(f"Segment{number}_ID")
        # Before Slicer 4.11, each segment had a layer of its own and these two were not written.
        words = [
            header.pairs.get(f"Segment{number}_Layer", number),
            header.pairs.get(f"Segment{number}_LabelValue", "1"),
        ]
        layer, value = parse_numbers(words, int, 2, f"segment {number}")
        if not 0 < value < 2**32:
            raise DamagedError(f"its header is damaged: segment {number} has the value {value}")
        segments.append(_Segment(valid_text(name or f"Segment_{int(number) + 1}"), layer, value))
    uses = Counter(segment.name for segment in segments)
    for place, segment in enumerate(segments):
        if uses[segment.name] > 1:
            segments[place] = segment._replace(name=f"{segment.name} ({place + 1})")
    return segments


def _scan_grid(header: Header) -> Grid | None:
    """Slicer notes the scan as a 4×4 matrix from indices to RAS, then the first and last index of each axis."""
    parameters = header.pairs.get("Segmentation_ConversionParameters", "")
    stated = re.search(r"Reference image geometry\|([^|&]+)", parameters)
    if stated is None:
        return None
    numbers = parse_numbers(stated[1].replace(";", " ").split(), float, 22, "the reference image's geometry")
    affine = np.reshape(numbers[:16], (4, 4))
    first, last = np.array(numbers[16::2]), np.array(numbers[17::2])
    if not np.isfinite(numbers).all() or (last < first).any():
        return None
    affine[:3, 3] += affine[:3, :3] @ first
    return Grid.placed(mask_shape((last - first + 1).tolist()), affine)


def _segmentation(header: Header, buffers: Iterator[Array], dtype: np.dtype[Any], axes: Axes, grid: Grid) -> Mask:
    segments = _segments(header)
    if axes.further is None:
        layers = [encode_labels(buffers, dtype, PLAIN)]
    else:
        layers = [encode_labels(slabs(layer.T), dtype, PLAIN) for layer in whole_volume(buffers, dtype, axes)]

    # Values are unique only within a layer. Where they repeat, the segments are numbered afresh.
    is_repeated = len({segment.value for segment in segments}) < len(segments)
    labels = {segment: number if is_repeated else segment.value for number, segment in enumerate(segments, 1)}
    names = {label: segment.name for segment, label in labels.items()}
    origin = Origin("volume", has_only_names=is_repeated, is_box=True, scan=_scan_grid(header))
    mask = Mask(grid, fortran_order(len(grid.shape)), layers[0], origin, names=names)
    if len(layers) == 1 and not is_repeated:
        return mask
    by_layer: list[dict[int, int]] = [{} for _ in layers]
    for segment, label in labels.items():
        if 0 <= segment.layer < len(layers):
            by_layer[segment.layer][segment.value] = label
    for runs, known in zip(layers, by_layer, strict=True):
        if not set(runs.values.tolist()) <= {0, *known}:
            raise DamagedError("it is damaged: a layer holds a value that belongs to no segment")
    content, overlaps = fold_layers(list(zip(layers, by_layer, strict=True)))
    return replace(mask, content=content, overlaps=overlaps)


def voxels_of(header: Header, file: BinaryIO, path: str, dtype: np.dtype[Any], count: int) -> Iterator[Array]:
    names = _data_files(header)
    if not names:
        yield from _decoded(header, file, dtype, count)
    elif count % len(names):
        raise DamagedError(f"its header is damaged: its voxels cannot be shared among {len(names)} data files")
    for name in names:
        data_path = os.path.join(os.path.dirname(path), name)
        if not os.path.isfile(data_path):
            raise InputError(f"its data file {valid_text(name)} is missing")
        with open(data_path, "rb") as data_file:
            yield from _decoded(header, data_file, dtype, count // len(names))


def _data_files(header: Header) -> list[str]:
    entry = header.fields.get("datafile")
    if entry is None or entry.startswith("LIST"):
        return header.listed_files
    numbered = re.fullmatch(r"([^%\s]*%\d{0,2}d[^%\s]*)((?:\s+-?\d{1,9}){3})(\s+\d+)?", entry)
    if numbered is None:
        return [entry]
    first, last, step = map(int, numbered[2].split())
    numbers = range(first, last + (1 if step > 0 else -1), step or 1)
    limits.check(len(numbers), limits.DATA_FILES, "data files")
    return [numbered[1] % number for number in numbers]


def _decoded(header: Header, file: BinaryIO, dtype: np.dtype[Any], count: int) -> Iterator[Array]:
    """Lines are skipped in the file, and bytes in what it inflates to."""
    line_skip = header.numbers("lineskip", int, 1)[0] if "lineskip" in header.fields else 0
    byte_skip = header.numbers("byteskip", int, 1)[0] if "byteskip" in header.fields else 0
    while line_skip > 0 and file.readline(limits.HEADER_BYTES):
        line_skip -= 1
    encoding, capacity = header.word("encoding"), os.fstat(file.fileno()).st_size
    stream: Stream = file
    if encoding in ("gz", "gzip"):
        stream, capacity = Inflated(file), capacity * DEFLATE_RATIO
    elif encoding in ("bz2", "bzip2"):
        stream, capacity = Inflated(file), capacity * BZIP2_RATIO
    elif encoding not in ("raw", "hex", *_TEXT):
        raise InputError(f"its encoding is {encoding}, which NRRD does not define")
    if byte_skip == -1 and encoding == "raw":  # the voxels are the file's last bytes
        file.seek(max(capacity - count * dtype.itemsize, file.tell()))
    elif byte_skip != -1:  # some writers put that before compressed data too
        skip(stream, byte_skip)
    if encoding in ("hex", *_TEXT):
        text = file.read()
        with decoding():
            content = bytes.fromhex("".join(text.decode().split())) if encoding == "hex" else _numbers(text, dtype)
        stream = io.BytesIO(content)
        capacity = len(content)
    return stream_voxels(stream, capacity, dtype, count)


def _numbers(text: bytes, dtype: np.dtype[Any]) -> bytes:
    return np.array(text.replace(b",", b" ").split(), dtype).tobytes()
