"""NIfTI-1 and -2, their header and image pairs, Analyze, and nibabel's images.

The header is read as the standard's own library does, which accepts files that nibabel does not.
"""

import functools
import math
import os
from typing import Any, NamedTuple

import numpy as np

from segscore.arrays import Floats
from segscore.errors import DamagedError, InputError
from segscore.loaders.arrays import array_mask
from segscore.loaders.inflating import inflated_if_gzipped
from segscore.loaders.request import Request, Stack, require_channels
from segscore.loaders.streams import decoding, skip, stream_voxels
from segscore.loaders.values import Scaling, full_scale
from segscore.loaders.volumes import Axes, axes_of, read_volume
from segscore.masks.grid import Grid
from segscore.masks.mask import Mask, Origin

# Each field's type and offset, in NIfTI-1 and in NIfTI-2.
_FIELDS = {
    "magic": (("S3", 344), ("S3", 4)),
    "datatype": (("i2", 70), ("i2", 12)),
    "dim": (("(8,)i2", 40), ("(8,)i8", 16)),
    "pixdim": (("(8,)f4", 76), ("(8,)f8", 104)),
    "vox_offset": (("f4", 108), ("i8", 168)),
    "scaling": (("(2,)f4", 112), ("(2,)f8", 176)),
    "xyzt_units": (("u1", 123), ("i4", 500)),
    "qform_code": (("i2", 252), ("i4", 344)),
    "sform_code": (("i2", 254), ("i4", 348)),
    "quaternion": (("(3,)f4", 256), ("(3,)f8", 352)),
    "qoffset": (("(3,)f4", 268), ("(3,)f8", 376)),
    "srows": (("(3,4)f4", 280), ("(3,4)f8", 400)),
}
_TYPES = {
    2: "u1",
    4: "i2",
    8: "i4",
    16: "f4",
    32: "c8",
    64: "f8",
    256: "i1",
    512: "u2",
    768: "u4",
    1024: "i8",
    1280: "u8",
}
_EXTENSION_BYTES = 4  # after every header
_SHORTEST_HEADER = 348 + _EXTENSION_BYTES
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # per metre and per micron, by NIfTI's unit code


class _Header(NamedTuple):
    offset: int  # of the voxels
    dtype: np.dtype[Any]
    axes: Axes
    grid: Grid
    scaling: Scaling | None


def _layouts() -> dict[bytes, tuple[np.dtype[Any], str]]:
    """A header begins with its own length, which tells the version and the byte order."""
    layouts = {}
    for version, length in enumerate((348, 540)):
        formats, offsets = zip(*(places[version] for places in _FIELDS.values()), strict=True)
        description: Any = {"names": list(_FIELDS), "formats": formats, "offsets": offsets, "itemsize": length}
        layout: Any = np.dtype(description)
        for order in "<>":
            layouts[np.array(length, f"{order}i4").tobytes()] = layout.newbyteorder(order), order
    return layouts


_LAYOUTS = _layouts()


def read(path: str, request: Request) -> Mask | Stack:
    if not path.lower().endswith((".nii", ".nii.gz")):
        import nibabel  # slow to import

        with decoding():
            image = nibabel.load(path)
        return convert(image, request)
    with open(path, "rb") as file:
        stream, capacity = inflated_if_gzipped(file)
        block = stream.read(_SHORTEST_HEADER)
        if block[:4] not in _LAYOUTS:
            raise DamagedError("it is not a NIfTI file, or its header is damaged")
        block += stream.read(_LAYOUTS[block[:4]][0].itemsize + _EXTENSION_BYTES - len(block))
        header = _parse(block)
        skip(stream, max(header.offset - len(block), 0))
        buffers = stream_voxels(stream, capacity, header.dtype, header.axes.voxels, spare_bytes=math.inf)
        return read_volume(buffers, header.dtype, header.axes, header.grid, request, header.scaling)


@functools.lru_cache(16)  # a prediction's header is often its reference's, and one grid needs no comparing
def _parse(block: bytes) -> _Header:
    layout, byte_order = _LAYOUTS[block[:4]]
    if len(block) < layout.itemsize:
        raise DamagedError("it is cut short within its header")
    fields = np.frombuffer(block, layout, 1)[0]
    if not fields["magic"].startswith(b"n+") or not math.isfinite(fields["vox_offset"]):
        raise DamagedError("it is not a single-file NIfTI, or its header is damaged")
    if fields["datatype"] not in _TYPES:
        raise InputError(f"its values have NIfTI's type {fields['datatype']}; a mask holds integers or floats")
    dtype, axes = np.dtype(byte_order + _TYPES[fields["datatype"]]), _axes(fields["dim"].tolist())
    scaling = _scaling(*fields["scaling"].tolist())
    return _Header(int(fields["vox_offset"]), dtype, axes, _grid(fields, axes.shape), scaling)


