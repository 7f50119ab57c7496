"""One `load` over a short list of readers."""

import functools
import importlib
import os
import re
import stat
from dataclasses import replace
from typing import Any

import numpy as np

from segscore.errors import DamagedError, InputError
from segscore.loaders.arrays import from_array
from segscore.loaders.dicom.drawing import Drawing
from segscore.loaders.dicom.headers import looks_like_dicom
from segscore.loaders.fetched import Fetched
from segscore.loaders.request import Request, Stack
from segscore.masks.mask import Mask
from segscore.masks.runs import Runs
from segscore.wording import listing

# Each module has `read(path, request)`, and is imported only when one of its files turns up.
READERS = {
    ".nii.gz": "nifti",
    ".nii": "nifti",
    ".hdr.gz": "nifti",
    ".hdr": "nifti",
    ".img.gz": "nifti",
    ".img": "nifti",
    ".mgz": "mgh",
    ".mgh": "mgh",
    ".seg.nrrd": "nrrd",
    ".nrrd": "nrrd",
    ".nhdr": "nrrd",
    ".mha": "itk",
    ".mhd": "itk",
    ".png": "pictures",
    ".gif": "pictures",
    ".bmp": "pictures",
    ".jpg": "pictures",
    ".jpeg": "pictures",
    ".tif": "tiff",
    ".tiff": "tiff",
    ".npy": "numpy_files",
    ".npz": "numpy_files",
    ".dcm": "dicom.files",
}
_ENDING = re.compile(f"({'|'.join(map(re.escape, READERS))})\\Z")

# Each module has `convert(image, request)`. Looking at class names spares importing the packages.
_CONVERTERS = {"torch": "tensors", "nibabel": "nifti", "PIL": "pictures", "SimpleITK": "itk"}


def mask_ending(name: str) -> str | None:
    """The ending of a mask file's name in lower case, or None for any other file."""
    found = _ENDING.search(name[-10:].lower())
    return found[0] if found else None


def may_be_dicom(source: Any) -> bool:
    """DICOM files have any name."""
    return is_path(source) and mask_ending(os.fspath(source)) in (None, ".dcm")


def is_path(source: object) -> bool:
    return isinstance(source, str) or hasattr(source, "__fspath__")


def package_of(source: object) -> str | None:
    """Which of the known packages defines the source's class or one of its bases."""
    for base in type(source).__mro__:
        if (package := base.__module__.partition(".")[0]) in _CONVERTERS:
            return package
    return None


def load_source(source: Any, request: Request, role: str = "the array") -> Mask | Stack | Drawing:
    """Read any source. Errors name its path, or else its `role`."""
    if isinstance(source, Mask):
        return source if source.source != Mask.source else replace(source, source=role)
    name = role
    loaded: Mask | Stack | Drawing
    try:
        if isinstance(source, np.ndarray):
            loaded = from_array(source, request)
        elif isinstance(source, Fetched):
            name = str(source)
            loaded = _module("pictures").decode_file(source.content, request)
        elif is_path(source):
            name = os.fspath(source)
            loaded = _read(name, request)
        elif package := package_of(source):
            loaded = _module(_CONVERTERS[package]).convert(source, request)
        else:
            loaded = from_array(source, request)
        if isinstance(loaded, Stack):
            return loaded._replace(source=name)
        if isinstance(loaded, Mask):
            _check_filled(loaded)
    except InputError as error:
        raise type(error)(f"{name}: {error.message}") from error.__cause__
    except OSError as error:
        if not error.strerror:
            raise
        raise InputError(f"{name}: {error.strerror}") from None
    loaded.source = name
    return loaded


def _check_filled(mask: Mask) -> None:
    """Kernels do not check their indices, so every loader's voxels must fill its grid exactly."""
    voxels = mask.content.ends[-1] if isinstance(mask.content, Runs) else mask.content.size
    if voxels != mask.grid.size:
        raise DamagedError(f"it is damaged: it holds {voxels:,} voxels, but its sizes need {mask.grid.size:,}")


def _read(path: str, request: Request) -> Mask | Stack | Drawing:
    """Readers take the path as text: pathlib would add a tenth to a small file's time."""
    status, ending = os.stat(path), mask_ending(path)
    if ending is None and stat.S_ISREG(status.st_mode) and looks_like_dicom(path):
        ending = ".dcm"
    if ending is None or stat.S_ISDIR(status.st_mode):
        kind = "it is a folder" if os.path.isdir(path) else "its ending is not that of a mask file"
        raise InputError(f"{kind}; masks end in {listing(READERS, len(READERS))}")
    if status.st_size == 0:
        raise DamagedError("the file is empty (0 bytes)")
    loaded: Mask | Stack | Drawing = _module(READERS[ending]).read(path, request)
    return loaded


@functools.cache
def _module(name: str) -> Any:
    return importlib.import_module(f"segscore.loaders.{name}")
