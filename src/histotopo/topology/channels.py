"""Colour pixels to the 8-bit channels that are filtered."""

from collections.abc import Callable

import numpy as np
from numba import njit, uint32, uint64
from numpy.typing import NDArray
from PIL import Image

from histotopo.topology.compiling import read_only
from histotopo.topology.recipe import Channel
from histotopo.topology.sample import Sample
from histotopo.topology.smoothing import smoothed
from histotopo.topology.stains import stain_planes

Pixels = NDArray[np.uint8]


def resized(rgb: Pixels, size: int) -> Pixels:
    """Squeeze (H, W, 3) to (size, size, 3), uncropped, with Pillow's bicubic filter as THIR does."""
    return np.asarray(Image.fromarray(rgb).resize((size, size), Image.Resampling.BICUBIC))


@njit(cache=True, nogil=True)
def _split(flat: Pixels, planes: Pixels) -> None:
    three = uint64(3)
    for i in range(uint64(planes.shape[1])):
        at = i * three
        r, g, b = uint32(flat[at]), uint32(flat[at + uint64(1)]), uint32(flat[at + uint64(2)])
        planes[0, i], planes[1, i], planes[2, i] = r, g, b
        planes[3, i] = uint32(r + g + b + uint32(1)) // uint32(3)
        # Pillow's own fixed-point weights for mode L
        planes[4, i] = uint32(
            r * uint32(19595) + g * uint32(38470) + b * uint32(7471) + uint32(32768)
        ) >> uint32(16)


def planes(rgb: Pixels, channel: str) -> dict[str, Pixels]:
    """A channel, and those that come with it for free."""
    names, convert = next(family for family in _FAMILIES if channel in family[0])
    if isinstance(convert, str):
        converted = np.moveaxis(np.asarray(Image.fromarray(rgb).convert(convert)), 2, 0).copy()
        if convert == "LAB":
            converted[1:] ^= 128  # Pillow's a and b are signed
    else:
        converted = np.empty((len(names), *rgb.shape[:2]), np.uint8)
        convert(read_only(rgb).reshape(-1), converted.reshape(len(names), -1))
    return dict(zip(names, converted, strict=True))


_FAMILIES: tuple[tuple[tuple[Channel, ...], str | Callable[[Pixels, Pixels], None]], ...] = (
    (("red", "green", "blue", "gray", "luma"), _split),
    (("haematoxylin", "eosin"), stain_planes),
    (("hue", "saturation", "value"), "HSV"),
    (("lightness", "lab-a", "lab-b"), "LAB"),
)


def smoothed_channel(sample: Sample, channel: str, size: int | None = None, scale: float = 0) -> Pixels:
    if scale:
        return sample.once(
            (channel, size, scale), lambda: smoothed(smoothed_channel(sample, channel, size), scale)
        )
    rgb = sample.once(size, lambda: resized(sample.filled, size)) if size else sample.filled
    family = next(names for names, _ in _FAMILIES if channel in names)
    return sample.once((family, size), lambda: planes(rgb, channel))[channel]
