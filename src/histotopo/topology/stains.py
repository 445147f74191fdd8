"""Haematoxylin and eosin, by Ruifrok and Johnston's colour deconvolution."""

import numpy as np
from numba import int32, njit, uint64
from numpy.typing import NDArray

from histotopo.topology.compiling import read_only

Pixels = NDArray[np.uint8]

# Of haematoxylin, eosin and DAB, in red, green and blue. DAB takes up what is neither of the first two.
_ABSORBANCE = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
_BLANK = np.array([255, 200])  # the level without stain. Eosin's estimate can fall below zero.
_GAIN = np.array([100, 200])  # levels per unit of optical density
_BITS = 8


def _tables() -> NDArray[np.int32]:
    """For each stain, colour and value, its share of the level."""
    density = -np.log(np.maximum(np.arange(256), 1) / 255)
    unmix = np.linalg.inv(_ABSORBANCE).T[:2]
    shares = (_BLANK[:, None, None] + 0.5) / 3 - (_GAIN[:, None] * unmix)[..., None] * density
    return np.rint(shares * 2**_BITS).astype(np.int32)


_TABLES = _tables()


def stain_planes(flat: Pixels, planes: Pixels) -> None:
    """Fill (2, pixels) from interleaved RGB. As in the image itself, more stain is darker."""
    _unmix(flat, _TABLES, planes)


def colour_and_stain_counts(rgb: Pixels, step: int) -> NDArray[np.int32]:
    """(5, 256): the histograms of red, green, blue and the two stains, over every `step`th row and column."""
    return _count(read_only(rgb), _TABLES, step)


@njit(inline="always")
def _level(tables: NDArray[np.int32], stain: int, red: int, green: int, blue: int) -> int:
    return min(
        max(int32(tables[stain, 0, red] + tables[stain, 1, green] + tables[stain, 2, blue]) >> _BITS, 0), 255
    )


@njit(cache=True, nogil=True)
def _count(rgb: Pixels, tables: NDArray[np.int32], step: int) -> NDArray[np.int32]:
    counts = np.zeros((5, 256), np.int32)
    for y in range(0, rgb.shape[0], step):
        for x in range(0, rgb.shape[1], step):
            red, green, blue = rgb[y, x, 0], rgb[y, x, 1], rgb[y, x, 2]
            counts[0, red] += 1
            counts[1, green] += 1
            counts[2, blue] += 1
            for stain in range(2):
                counts[3 + stain, _level(tables, stain, red, green, blue)] += 1
    return counts


@njit(cache=True, nogil=True)
def _unmix(flat: Pixels, tables: NDArray[np.int32], planes: Pixels) -> None:
    for stain in range(2):
        out = planes[stain]
        for i in range(uint64(len(out))):
            at = i * uint64(3)
            out[i] = _level(tables, stain, flat[at], flat[at + uint64(1)], flat[at + uint64(2)])
