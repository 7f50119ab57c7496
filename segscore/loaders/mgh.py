"""FreeSurfer's .mgh and .mgz."""

import numpy as np
from nibabel.freesurfer.mghformat import MGHHeader, header_dtype

from segscore.errors import DamagedError
from segscore.loaders.streams import decoding, open_inflated, skip_to, stream_voxels, volume_mask
from segscore.masks.grid import Grid, mask_shape
from segscore.masks.mask import Mask


def read(path: str, threshold: float | None) -> Mask:
    with open_inflated(path) as (stream, capacity):
        with decoding():
            header = MGHHeader(stream.read(header_dtype.itemsize), check=False)
        if header["version"] != 1:
            raise DamagedError("it is not an MGH file, or its header is damaged")
        shape, dtype = mask_shape(header.get_data_shape()), header.get_data_dtype()
        grid = Grid.placed(shape, np.array(header.get_affine(), np.float64), header.get_zooms())
        skip_to(stream, header.get_data_offset())
        return volume_mask(stream_voxels(stream, capacity, dtype, shape), grid, dtype, threshold)
