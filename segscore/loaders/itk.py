"""MetaImage files and SimpleITK's images."""

import os
import re
from typing import Any, BinaryIO

import numpy as np

from segscore import limits
from segscore.errors import DamagedError, InputError, import_extra
from segscore.loaders.inflating import DEFLATE_RATIO, Inflated, Stream
from segscore.loaders.request import Request, Stack
from segscore.loaders.streams import decoding, stream_voxels
from segscore.loaders.volumes import Axes, axes_of, read_volume
from segscore.masks.encoding import slabs
from segscore.masks.grid import Grid
from segscore.masks.mask import Mask


def convert(image: Any, request: Request) -> Mask | Stack:
    axes = axes_in(image, image.GetNumberOfComponentsPerPixel())
    voxels = _simpleitk().GetArrayViewFromImage(image)
    return read_volume(slabs(voxels), voxels.dtype, axes, image_grid(image, axes.shape), request)


def read(path: str, request: Request) -> Mask | Stack:
    """SimpleITK parses the header. It would pass a damaged stream, so the voxels are read here."""
    simpleitk = _simpleitk()
    with open(path, "rb") as file:
        fields, offset = _storage_fields(file), file.tell()
    reader = simpleitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    with decoding():
        reader.SetFileName(path)
        reader.ReadImageInformation()
        dtype = simpleitk.GetArrayFromImage(simpleitk.Image([1, 1], reader.GetPixelID())).dtype
    axes = axes_in(reader, reader.GetNumberOfComponents())

    data_file = fields["ElementDataFile"]
    is_in_parts = data_file.startswith("LIST") or "%" in data_file
    if is_in_parts or "HeaderSize" in fields or not _is_true(fields.get("BinaryData")):
        with decoding():
            image = reader.Execute()
        return convert(image, request)
    if data_file.upper() != "LOCAL":
        path, offset = os.path.join(os.path.dirname(path), data_file), 0
        if not os.path.isfile(path):
            raise InputError(f"its data file {data_file} is missing")
    is_big_endian = _is_true(fields.get("BinaryDataByteOrderMSB", fields.get("ElementByteOrderMSB")))  # as in MetaIO
    dtype, capacity = dtype.newbyteorder(">" if is_big_endian else "<"), os.path.getsize(path)
    with open(path, "rb") as file:
        file.seek(offset)
        stream: Stream = file
        if _is_true(fields.get("CompressedData")):
            stream, capacity = Inflated(file), capacity * DEFLATE_RATIO
        spare_bytes = axes.shape[0] - 1  # real files have a few
        buffers = stream_voxels(stream, capacity, dtype, axes.voxels, spare_bytes=spare_bytes)
        return read_volume(buffers, dtype, axes, image_grid(reader, axes.shape), request)


def _simpleitk() -> Any:
    return import_extra("SimpleITK", "reading MetaImage")


def _is_true(value: str | None) -> bool:
    return (value or "").startswith(("T", "t", "1"))


def _storage_fields(file: BinaryIO) -> dict[str, str]:
    """The header's fields, which end with ElementDataFile."""
    fields: dict[str, str] = {}
    while "ElementDataFile" not in fields:
        line = file.readline(limits.HEADER_LINE_BYTES)
        limits.check(file.tell(), limits.TEXT_HEADER_BYTES, "bytes of header")
        if not line:
            raise DamagedError("it is not a MetaImage file, or its header is cut short")
        name, *value = re.split("[=:]", line.decode(errors="replace"), maxsplit=1)
        fields[name.strip()] = "".join(value).strip()
    return fields


def axes_in(image: Any, components: int) -> Axes:
    """The components of a voxel lie side by side, so they are the fastest axis."""
    sizes = list(image.GetSize())
    if components == 1:
        return axes_of(sizes)
    return axes_of([components, *sizes], [False] + [True] * len(sizes))


def image_grid(image: Any, shape: tuple[int, ...]) -> Grid:
    axes, stored_axes = len(shape), image.GetDimension()
    affine = np.eye(4)
    directions = np.reshape(image.GetDirection(), (stored_axes, stored_axes)) * image.GetSpacing()
    affine[:axes, :axes], affine[:axes, 3] = directions[:axes, :axes], image.GetOrigin()[:axes]
    affine[:2] *= -1  # ITK's world is LPS
    return Grid.placed(shape, affine, image.GetSpacing())
