"""The header of a NRRD file, by the format's definition (teem.sourceforge.net/nrrd/format.html).

Names of fields and their fixed words are in any letter case. Units, file names and key/value pairs keep theirs.
"""

import re
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np

from segscore import limits
from segscore.errors import DamagedError, InputError
from segscore.loaders.volumes import MILLIMETRES, Axes, axes_of
from segscore.masks.grid import Grid

Number = TypeVar("Number", int, float)
_TYPE_NAMES = {
    "i1": "signed char, int8, int8_t",
    "u1": "uchar, unsigned char, uint8, uint8_t",
    "i2": "short, short int, signed short, signed short int, int16, int16_t",
    "u2": "ushort, unsigned short, unsigned short int, uint16, uint16_t",
    "i4": "int, signed int, int32, int32_t",
    "u4": "uint, unsigned int, uint32, uint32_t",
    "i8": "longlong, long long, long long int, signed long long, signed long long int, int64, int64_t",
    "u8": "ulonglong, unsigned long long, unsigned long long int, uint64, uint64_t",
    "f4": "float",
    "f8": "double",
}
_TYPES = {name: code for code, names in _TYPE_NAMES.items() for name in names.split(", ")}
_SPATIAL_KINDS = ("domain", "space", "???", "none")


class Header(NamedTuple):
    fields: dict[str, str]  # by the name in lower case and without spaces
    pairs: dict[str, str]
    listed_files: list[str]  # after `data file: LIST`

    def word(self, name: str) -> str:
        if name not in self.fields:
            raise DamagedError(f"its header is damaged: it has no {name}")
        return self.fields[name].lower()

    def numbers(self, name: str, kind: Callable[[str], Number], count: int) -> list[Number]:
        return parse_numbers(self.word(name).split(), kind, count, name)


def parse_numbers(words: list[str], kind: Callable[[str], Number], count: int, name: str) -> list[Number]:
    try:
        numbers = list(map(kind, words))
    except ValueError:
        numbers = []
    if len(numbers) != count:
        raise DamagedError(f"its header is damaged: {name} does not hold {count} numbers")
    return numbers


def read_header(file: BinaryIO) -> Header:
    if not file.readline(16).startswith(b"NRRD000"):
        raise DamagedError("it is not a NRRD file, or its header is damaged")
    header = Header({}, {}, [])
    while (raw := file.readline(limits.HEADER_LINE_BYTES + 1)).strip():
        limits.check(len(raw), limits.HEADER_LINE_BYTES, "bytes in one line of the header")
        limits.check(file.tell(), limits.TEXT_HEADER_BYTES, "bytes of header")
        line = raw.decode(errors="surrogateescape").strip()  # a file's name stays as the system has it
        name, colon, value = line.partition(":")
        if header.fields.get("datafile", "").startswith("LIST"):
            header.listed_files.append(line)
        elif line.startswith("#"):
            continue
        elif not colon:
            raise DamagedError("its header is damaged: a line is no field")
        elif value.startswith("="):
            header.pairs[name] = value[1:].strip()
        else:
            header.fields[name.lower().replace(" ", "")] = value.strip()
    return header


def dtype_of(header: Header, *, is_text: bool) -> np.dtype[Any]:
    if header.word("type") not in _TYPES:
        raise InputError(f"its values are of type {header.word('type')}; a mask holds integers or floats")
    dtype = np.dtype(_TYPES[header.word("type")])
    if is_text or dtype.itemsize == 1:
        return dtype
    if header.word("endian") not in ("big", "little"):
        raise DamagedError("its header is damaged: endian is neither big nor little")
    return dtype.newbyteorder(">" if header.word("endian") == "big" else "<")


def axes_in(header: Header) -> Axes:
    (count,) = header.numbers("dimension", int, 1)
    sizes = header.numbers("sizes", int, count)
    kinds = header.word("kinds").split() if "kinds" in header.fields else ["domain"] * count
    directions = _vectors(header, "spacedirections") if "spacedirections" in header.fields else [[1.0]] * count
    if len(kinds) != count or len(directions) != count:
        raise DamagedError("its header is damaged: it describes another number of axes than its dimension")
    return axes_of(
        sizes, [kind in _SPATIAL_KINDS and any(way[:3]) for kind, way in zip(kinds, directions, strict=True)]
    )


def grid_of(header: Header, axes: Axes) -> Grid:
    is_placed = "spacedirections" in header.fields
    units = re.findall(r'"([^"]*)"', header.fields.get("spaceunits" if is_placed else "units", ""))
    if not is_placed:
        units = [units[axis] for axis in axes.spatial if axis < len(units)]
    units = [unit.strip().lower().replace("\udcb5", "µ") or "mm" for unit in units[:3]]  # µ as Latin-1 has it
    scales = np.array([*(MILLIMETRES.get(unit, 1.0) for unit in units), 1, 1, 1])[:3]
    grid = _placed(header, axes, scales) if is_placed else _unplaced(header, axes, scales)
    unknown = [unit for unit in units if unit not in MILLIMETRES]
    if unknown and grid.spacing:
        return grid._replace(doubt=f"its header gives lengths in {unknown[0]!r}, which is no known unit")
    return grid


def _unplaced(header: Header, axes: Axes, scales: Any) -> Grid:
    count = len(axes.sizes)
    if "spacings" in header.fields:
        steps = np.abs(header.numbers("spacings", float, count))
    elif "axismins" in header.fields and "axismaxs" in header.fields:
        centres = header.fields.get("centers", header.fields.get("centerings", "")).lower().split()
        intervals = [size - (centres[axis : axis + 1] == ["node"]) for axis, size in enumerate(axes.sizes)]
        extents = np.subtract(header.numbers("axismaxs", float, count), header.numbers("axismins", float, count))
        steps = np.abs(extents) / np.maximum(intervals, 1)
    else:
        return Grid(axes.shape)
    steps = steps[list(axes.spatial)] * scales[: len(axes.spatial)]
    return Grid(axes.shape) if np.isnan(steps).all() else Grid.unplaced(axes.shape, steps.tolist())


def _placed(header: Header, axes: Axes, scales: Any) -> Grid:
    directions = _vectors(header, "spacedirections")
    affine = np.eye(4)
    for column, axis in enumerate(axes.spatial):
        affine[:3, column] = [*directions[axis], 0, 0][:3]
    if "spaceorigin" in header.fields:
        affine[:3, 3] = [*(_vectors(header, "spaceorigin") or [[]])[0], 0, 0, 0][:3]
    affine[:3] *= scales[:, None]
    space = header.fields.get("space", "").lower()
    if space.startswith(("left-anterior", "las")):
        affine[0] *= -1
    elif not space.startswith(("right", "ras")):  # like ITK, take an unnamed space as LPS
        affine[:2] *= -1
    return Grid.placed(axes.shape, affine, np.round(np.linalg.norm(affine[:3, :3], axis=0), 12).tolist())


def _vectors(header: Header, name: str) -> list[list[float]]:
    """`none`, or a vector of NaN, gives an empty one."""
    vectors = []
    for inside in re.findall(r"\(([^()]*)\)|none", header.word(name)):
        words = inside.split(",") if inside else []
        numbers = parse_numbers(words, float, len(words), name)
        vectors.append([] if np.isnan(numbers).all() else numbers)
    return vectors
