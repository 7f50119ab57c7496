"""NIfTI-1 and -2, their header and image pairs, Analyze, and nibabel's images."""

import math
import os
from typing import Any

import nibabel
import numpy as np

from segscore.arrays import Floats
from segscore.errors import DamagedError
from segscore.loaders.arrays import array_mask
from segscore.loaders.streams import decoding, open_inflated, skip_to, stream_voxels, volume_mask
from segscore.loaders.values import Scaling
from segscore.masks.grid import Grid, mask_shape
from segscore.masks.mask import Mask, Origin

_HEADERS: dict[int, Any] = {348: nibabel.Nifti1Header, 540: nibabel.Nifti2Header}
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # per metre and per micron, by NIfTI's unit code


def read(path: str, threshold: float | None) -> Mask:
    if not path.lower().endswith((".nii", ".nii.gz")):
        with decoding():
            image = nibabel.load(path)
        return convert(image, threshold)
    # nibabel.load would take longer than the voxels of a small file.
    with open_inflated(path) as (stream, capacity):
        start = stream.read(4)
        for byte_order in ("little", "big"):
            if (length := int.from_bytes(start, byte_order)) in _HEADERS:
                break
        else:
            raise DamagedError("it is not a NIfTI file, or its header is damaged")
        with decoding():
            header = _HEADERS[length](start + stream.read(length - 4), "<>"[byte_order == "big"], check=False)
        if header["magic"].item()[:2] != b"n+":
            raise DamagedError("it is not a single-file NIfTI, or its header is damaged")
        grid, dtype = _grid(header, mask_shape(header.get_data_shape())), header.get_data_dtype()
        skip_to(stream, max(header.get_data_offset(), length + 4))
        voxels = stream_voxels(stream, capacity, dtype, grid.shape)
        return volume_mask(voxels, grid, dtype, threshold, _scaling(*header.get_slope_inter()))


def convert(image: Any, threshold: float | None) -> Mask:
    grid, voxels = image_grid(image), image.dataobj
    path = voxels.file_like if type(voxels) is nibabel.arrayproxy.ArrayProxy else None
    if not isinstance(path, str | os.PathLike) or str(path).lower().endswith((".bz2", ".zst")):
        array = np.asanyarray(voxels).reshape(grid.shape)
        return array_mask(array, grid, Origin("volume", eight_bit=array.dtype == np.uint8), threshold)
    # Streaming is faster than nibabel's reading, and verifies the checksum.
    with open_inflated(os.fspath(path)) as (stream, capacity):
        skip_to(stream, voxels.offset)
        buffers = stream_voxels(stream, capacity, voxels.dtype, grid.shape)
        return volume_mask(buffers, grid, voxels.dtype, threshold, _scaling(voxels.slope, voxels.inter))


def image_grid(image: Any) -> Grid:
    shape, header = mask_shape(image.shape), image.header
    from_header = image.affine is None or np.allclose(image.affine, header.get_best_affine(), atol=1e-4)
    if isinstance(header, nibabel.Nifti1Header):
        return _grid(header, shape, None if from_header else image.affine)
    if isinstance(header, nibabel.AnalyzeHeader) and from_header:  # Analyze stores no orientation
        return Grid(shape, tuple(abs(float(step)) for step in header.get_zooms()[: len(shape)]))
    return Grid.placed(shape, np.array(image.affine, np.float64), header.get_zooms())


def _grid(header: Any, shape: tuple[int, ...], affine: Floats | None = None) -> Grid:
    unit = _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
    stated = tuple(abs(step) * unit for step in header["pixdim"][1 : len(shape) + 1].tolist())
    if affine is None and header["sform_code"] > 0:
        affine = header.get_sform()
    elif affine is None and header["qform_code"] > 0:
        affine = _qform(header.copy())
    if affine is None:
        return Grid(shape, stated if all(0 < step < math.inf for step in stated) else None)
    return Grid.placed(shape, affine * [[unit], [unit], [unit], [1.0]], stated)


def _qform(header: Any) -> Floats:
    # As the standard's own library does, take any qfac that is not negative as 1.
    header["pixdim"] = [-1 if header["pixdim"][0] < 0 else 1, *np.abs(header["pixdim"][1:])]
    return np.asarray(header.get_qform())


def _scaling(slope: float | None, intercept: float | None) -> Scaling | None:
    return None if slope is None or (slope, intercept) == (1, 0) else (float(slope), float(intercept or 0))
