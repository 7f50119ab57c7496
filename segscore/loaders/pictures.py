"""PNG, GIF, BMP and JPEG files, and Pillow's images."""

import io
import os
from typing import Any

import numpy as np
from PIL import BmpImagePlugin, GifImagePlugin, JpegImagePlugin, PngImagePlugin

from segscore.errors import DamagedError, InputError
from segscore.loaders import png, tiff
from segscore.loaders.pixels import from_rgba, from_samples
from segscore.loaders.streams import check_claim, decoding
from segscore.masks.grid import mask_shape
from segscore.masks.mask import Mask

# By signature: the class, and the most pixels that a byte of the format can hold. Opening a class
# directly skips Pillow's process-wide pixel limit, which segscore's own limits replace.
_FORMATS: dict[bytes, tuple[Any, int]] = {
    png.SIGNATURE: (PngImagePlugin.PngImageFile, 8256),
    b"GIF8": (GifImagePlugin.GifImageFile, 2731),
    b"BM": (BmpImagePlugin.BmpImageFile, 128),
    b"\xff\xd8\xff": (JpegImagePlugin.JpegImageFile, 1024),
}


def read(path: str, threshold: float | None) -> Mask:
    with open(path, "rb", buffering=0) as file:
        content = file.readall()
    header = png.parse(content) if content.startswith(png.SIGNATURE) else None
    if header and header.streams:
        return png.read_samples(header)
    if header and header.depth == 16 and header.colour_type != png.GREY:
        raise InputError("it has 16-bit colour or alpha channels; save the labels as 16-bit grey")
    for signature, (picture_class, pixels_per_byte) in _FORMATS.items():
        if content.startswith(signature):
            with decoding():
                picture = picture_class(io.BytesIO(content))
            mask_shape(picture.size)
            check_claim(picture.width * picture.height, len(content) * pixels_per_byte)
            break
    else:
        raise DamagedError("it is not a PNG, GIF, BMP or JPEG file, or its header is damaged")
    with decoding():
        is_animation = picture.format == "GIF" and picture.n_frames > 1
        picture.load()
    if is_animation:
        raise InputError("it is an animation; save a stack of masks as TIFF")
    if header and header.colour_type == png.GREY and header.depth in (2, 4):  # Pillow stretches these
        samples = np.asarray(picture) // (255 // (2**header.depth - 1))
        return from_samples(samples.astype(np.uint16), threshold)
    return _decode(picture, threshold)


def convert(picture: Any, threshold: float | None) -> Mask:
    untouched_file = getattr(picture, "tile", None) and getattr(picture, "filename", None)
    if untouched_file and picture.tell() == 0 and os.path.isfile(picture.filename):
        # Reading the file verifies it, and gives all its pages and their stored samples.
        if picture.format == "TIFF":
            return tiff.read(picture.filename, threshold)
        if picture.format == "PNG":
            return read(picture.filename, threshold)
    return _decode(picture, threshold)


def _decode(picture: Any, threshold: float | None) -> Mask:
    lossy = picture.format in ("JPEG", "MPO")
    if len(picture.getbands()) > 1:
        if picture.mode not in ("RGB", "RGBA", "LA"):
            raise InputError(f"its colour mode is {picture.mode}; save it as grey, palette or RGB")
        return from_rgba(np.asarray(picture.convert("RGBA")), lossy=lossy)
    palette = bytes(picture.getpalette() or ()) if picture.mode == "P" else None
    mask = from_samples(np.asarray(picture), threshold, lossy=lossy, palette=palette)
    mask.origin = mask.origin._replace(gif=picture.format == "GIF")
    return mask
