"""Read a DICOM mask."""

import os
from typing import Any

from segscore.errors import DamagedError, InputError
from segscore.loaders.dicom.drawing import Drawing
from segscore.loaders.dicom.headers import kind_of, parsing
from segscore.loaders.dicom.rtstruct import StructureSet
from segscore.loaders.dicom.seg import Segmentation
from segscore.loaders.request import Request

_UNDEFINED_LENGTH = 0xFFFFFFFF


def read(path: str, request: Request) -> Drawing:
    import pydicom

    with parsing():
        dataset: Any = pydicom.dcmread(path, defer_size=2**20, force=True)
        kind = kind_of(dataset)
        if kind not in ("rtstruct", "seg"):
            raise InputError("it is not a DICOM segmentation (SEG) or structure set (RTSTRUCT), or it is cut short")
        last = dataset.get_item(max(dataset.keys()), keep_deferred=True)  # pydicom takes a short value as it is
        is_deflated = dataset.file_meta.get("TransferSyntaxUID") == pydicom.uid.DeflatedExplicitVRLittleEndian
        is_measured = last.is_raw and last.length != _UNDEFINED_LENGTH and not is_deflated
        if is_measured and last.value_tell + last.length > os.path.getsize(path):
            raise DamagedError("it is cut short: its last element is incomplete")
    return StructureSet(dataset) if kind == "rtstruct" else Segmentation(dataset, path, request.threshold)
