"""What a DICOM file is and whom it belongs to, whatever its name."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from segscore.arrays import Floats
from segscore.errors import DamagedError, InputError, SegscoreError

_KINDS = {
    "1.2.840.10008.5.1.4.1.1.481.3": "rtstruct",
    "1.2.840.10008.5.1.4.1.1.66.4": "seg",
    "1.2.840.10008.5.1.4.1.1.66.7": "seg",  # as a label map
    "1.2.840.10008.5.1.4.1.1.481.2": "dose",
}
_STORAGE_CLASSES = b"1.2.840.10008.5.1.4.1.1."
_START_BYTES = 2048  # the SOP class is among the first elements
_PIXEL_SPACING, _LAST_LINK = 0x00280030, 0x30060020


class Identity(NamedTuple):
    """For matching files, never for showing."""

    patient: str = ""
    frames: frozenset[str] = frozenset()  # of reference
    series: frozenset[str] = frozenset()  # an image's own, or those that a mask was drawn on

    def is_other_patient(self, other: "Identity") -> bool:
        return bool(self.patient and other.patient and self.patient != other.patient)

    def contradicts(self, other: "Identity") -> bool:
        """For two masks. A shared frame of reference outweighs ids that were anonymised apart."""
        return self.is_other_patient(other) and self.frames.isdisjoint(other.frames)


class Header(NamedTuple):
    path: str
    kind: str  # rtstruct, seg, image, dose or other
    identity: Identity

    @property
    def is_mask(self) -> bool:
        return self.kind in ("rtstruct", "seg")


def _start_of(path: str) -> bytes:
    """Nothing unless it is DICOM. Old files have no preamble, and begin with an element of group 2 or 8."""
    try:
        with open(path, "rb") as file:
            start = file.read(_START_BYTES)
    except OSError:
        return b""
    is_old = start[:2] in (b"\x02\x00", b"\x08\x00") and start[3:4] == b"\x00"
    return start if start[128:132] == b"DICM" or is_old else b""


def looks_like_dicom(path: str) -> bool:
    return bool(_start_of(path))


def read_mask_header(path: str) -> Header | None:
    """None for any other file. Most are a series' slices, whose SOP class shows without parsing."""
    start = _start_of(path)
    if _STORAGE_CLASSES in start and not any(sop_class.encode() in start for sop_class in _KINDS):
        return None
    header = read_header(path)
    return header if header and header.is_mask else None


@contextlib.contextmanager
def parsing() -> Iterator[None]:
    """Around the taking of elements from a dataset, and no further work. pydicom parses on access."""
    try:
        yield
    except (SegscoreError, MemoryError):
        raise
    except Exception:
        raise DamagedError("it is damaged or cut short: its DICOM elements cannot be read") from None


def read_start(path: str, last_tag: int = _PIXEL_SPACING) -> Any:
    """The elements up to a tag."""
    from pydicom.filereader import read_partial

    with open(path, "rb") as file:
        return read_partial(file, lambda tag, _vr, _length: int(tag) > last_tag, force=True)


def read_header(path: str) -> Header | None:
    """None for a file that is not DICOM. A damaged mask is still known as one."""
    if not looks_like_dicom(path):
        return None
    for last_tag in (_LAST_LINK, 0x00080016):
        with contextlib.suppress(InputError), parsing():
            dataset = read_start(path, last_tag)
            return Header(path, kind_of(dataset), identity_of(dataset))
    return None


def kind_of(dataset: Any) -> str:
    sop_class = text(dataset, "SOPClassUID") or str(dataset.file_meta.get("MediaStorageSOPClassUID", ""))
    return _KINDS.get(sop_class, "image" if "Rows" in dataset and "FrameOfReferenceUID" in dataset else "other")


def identity_of(dataset: Any) -> Identity:
    frames, series = [dataset], [dataset, *dataset.get("ReferencedSeriesSequence", ())]
    if kind_of(dataset) == "image":
        series = [dataset]
    for frame in dataset.get("ReferencedFrameOfReferenceSequence", ()):
        frames.append(frame)
        for study in frame.get("RTReferencedStudySequence", ()):
            series += study.get("RTReferencedSeriesSequence", ())
    return Identity(
        text(dataset, "PatientID"),
        frozenset(text(one, "FrameOfReferenceUID") for one in frames) - {""},
        frozenset(text(one, "SeriesInstanceUID") for one in series) - {""},
    )


def text(dataset: Any, keyword: str) -> str:
    """An element's ASCII as stored. That is much faster than pydicom's conversion, which also warns of odd values."""
    element = dataset.get_item(tag_of(keyword))
    value = None if element is None else element.value
    if isinstance(value, bytes):
        return value.decode("latin-1").strip(" \0")
    if value is None:
        return ""
    if isinstance(value, str | int | float):
        return str(value)
    return "\\".join(map(str, value))


@functools.cache
def tag_of(keyword: str) -> Any:
    from pydicom.tag import Tag

    return Tag(keyword)


def numbers(dataset: Any, keyword: str) -> Floats:
    stored = text(dataset, keyword)
    found = np.array(stored.split("\\") if stored else (), np.float64)
    if not np.isfinite(found).all():
        raise DamagedError(f"it is damaged: its {keyword} is not finite")
    return found
