"""NumPy's .npy and .npz. Only the header is parsed by NumPy, so nothing is ever unpickled."""

import os
import zipfile
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.lib import format as npy

from segscore.errors import InputError
from segscore.loaders.arrays import array_shape
from segscore.loaders.streams import decoding, stream_voxels
from segscore.loaders.values import encode_labels
from segscore.masks.grid import Grid
from segscore.masks.mask import Mask, Origin, c_order, fortran_order
from segscore.wording import listing


def read(path: str, threshold: float | None) -> Mask:
    if path.lower().endswith(".npy"):
        with open(path, "rb") as file:
            return _read_array(file, os.path.getsize(path), threshold)
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if len(members) != 1:
            names = listing(member.filename.removesuffix(".npy") for member in members)
            raise InputError(f"it holds {len(members)} arrays ({names}); save the mask on its own")
        with archive.open(members[0]) as member:
            return _read_array(cast(BinaryIO, member), members[0].file_size, threshold)


def _read_array(stream: BinaryIO, capacity: int, threshold: float | None) -> Mask:
    with decoding():
        read_header: Any = npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0
        stored_shape, is_fortran, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError("it holds pickled Python objects, which are never loaded; save a plain array")
    shape = array_shape(stored_shape)
    runs = encode_labels(stream_voxels(stream, capacity, dtype, shape), dtype, threshold)
    order = (fortran_order if is_fortran else c_order)(len(shape))
    return Mask(Grid(shape), order, runs, Origin(eight_bit=dtype == np.uint8))