def convert(image: Any, request: Request) -> Mask | Stack:
    from nibabel.arrayproxy import ArrayProxy

    voxels, axes = image.dataobj, axes_of(image.shape)
    grid = image_grid(image, axes.shape)
    path = voxels.file_like if type(voxels) is ArrayProxy else None
    if isinstance(path, str | os.PathLike) and not str(path).lower().endswith((".bz2", ".zst")):
        with open(path, "rb") as file:  # streaming is faster than nibabel's reading, and verifies the checksum
            stream, capacity = inflated_if_gzipped(file)
            skip(stream, voxels.offset)
            buffers = stream_voxels(stream, capacity, voxels.dtype, axes.voxels, spare_bytes=math.inf)
            return read_volume(buffers, voxels.dtype, axes, grid, request, _scaling(voxels.slope, voxels.inter))
    with decoding():
        array = np.asanyarray(voxels)
    array, origin = axes.arranged(array), Origin("volume", full_scale(array.dtype))
    if axes.further is None or (len(array) == 1 and request.channels is None):
        return array_mask(array.reshape(grid.shape), grid, origin, request)
    require_channels(request, len(array))
    return Stack(array, grid, origin)


def image_grid(image: Any, shape: tuple[int, ...]) -> Grid:
    import nibabel

    header = image.header
    with decoding():
        is_from_header = image.affine is None or np.allclose(image.affine, header.get_best_affine(), atol=1e-4)
    if is_from_header and isinstance(header, nibabel.Nifti1Header):
        block = header.binaryblock
        return _grid(np.frombuffer(block, _LAYOUTS[block[:4]][0])[0], shape)
    if is_from_header and isinstance(header, nibabel.AnalyzeHeader):  # Analyze stores no orientation
        return Grid.unplaced(shape, [abs(float(step)) for step in header.get_zooms()])
    affine = np.array(image.affine, np.float64)
    if isinstance(header, nibabel.Nifti1Header):
        affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
    return Grid.placed(shape, affine, header.get_zooms() if is_from_header else ())


def _axes(dim: list[int]) -> Axes:
    if not 2 <= dim[0] <= 7:
        raise DamagedError(f"its header is damaged: it gives {dim[0]} axes")
    sizes = dim[1 : dim[0] + 1]
    return axes_of(sizes[:3] + [size or 1 for size in sizes[3:]])


@np.errstate(invalid="ignore", over="ignore")  # an affine that is not finite is refused
def _grid(header: Any, shape: tuple[int, ...]) -> Grid:
    unit = _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
    pixdim = header["pixdim"].tolist()
    stated = [abs(step) * unit for step in pixdim[1 : len(shape) + 1]]
    affine = np.eye(4)
    if header["sform_code"] > 0:
        affine[:3] = header["srows"]
    elif header["qform_code"] > 0 and all(step > 0 or length == 1 for step, length in zip(stated, shape, strict=True)):
        # Any qfac that is not negative counts as 1.
        steps = abs(pixdim[1]), abs(pixdim[2]), abs(pixdim[3]) * (-1 if pixdim[0] < 0 else 1)
        affine[:3, :3], affine[:3, 3] = _rotation(*header["quaternion"].tolist()) * steps, header["qoffset"]
    else:
        return Grid.unplaced(shape, stated)
    if unit != 1:
        affine[:3] *= unit
    affine.setflags(write=False)  # masks with equal headers share it
    return Grid.placed(shape, affine, stated)


def _rotation(b: float, c: float, d: float) -> Floats:
    """Of the unit quaternion (a, b, c, d). Rounding can leave no room for a, which is then 0."""
    length = math.hypot(b, c, d)
    if 1 - length * length < 1e-7:
        a, b, c, d = 0.0, b / length, c / length, d / length
    else:
        a = math.sqrt(1 - length * length)
    return np.array(
        [
            [a * a + b * b - c * c - d * d, 2 * (b * c - a * d), 2 * (b * d + a * c)],
            [2 * (b * c + a * d), a * a + c * c - b * b - d * d, 2 * (c * d - a * b)],
            [2 * (b * d - a * c), 2 * (c * d + a * b), a * a + d * d - c * c - b * b],
        ]
    )


def _scaling(slope: float, intercept: float) -> Scaling | None:
    intercept = intercept if math.isfinite(intercept) else 0.0
    if slope == 0 or not math.isfinite(slope) or (slope, intercept) == (1, 0):
        return None
    return float(slope), float(intercept)
