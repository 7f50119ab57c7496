"""Scans, for their grids and for pictures. Unlike masks, they are read whole and hold any values."""

import os
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import tifffile
from PIL import Image

from segscore.arrays import Array
from segscore.errors import InputError, import_extra
from segscore.loaders import itk, nifti, nrrd
from segscore.loaders.dicom.series import Series
from segscore.loaders.sources import READERS, mask_ending
from segscore.loaders.volumes import axes_of
from segscore.masks.grid import Grid


def read_scan(scan: str | Series) -> tuple[Array, Grid]:
    try:
        return scan.voxels() if isinstance(scan, Series) else _read(Path(scan))
    except Exception as error:  # each library has its own kinds for a broken file
        raise InputError(f"{scan_name(scan)} cannot be read") from error


def scan_name(scan: str | Series) -> str:
    return "its series" if isinstance(scan, Series) else os.path.basename(scan)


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
