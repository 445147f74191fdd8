"""TIFFs that Pillow misreads or refuses: a page for each colour, more than 8 bits, OME's and ImageJ's."""

import io
import logging
import re
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from histotopo.errors import UnreadableImage
from histotopo.images.depth import to_8_bits
from histotopo.images.limits import NO_FIXED_RANGE, require_size

_AXES = {"Z": "depths", "T": "time points", "C": "channels", "S": "channels"}
_COLOURS = {"red": 0, "r": 0, "green": 1, "g": 1, "blue": 2, "b": 2}
_UNNAMED = re.compile(r"(channel|ch|c)?[\W\d_]*")

logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def read_tiff(data: bytes, bits: int | None) -> tuple[np.ndarray, int] | None:
    """The (H, W, samples) pixels in 8 bits, and their EXIF orientation.

    None for a single picture whose colours Pillow converts best, such as CMYK or a palette.
    """
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        series, page = file.series[0], file.series[0].keyframe
        sizes = dict(zip(series.axes, series.shape, strict=True))
        require_size(sizes.pop("X", 1), sizes.pop("Y", 1))
        _require_one_picture(file, sizes)
        plain = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
        if not series.shape[2:] and page.bitspersample <= 8 and not file.is_ome:
            return None
        if page.photometric not in plain and series.size == page.size:
            return None
        if series.dtype not in (np.uint8, np.uint16):
            raise UnreadableImage(NO_FIXED_RANGE)
        pixels = np.moveaxis(series.asarray(), [series.axes.index(axis) for axis in "YX"], [0, 1])
        pixels = pixels.reshape(*pixels.shape[:2], -1)
        if pixels.shape[2] > page.samplesperpixel:
            pixels = pixels[..., _colour_order(file)]
        if pixels.dtype == np.uint16:
            pixels = to_8_bits(pixels, _stated_depth(file, page), bits)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            pixels = 255 - pixels
        return pixels, int(page.tags.valueof("Orientation", 1))


def _require_one_picture(file: tifffile.TiffFile, sizes: dict[str, int]) -> None:
    """`sizes` holds the first series' axes other than X and Y."""
    extents = {axis: size for axis, size in sizes.items() if size > 1}
    first = file.series[0]
    # A thumbnail or a label is smaller than the picture. Another series as large is another picture.
    if (pictures := sum(each.size >= first.size for each in file.series)) > 1:
        extents["I"] = pictures
    if extents not in ({}, {"C": 3}, {"S": 2}, {"S": 3}, {"S": 4}):
        stack = " × ".join(f"{size} {_AXES.get(axis, 'pages')}" for axis, size in extents.items())
        raise UnreadableImage(f"a stack of {stack}, not one colour picture; save one plane of it as RGB")


def _colour_order(file: tifffile.TiffFile) -> list[int]:
    """Which of three pages are red, green and blue: by their names, their colours, or their order."""
    channels = ome_pixels(file).get("Channel", [])
    names = [str(each.get("Name", "")).strip() for each in channels]
    colours = [_COLOURS.get(name.casefold()) for name in names]
    if set(colours) != {0, 1, 2}:
        if not all(_UNNAMED.fullmatch(name.casefold()) for name in names):
            raise UnreadableImage(f"a stack of the channels {', '.join(names)}, not one colour picture")
        shown = [list(int(each.get("Color", -1)).to_bytes(4, signed=True)[:3]) for each in channels]
        shown = shown or [table[:, -1] for table in (file.imagej_metadata or {}).get("LUTs", [])]
        colours = [int(np.argmax(each)) for each in shown]
    return [colours.index(colour) for colour in range(3)] if set(colours) == {0, 1, 2} else [0, 1, 2]


def _stated_depth(file: tifffile.TiffFile, page: tifffile.TiffPage) -> int:
    largest = int(np.max(page.tags.valueof("MaxSampleValue", 0)))
    stated = (page.bitspersample, ome_pixels(file).get("SignificantBits"), largest.bit_length())
    return min(max(8, int(each)) for each in stated if each)


def ome_pixels(file: tifffile.TiffFile) -> dict[str, Any]:
    if not file.is_ome:
        return {}
    images = tifffile.xml2dict(file.ome_metadata or "")["OME"]["Image"]
    return (images[0] if isinstance(images, list) else images)["Pixels"]
