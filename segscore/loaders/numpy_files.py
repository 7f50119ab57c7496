"""NumPy's .npy and .npz. Only the header is parsed by NumPy, so nothing is ever unpickled."""

import math
import os
import zipfile
from typing import IO, Any

from numpy.lib import format as npy

from segscore.errors import InputError
from segscore.loaders.arrays import bare_grid, from_array
from segscore.loaders.inflating import DEFLATE_RATIO
from segscore.loaders.request import Request, Stack
from segscore.loaders.streams import decoding, stream_voxels
from segscore.loaders.values import encode_labels, full_scale
from segscore.loaders.volumes import Axes, whole_volume
from segscore.masks.mask import Mask, c_order, fortran_order
from segscore.wording import listing


class _Member:
    """Of a zip archive, whose errors are the archive's fault."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        with decoding():
            return self._file.read(size)


def read(path: str, request: Request) -> Mask | Stack:
    with open(path, "rb") as file:
        if path.lower().endswith(".npy"):
            return _read_array(file, os.path.getsize(path), request)
        with decoding():
            archive = zipfile.ZipFile(file)
            members = archive.infolist()
            if len(members) != 1:
                names = listing(member.filename.removesuffix(".npy") for member in members)
                raise InputError(f"it holds {len(members)} arrays ({names}); save the mask on its own")
            member = archive.open(members[0])
        capacity = members[0].file_size
        if members[0].compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            capacity = min(capacity, os.path.getsize(path) * DEFLATE_RATIO)
        return _read_array(_Member(member), capacity, request)


def _read_array(stream: Any, capacity: int, request: Request) -> Mask | Stack:
    with decoding():
        read_header: Any = npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError("it holds pickled Python objects, which are never loaded; save a plain array")
    buffers = stream_voxels(stream, capacity, dtype, math.prod(shape))
    if request.channels and len(shape) > 2 and min(shape) > 0:
        fastest_first = Axes(shape if is_fortran else shape[::-1], tuple(range(len(shape))), None)
        stored = whole_volume(buffers, dtype, fastest_first)
        return from_array(stored if is_fortran else stored.T, request)
    grid, origin = bare_grid(shape, full_scale(dtype))
    order = fortran_order(len(grid.shape)) if is_fortran else c_order(len(grid.shape))
    return Mask(grid, order, encode_labels(buffers, dtype, request), origin)
