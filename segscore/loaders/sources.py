"""One `load` over a short list of readers."""

import functools
import importlib
import os
import re
from dataclasses import replace
from typing import Any

import numpy as np

from segscore.errors import DamagedError, InputError
from segscore.loaders.arrays import from_array
from segscore.loaders.streams import STREAM_ERRORS
from segscore.masks.mask import Mask
from segscore.wording import listing

# Each module has `read(path, threshold)`, and is imported only when one of its files turns up.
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
}
_ENDING = re.compile(f"({'|'.join(map(re.escape, READERS))})\\Z")

# Each module has `convert(image, threshold)`. Looking at class names spares importing the packages.
_CONVERTERS = {"torch": "tensors", "nibabel": "nifti", "PIL": "pictures", "SimpleITK": "itk"}


def mask_ending(name: str) -> str | None:
    """The ending of a mask file's name in lower case, or None for any other file."""
    found = _ENDING.search(name[-10:].lower())
    return found[0] if found else None


def is_path(source: object) -> bool:
    return isinstance(source, str) or hasattr(source, "__fspath__")


def package_of(source: object) -> str | None:
    """Which of the known packages defines the source's class or one of its bases."""
    for base in type(source).__mro__:
        if (package := base.__module__.partition(".")[0]) in _CONVERTERS:
            return package
    return None


def load_mask(source: Any, threshold: float | None = None, role: str = "the array") -> Mask:
    """Read any source. Errors name its path, or else its `role`."""
    if isinstance(source, Mask):
        return source if source.source != Mask.source else replace(source, source=role)
    name = role
    try:
        if isinstance(source, np.ndarray):
            mask = from_array(source, threshold)
        elif is_path(source):
            name = os.fspath(source)
            mask = _read(name, threshold)
        elif package := package_of(source):
            mask = _module(_CONVERTERS[package]).convert(source, threshold)
        else:
            mask = from_array(source, threshold)
    except InputError as error:
        raise type(error)(f"{name}: {error.message}") from error.__cause__
    except STREAM_ERRORS as error:
        raise DamagedError(f"{name}: it is damaged or cut short ({error})") from error
    except OSError as error:
        if not (is_path(source) and error.strerror and error.filename in (None, name)):
            raise
        raise InputError(f"{name}: {error.strerror}") from None
    mask.source = name
    return mask


def _read(path: str, threshold: float | None) -> Mask:
    """Readers take the path as text: pathlib would add a tenth to a small file's time."""
    size, ending = os.path.getsize(path), mask_ending(path)
    if ending is None:
        kind = "it is a folder" if os.path.isdir(path) else "its ending is not that of a mask file"
        raise InputError(f"{kind}; masks end in {listing(READERS, len(READERS))}")
    if size == 0:
        raise DamagedError("the file is empty (0 bytes)")
    mask: Mask = _module(READERS[ending]).read(path, threshold)
    return mask


@functools.cache
def _module(name: str) -> Any:
    return importlib.import_module(f"segscore.loaders.{name}")
