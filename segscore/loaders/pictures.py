"""PNG, GIF, BMP and JPEG files, and Pillow's images."""

import io
import os
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import BmpImagePlugin, GifImagePlugin, Image, JpegImagePlugin, PngImagePlugin

from segscore.errors import DamagedError, InputError
from segscore.loaders import bmp, gif, png, tiff_tags
from segscore.loaders.pixels import ORIENTATION_TAG, from_rgba, from_samples, upright
from segscore.loaders.request import Request
from segscore.loaders.streams import check_claim, decoding
from segscore.masks.grid import mask_shape
from segscore.masks.mask import Mask

# By signature: the class, and the most pixels that a byte of the format can hold. Opening a class
# directly skips Pillow's process-wide pixel limit, which segscore's own limits replace.
_FORMATS: dict[bytes, tuple[Any, int]] = {
    png.SIGNATURE: (PngImagePlugin.PngImageFile, 8256),
    b"GIF8": (GifImagePlugin.GifImageFile, 2731),
    bmp.SIGNATURE: (BmpImagePlugin.BmpImageFile, 128),
    b"\xff\xd8\xff": (JpegImagePlugin.JpegImageFile, 1024),
}


def read(path: str, request: Request) -> Mask:
    with open(path, "rb", buffering=0) as file:
        return decode_file(file.readall(), request)


def decode_file(content: bytes, request: Request) -> Mask:
    header = png.parse(content) if content.startswith(png.SIGNATURE) else None
    if header and header.streams:
        mask = png.read_samples(header)
        return upright(mask, _orientation_in(header.exif)) if header.exif else mask
    if header and header.depth == 16 and header.colour_type != png.GREY:
        raise InputError("it has 16-bit colour or alpha channels; save the labels as 16-bit grey")
    if content.startswith(bmp.SIGNATURE) and (indexed := bmp.read_indexed(content)):
        return indexed
    picture = _open(content)
    if picture.format == "GIF" and (frame := gif.read_whole_frame(picture, content)):
        return frame
    if header and header.colour_type == png.GREY and header.depth in (2, 4):  # Pillow stretches these
        with decoding():
            samples = np.asarray(picture)
        mask = from_samples((samples // (255 // (2**header.depth - 1))).astype(np.int16), request)
        return upright(mask, _orientation_in(header.exif))
    return _decode(picture, request)


def _orientation_in(block: bytes) -> Any:
    exif = Image.Exif()
    with decoding():
        exif.load(block)
        return exif.get(ORIENTATION_TAG)


def _open(content: bytes) -> Any:
    for signature, (picture_class, pixels_per_byte) in _FORMATS.items():
        if content.startswith(signature):
            with decoding():
                picture = picture_class(io.BytesIO(content))
                is_animation = picture.format == "GIF" and picture.is_animated
            if is_animation:
                raise InputError("it is an animation; save a stack of masks as TIFF")
            mask_shape(picture.size)
            check_claim(picture.width * picture.height, len(content) * pixels_per_byte)
            return picture
    raise DamagedError("it is not a PNG, GIF, BMP or JPEG file, or its header is damaged")


def convert(picture: Any, request: Request) -> Mask:
    """The frame that the image is at."""
    is_untouched = getattr(picture, "tile", None) and picture.format in ("PNG", "BMP") and picture.tell() == 0
    if is_untouched and os.path.isfile(picture.filename) and not getattr(picture, "is_animated", False):
        return read(os.fspath(picture.filename), request)  # which verifies it, and gives its stored samples
    if picture.format == "TIFF" and picture.tag_v2.get(ORIENTATION_TAG) in range(5, 9):
        raise InputError("its orientation swaps rows and columns, which Pillow can scramble; give the file's path")
    return _decode(picture, request)


def _decode(picture: Any, request: Request) -> Mask:
    is_colour, lossy = len(picture.getbands()) > 1, picture.format in ("JPEG", "MPO")
    if is_colour and picture.mode not in ("RGB", "RGBA", "LA"):
        raise InputError(f"its colour mode is {picture.mode}; save it as grey, palette or RGB")
    with decoding():
        picture.load()  # this turns a TIFF upright, and takes the orientation out of its EXIF
        samples = np.asarray(picture.convert("RGBA") if is_colour else picture)
        orientation = picture.getexif().get(ORIENTATION_TAG)
        tags = dict(picture.tag_v2) if picture.format == "TIFF" else {}
    if picture.mode in ("1", "L") and tiff_tags.only_shown_inverted(tags):
        samples = ~samples  # back to what is stored
    if is_colour:
        mask = from_rgba([samples], mask_shape(samples.shape[:-1]), lossy=lossy)
    else:
        palette = bytes(picture.getpalette() or ()) if picture.mode == "P" else None
        mask = from_samples(samples, request, lossy=lossy, palette=palette)
    if tags:
        return replace(mask, grid=tiff_tags.grid_of(tags, mask.shape), origin=tiff_tags.with_nodata(mask.origin, tags))
    mask.origin = mask.origin._replace(gif=picture.format == "GIF")
    return upright(mask, orientation)
