"""MetaImage files and SimpleITK's images."""

import functools
import os
from typing import Any, BinaryIO

import numpy as np

from segscore import limits
from segscore.errors import DamagedError, InputError, import_extra
from segscore.loaders.streams import (
    DEFLATE_RATIO,
    INFLATED_BYTES,
    check_claim,
    decoding,
    inflate,
    stream_voxels,
    volume_mask,
)
from segscore.masks.encoding import slabs
from segscore.masks.grid import Grid, mask_shape
from segscore.masks.mask import Mask


def convert(image: Any, threshold: float | None) -> Mask:
    grid = image_grid(image, image.GetNumberOfComponentsPerPixel())
    voxels = _simpleitk().GetArrayViewFromImage(image)
    return volume_mask(slabs(voxels), grid, voxels.dtype, threshold)


def read(path: str, threshold: float | None) -> Mask:
    """SimpleITK parses the header. It would pass a damaged stream, so the voxels are read here."""
    simpleitk = _simpleitk()
    with open(path, "rb") as file:
        fields, offset = _storage_fields(file), file.tell()
    reader = simpleitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(path)
    with decoding():
        reader.ReadImageInformation()
    grid = image_grid(reader, reader.GetNumberOfComponents())

    def is_set(*names: str) -> bool:
        return any(fields.get(name, "")[:1] in ("T", "t", "1") for name in names)

    data_file = fields["ElementDataFile"]
    in_pieces = data_file.startswith("LIST") or "%" in data_file
    if in_pieces or "HeaderSize" in fields or not is_set("BinaryData"):
        return convert(reader.Execute(), threshold)
    if data_file.upper() != "LOCAL":
        path, offset = os.path.join(os.path.dirname(path), data_file), 0
        if not os.path.isfile(path):
            raise InputError(f"its data file {data_file} is missing")
    dtype = simpleitk.GetArrayFromImage(simpleitk.Image([1, 1], reader.GetPixelID())).dtype
    dtype = dtype.newbyteorder(">" if is_set("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<")
    size, capacity = grid.size * dtype.itemsize, os.path.getsize(path)
    with open(path, "rb") as file:
        file.seek(offset)
        if not is_set("CompressedData"):
            return volume_mask(stream_voxels(file, capacity, dtype, grid.shape), grid, dtype, threshold)
        check_claim(size, capacity * DEFLATE_RATIO)
        blocks = inflate(iter(functools.partial(file.read, 2**14), b""), size, INFLATED_BYTES)
        return volume_mask((np.frombuffer(block, dtype) for block in blocks), grid, dtype, threshold)


def _simpleitk() -> Any:
    return import_extra("SimpleITK", "reading MetaImage")


def _storage_fields(file: BinaryIO) -> dict[str, str]:
    """The header's fields, which end with ElementDataFile."""
    fields: dict[str, str] = {}
    while "ElementDataFile" not in fields:
        line = file.readline(limits.TEXT_HEADER_BYTES)
        limits.check(file.tell(), limits.TEXT_HEADER_BYTES, "bytes of header")
        if not line:
            raise DamagedError("it is not a MetaImage file, or its header is cut short")
        name, _, value = line.decode(errors="replace").partition("=")
        fields[name.strip()] = value.strip()
    return fields


def image_grid(image: Any, components: int) -> Grid:
    if components > 1:
        raise InputError(f"it has {components} values per voxel; a mask has one")
    shape, stored_axes = mask_shape(image.GetSize()), image.GetDimension()
    axes = len(shape)
    affine = np.eye(4)
    directions = np.reshape(image.GetDirection(), (stored_axes, stored_axes)) * image.GetSpacing()
    affine[:axes, :axes], affine[:axes, 3] = directions[:axes, :axes], image.GetOrigin()[:axes]
    affine[:2] *= -1  # ITK's world is LPS
    return Grid.placed(shape, affine, image.GetSpacing())
