"""What a TIFF's tags say beyond its pixels: calibration, place on the ground, no data, and which way round grey is."""

import math
import re
from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

import numpy as np

from segscore.loaders.streams import decoding
from segscore.loaders.volumes import MILLIMETRES
from segscore.masks.grid import Grid, Ground
from segscore.masks.mask import Origin

Tags = Mapping[int, Any]
PHOTOMETRIC, _DESCRIPTION, _X_RESOLUTION, _Y_RESOLUTION, _SOFTWARE = 262, 270, 282, 283, 305
_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION, _GEO_KEYS, _NODATA = 33550, 33922, 34264, 34735, 42113
CODES = (
    *(PHOTOMETRIC, _DESCRIPTION, _X_RESOLUTION, _Y_RESOLUTION, _SOFTWARE),
    *(_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION, _GEO_KEYS, _NODATA),
)
WHITE_IS_ZERO = 0
FLOAT_NODATA = -(2**40)  # stands for a float's own, which may be NaN; exact in single precision
_RASTER_TYPE, _PIXEL_IS_POINT, _GEOGRAPHIC_SYSTEM, _PROJECTED_SYSTEM = 1025, 2, 2048, 3072
_NO_CALIBRATION = ("", "pixel", "pixels", "inch", "inches", "in")  # inches are a print resolution


def only_shown_inverted(tags: Tags) -> bool:
    """ImageJ says WhiteIsZero for an inverting look-up table, and tifffile for booleans. Their stored values count."""
    description, software = str(tags.get(_DESCRIPTION, "")), str(tags.get(_SOFTWARE, ""))
    is_of_values = description.startswith(("ImageJ=", '{"shape"')) or software.startswith("tifffile")
    return bool(tags.get(PHOTOMETRIC) == WHITE_IS_ZERO and is_of_values)


def nodata_of(tags: Tags) -> float | None:
    if _NODATA not in tags:
        return None
    with decoding():
        return float(str(tags[_NODATA]).replace(",", "."))


def with_nodata(origin: Origin, tags: Tags) -> Origin:
    nodata = nodata_of(tags)
    return origin._replace(nodata=int(nodata)) if nodata is not None and nodata.is_integer() else origin


def grid_of(tags: Tags, shape: tuple[int, ...]) -> Grid:
    description = str(tags.get(_DESCRIPTION, ""))
    with decoding():  # the tags may hold anything
        lengths = []
        if description.startswith("ImageJ="):
            lengths = _imagej_lengths(description, tags)
        elif description.rstrip().endswith("OME>"):
            lengths = _ome_lengths(description)
        ground = _ground(tags)
    lengths = [(step, unit.strip().lower()) for step, unit in lengths[-len(shape) :]]
    if not lengths or lengths[-1][1] in _NO_CALIBRATION:
        return Grid(shape, ground=ground)
    return Grid.unplaced(shape, [step * MILLIMETRES.get(unit, math.nan) for step, unit in lengths])


def _imagej_lengths(description: str, tags: Tags) -> list[tuple[float, str]]:
    """Along z, y and x."""
    entries = dict(re.findall(r"^(\w+)=(.*)$", description, re.MULTILINE))
    unit = entries.get("unit", "")
    return [
        (abs(float(entries.get("spacing", 1))), entries.get("zunit", unit)),
        (_length_of_pixel(tags.get(_Y_RESOLUTION, 1)), entries.get("yunit", unit)),
        (_length_of_pixel(tags.get(_X_RESOLUTION, 1)), unit),
    ]


def _length_of_pixel(resolution: Any) -> float:
    pixels, length = resolution if isinstance(resolution, tuple) else (resolution.numerator, resolution.denominator)
    return float(length / pixels) if pixels else math.nan


def _ome_lengths(description: str) -> list[tuple[float, str]]:
    pixels = ElementTree.fromstring(description).find("{*}Image/{*}Pixels")
    if pixels is None or pixels.get("PhysicalSizeX") is None:
        return []
    return [
        (float(pixels.get(f"PhysicalSize{axis}", "nan")), pixels.get(f"PhysicalSize{axis}Unit", "µm")) for axis in "ZYX"
    ]


def _ground(tags: Tags) -> Ground | None:
    """A GeoTIFF's map from (row, column) of a pixel's centre to map coordinates."""
    to_map = np.eye(4)  # from (column, row)
    if _TRANSFORMATION in tags:
        to_map[:2] = np.reshape(tags[_TRANSFORMATION], (4, 4))[:2]
    elif _PIXEL_SCALE in tags and _TIE_POINTS in tags:
        (width, height, *_), (column, row, _, east, north, *_) = tags[_PIXEL_SCALE], tags[_TIE_POINTS]
        to_map[:2] = [width, 0, 0, east - column * width], [0, -height, 0, north + row * height]
    else:
        return None
    directory = tags.get(_GEO_KEYS, ())
    keys = dict(zip(directory[4::4], directory[7::4], strict=False))
    if keys.get(_RASTER_TYPE) != _PIXEL_IS_POINT:
        to_map[:2, 3] += to_map[:2, :2].sum(axis=1) / 2
    return Ground(to_map[:, [1, 0, 2, 3]], keys.get(_PROJECTED_SYSTEM, keys.get(_GEOGRAPHIC_SYSTEM)))
