"""Gaussian smoothing of an 8-bit channel, in whole numbers, so that every machine gets the same pixels."""

from functools import cache

import numpy as np
from numba import njit, uint32, uint64
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

_BITS = 11  # of a weight. Two passes and a pixel's 8 then fit in 32, and nothing is rounded in between.


def smoothed(channel: Pixels, sigma: float) -> Pixels:
    """`channel` is C-contiguous. Edge pixels are repeated outward."""
    return _smooth(channel, _weights(sigma))


@cache
def _weights(sigma: float) -> NDArray[np.uint32]:
    """From the centre out to three sigma."""
    bell = np.exp(-0.5 * (np.arange(int(3 * sigma + 0.5) + 1) / sigma) ** 2)
    weights = np.rint(bell / (2 * bell.sum() - 1) * 2**_BITS).astype(np.uint32)
    weights[0] = 2**_BITS - 2 * weights[1:].sum()
    return weights


@njit(cache=True, nogil=True)
def _smooth(channel: Pixels, weights: NDArray[np.uint32]) -> Pixels:
    height, width = channel.shape
    reach = len(weights) - 1
    out = np.empty((height, width), np.uint8)
    padded, total = np.empty(width + 2 * reach, np.uint32), np.empty(width, np.uint32)
    column = padded[reach:]
    for y in range(height):
        weight, centre = weights[0], channel[y]
        for x in range(uint64(width)):
            column[x] = weight * centre[x]
        for i in range(1, reach + 1):
            weight, above, below = weights[i], channel[max(y - i, 0)], channel[min(y + i, height - 1)]
            for x in range(uint64(width)):
                column[x] += weight * uint32(above[x] + below[x])
        padded[:reach], padded[reach + width :] = column[0], column[width - 1]
        weight = weights[0]
        for x in range(uint64(width)):
            total[x] = weight * column[x] + uint32(1 << (2 * _BITS - 1))
        for i in range(1, reach + 1):
            weight, left, right = weights[i], padded[reach - i :], padded[reach + i :]
            for x in range(uint64(width)):
                total[x] += weight * uint32(left[x] + right[x])
        row = out[y]
        for x in range(uint64(width)):
            row[x] = total[x] >> uint32(2 * _BITS)
    return out
