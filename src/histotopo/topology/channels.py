"""Colour pixels to the 8-bit channels that are filtered."""

from collections.abc import Iterable

import numpy as np
from numba import njit, uint32, uint64
from numpy.typing import NDArray

from histotopo.topology.recipe import CHANNELS, Filtration

Pixels = NDArray[np.uint8]


def resized(rgb: Pixels, size: int) -> Pixels:
    """Squeeze (H, W, 3) to (size, size, 3), uncropped, with Pillow's bicubic filter as THIR does."""
    from PIL import Image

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


def filtered_channels(rgb: Pixels, filtrations: Iterable[Filtration]) -> list[Pixels]:
    """For each filtration, the (H, W) channel whose sublevel sets it sweeps."""
    by_size: dict[int | None, Pixels] = {}
    channels = []
    for filtration in filtrations:
        if filtration.size not in by_size:
            pixels = resized(rgb, filtration.size) if filtration.size else rgb
            planes = by_size[filtration.size] = np.empty((len(CHANNELS), *pixels.shape[:2]), np.uint8)
            _split(read_only(pixels).reshape(-1), planes.reshape(len(CHANNELS), -1))
        channel = by_size[filtration.size][CHANNELS.index(filtration.channel)]
        channels.append(~channel if filtration.superlevel else channel)
    return channels


def read_only(pixels: np.ndarray) -> np.ndarray:
    """A C-contiguous read-only view. Numba compiles once for each layout and flag that it meets."""
    view = np.ascontiguousarray(pixels).view()
    view.flags.writeable = False
    return view
