"""The scans that lie under the pictures. Unlike masks, they are read whole and hold any values."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import tifffile
from PIL import Image

from segscore.arrays import Array
from segscore.cases.matching import match_names
from segscore.cases.sides import folder_side
from segscore.errors import InputError, import_extra
from segscore.loaders import itk, nifti, nrrd
from segscore.loaders.sources import READERS, mask_ending
from segscore.loaders.volumes import axes_of
from segscore.masks.grid import Grid
from segscore.pairing.geometry import agreeing_axes
from segscore.pairing.pair import Pair
from segscore.wording import comparable


def find_scans(folder: Path, cases: Sequence[str]) -> dict[str, Path]:
    """Each case's scan. Of several whose names begin with the case's, as nnU-Net's channels do, the first."""
    files = folder_side(folder, None, "images").sources
    by_start: dict[str, str] = {}
    for name in files:
        key = comparable(name)
        for separator in re.finditer("[-_./]", key):
            by_start.setdefault(key[: separator.start()], name)
    partners = match_names(cases, files)
    found = {case: partners.get(case) or by_start.get(comparable(case)) for case in cases}
    return {case: Path(files[name]) for case, name in found.items() if name}


def load_scan(path: Path, pair: Pair) -> Array:
    """The scan in the order of the pair's frame."""
    try:
        voxels, grid = _read(path)
    except Exception as error:  # each library has its own kinds for a broken file
        raise InputError(f"{path.name} cannot be read") from error
    axes = agreeing_axes(pair.reference.grid, grid)
    if axes is None:
        raise InputError(f"{path.name} is not on its reference's grid")
    voxels = np.flip(voxels, tuple(their for their, flipped in axes.values() if flipped))
    order = [axes[axis][0] for axis in pair.frame.axes if axis in axes]
    return np.moveaxis(voxels, order, range(len(order))).reshape(pair.frame.shape)


def _read(path: Path) -> tuple[Array, Grid]:
    ending = mask_ending(path.name) or ""
    reader = READERS[ending]
    if reader in ("nifti", "mgh"):
        image: Any = nibabel.load(path)
        axes, voxels = axes_of(image.shape), np.asanyarray(image.dataobj)
        return _first_channel(axes.arranged(voxels), nifti.image_grid(image, axes.shape))
    if reader == "nrrd":
        return _first_channel(*nrrd.read_whole(str(path)))
    if reader == "itk":
        simpleitk = import_extra("SimpleITK", "reading MetaImage")
        image = simpleitk.ReadImage(str(path))
        axes = itk.axes_in(image, image.GetNumberOfComponentsPerPixel())
        return _first_channel(axes.arranged(simpleitk.GetArrayFromImage(image).T), itk.image_grid(image, axes.shape))
    if reader == "pictures":
        with Image.open(path) as picture:
            voxels = np.asarray(picture.convert("F"))
    else:
        voxels = tifffile.imread(path) if reader == "tiff" else np.load(path, allow_pickle=False)
        voxels = voxels.mean(axis=-1) if voxels.ndim > 2 and voxels.shape[-1] == 3 else voxels
    return voxels, Grid(voxels.shape)


def _first_channel(voxels: Array, grid: Grid) -> tuple[Array, Grid]:
    return voxels[0] if voxels.ndim > len(grid.shape) else voxels, grid
