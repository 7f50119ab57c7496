"""FreeSurfer's .mgh and .mgz."""

import math

import numpy as np
from nibabel.freesurfer.mghformat import MGHHeader, header_dtype

from segscore.errors import DamagedError
from segscore.loaders.inflating import inflated_if_gzipped
from segscore.loaders.request import Request, Stack
from segscore.loaders.streams import decoding, skip, stream_voxels
from segscore.loaders.volumes import axes_of, read_volume
from segscore.masks.grid import Grid
from segscore.masks.mask import Mask


def read(path: str, request: Request) -> Mask | Stack:
    with open(path, "rb") as file:
        stream, capacity = inflated_if_gzipped(file)
        block = stream.read(header_dtype.itemsize)
        if not block.startswith((1).to_bytes(4)):
            raise DamagedError("it is not an MGH file, or its header is damaged")
        with decoding():
            header = MGHHeader(block, check=False)
            sizes, dtype, affine = header.get_data_shape(), header.get_data_dtype(), header.get_affine()
        axes = axes_of(sizes)
        grid = Grid.placed(axes.shape, np.array(affine, np.float64), header["delta"].tolist())
        skip(stream, header.get_data_offset() - len(block))
        buffers = stream_voxels(stream, capacity, dtype, axes.voxels, spare_bytes=math.inf)  # tags follow the voxels
        return read_volume(buffers, dtype, axes, grid, request)
