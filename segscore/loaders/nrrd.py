"""NRRD, with the segment names and overlapping layers of 3D Slicer's .seg.nrrd."""

import io
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO, NamedTuple, cast

import nrrd
import numpy as np
from zlib_ng import gzip_ng

from segscore import limits
from segscore.arrays import Array
from segscore.errors import DamagedError, InputError
from segscore.loaders.streams import DEFLATE_RATIO, decoding, stream_voxels, volume_mask
from segscore.loaders.values import encode_labels
from segscore.masks.encoding import slabs
from segscore.masks.grid import Grid, mask_shape
from segscore.masks.layers import fold_layers
from segscore.masks.mask import Mask, Origin, fortran_order

Header = dict[str, Any]

_MILLIMETRES = {"m": 1e3, "cm": 10.0, "um": 1e-3, "µm": 1e-3, "micron": 1e-3, "microns": 1e-3, "nm": 1e-6}
_INTEGER_BYTES = {"char": 1, "8": 1, "short": 2, "16": 2, "long": 8, "64": 8, "int": 4}
_PYNRRD_ONLY = {"data file", "datafile", "line skip", "lineskip", "byte skip", "byteskip"}


class _Segment(NamedTuple):
    name: str
    layer: int
    value: int


def read(path: str, threshold: float | None) -> Mask:
    with open(path, "rb") as file:
        lines = list(_header_lines(file))
        with decoding():
            header = nrrd.read_header(lines)
            sizes, _ = header["sizes"].tolist(), header["encoding"]
        segments = _segments(header, lines)
        layers = sizes[0] if segments and len(sizes) == 4 else 1
        grid = header_grid(header, mask_shape(sizes[-3:] if segments else _spatial(header, sizes)))
        dtype, buffers = _voxels(header, file, path)
        if layers == 1 and not segments:
            return volume_mask(buffers, grid, dtype, threshold)
        if layers == 1:
            runs = [encode_labels(buffers, dtype, threshold)]
        else:  # the layers of a voxel lie side by side
            interleaved = np.concatenate(list(buffers)).reshape(-1, layers)
            runs = [encode_labels(slabs(layer), dtype, threshold) for layer in interleaved.T]

    # Values are unique only within a layer. Where they repeat, the segments are numbered afresh.
    repeated = len({segment.value for segment in segments}) < len(segments)
    labels = {segment: number if repeated else segment.value for number, segment in enumerate(segments, 1)}
    names = {label: segment.name for segment, label in labels.items()}
    origin = Origin("volume", renumbered=repeated)
    mask = Mask(grid, fortran_order(len(grid.shape)), runs[0], origin, names=names)
    if layers == 1:
        return mask
    by_layer = [{one.value: labels[one] for one in segments if one.layer == layer} for layer in range(layers)]
    content, overlaps = fold_layers(list(zip(runs, by_layer, strict=True)))
    return replace(mask, content=content, overlaps=overlaps)


def _header_lines(file: BinaryIO) -> Iterator[bytes]:
    if not cast(io.BufferedReader, file).peek(4).startswith(b"NRRD"):
        raise DamagedError("it is not a NRRD file, or its header is damaged")
    while (line := file.readline(limits.HEADER_LINE_BYTES + 1)).strip():
        limits.check(len(line), limits.HEADER_LINE_BYTES, "bytes in one line of the header")
        limits.check(file.tell(), limits.TEXT_HEADER_BYTES, "bytes of header")
        yield line


def _segments(header: Header, lines: list[bytes]) -> list[_Segment]:
    # pynrrd drops what is not ASCII, and Slicer writes names in UTF-8.
    found = re.findall(r"^Segment(\d+)_Name:=(.*?)\s*$", b"".join(lines).decode(errors="replace"), re.MULTILINE)
    uses = Counter(name for _, name in found)
    return [
        _Segment(
            name if uses[name] == 1 else f"{name} ({int(number) + 1})",
            # Before Slicer 4.11, each segment had a layer of its own and these two fields were not written.
            int(header.get(f"Segment{number}_Layer", number)),
            int(header.get(f"Segment{number}_LabelValue", 1)),
        )
        for number, name in found
    ]


def _spatial(header: Header, sizes: list[int]) -> list[int]:
    kinds = header.get("kinds", ["domain"] * len(sizes))
    spatial = [kind.lower() in ("domain", "space", "???", "none") for kind in kinds]
    for size, kind, is_spatial in zip(sizes, kinds, spatial, strict=True):
        if size > 1 and not is_spatial:
            raise InputError(f"it has {size} values per voxel (a {kind} axis); a mask has one")
    return [size for size, is_spatial in zip(sizes, spatial, strict=True) if is_spatial]


def header_grid(header: Header, shape: tuple[int, ...]) -> Grid:
    units = header.get("space units") or header.get("units") or ["mm"]
    unit = _MILLIMETRES.get(units[-1].strip().lower(), 1.0)
    if "space directions" not in header:
        spacing = np.abs(header.get("spacings", [np.nan]))[-len(shape) :] * unit
        return Grid(shape, tuple(spacing.tolist()) if np.all(spacing > 0) else None)
    directions = np.asarray(header["space directions"], np.float64)
    directions = directions[~np.isnan(directions).any(axis=1)][:3, :3]
    origin = np.nan_to_num(header.get("space origin", np.zeros(3)))[:3]
    affine = np.eye(4)
    affine[: directions.shape[1], : len(directions)] = directions.T * unit
    affine[: len(origin), 3] = origin * unit
    space = header.get("space", "").lower()
    if not space.startswith(("right", "ras")):  # like ITK, take an unnamed space as LPS
        affine[: 1 if space.startswith(("left-anterior", "las")) else 2] *= -1
    return Grid.placed(shape, affine, np.round(np.linalg.norm(affine[:3, :3], axis=0), 12).tolist())


def _voxels(header: Header, file: BinaryIO, path: str) -> tuple[np.dtype[Any], Iterator[Array]]:
    encoding, sizes = header["encoding"].lower(), tuple(header["sizes"].tolist())
    if encoding not in ("raw", "gzip", "gz") or _PYNRRD_ONLY & set(header):
        with decoding():
            array = nrrd.read_data(header, file, path, index_order="C")
        return array.dtype, slabs(array)
    dtype, capacity = _dtype(header), os.path.getsize(path)
    if encoding != "raw":
        file, capacity = cast(BinaryIO, gzip_ng.GzipNGFile(fileobj=file)), capacity * DEFLATE_RATIO
    return dtype, stream_voxels(file, capacity, dtype, sizes)


def _dtype(header: Header) -> np.dtype[Any]:
    name, byte_order = header["type"].lower(), ">" if header.get("endian") == "big" else "<"
    if name in ("float", "double"):
        return np.dtype(f"{byte_order}f{4 if name == 'float' else 8}")
    for word, size in _INTEGER_BYTES.items():
        if word in name:
            return np.dtype(f"{byte_order}{'u' if name.startswith('u') else 'i'}{size}")
    raise InputError(f"its values are of type {name}; a mask holds integers or floats")
