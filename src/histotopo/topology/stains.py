"""Haematoxylin and eosin, by Ruifrok and Johnston's colour deconvolution."""

import numpy as np
from numba import int32, njit, uint64
from numpy.typing import NDArray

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


@njit(cache=True, nogil=True)
def _unmix(flat: Pixels, tables: NDArray[np.int32], planes: Pixels) -> None:
    for stain in range(2):
        red, green, blue, out = tables[stain, 0], tables[stain, 1], tables[stain, 2], planes[stain]
        for i in range(uint64(len(out))):
            at = i * uint64(3)
            level = int32(red[flat[at]] + green[flat[at + uint64(1)]] + blue[flat[at + uint64(2)]]) >> _BITS
            out[i] = min(max(level, 0), 255)
