"""The scans that lie under the pictures."""

import numpy as np

from segscore.arrays import Array
from segscore.errors import InputError
from segscore.loaders.dicom.series import Series
from segscore.loaders.scans import read_scan, scan_name
from segscore.pairing.geometry import agreeing_axes
from segscore.pairing.pair import Pair


def load_scan(scan: str | Series, pair: Pair) -> Array:
    """The scan in the order of the pair's frame."""
    voxels, grid = read_scan(scan)
    axes = agreeing_axes(pair.reference.grid, grid)
    if axes is None:
        raise InputError(f"{scan_name(scan)} is not on its reference's grid")
    voxels = np.flip(voxels, tuple(their for their, flipped in axes.values() if flipped))
    order = [axes[axis][0] for axis in pair.frame.axes if axis in axes]
    return np.moveaxis(voxels, order, range(len(order))).reshape(pair.frame.shape)
