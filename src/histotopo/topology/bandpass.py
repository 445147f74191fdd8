"""A channel less its surroundings: a difference of Gaussians. Coarse ones are made at a lower resolution."""

from functools import cache

import numpy as np
from numba import float32, njit, uint64
from numpy.typing import NDArray

from histotopo.topology.channels import smoothed_channel
from histotopo.topology.sample import Sample

Image = NDArray[np.float32]


def reduction(sigma: float) -> int:
    """How many pixels a side go into one, at a scale: a power of two, that leaves a sigma under 2.5."""
    return 2 ** max(0, int(np.log2(max(sigma, 1) / 1.25)))


def reduced(sample: Sample, channel: str, factor: int) -> Image:
    if factor == 1:
        return sample.once(
            ("reduced", channel, 1), lambda: smoothed_channel(sample, channel).astype(np.float32)
        )
    return sample.once(("reduced", channel, factor), lambda: _halved(reduced(sample, channel, factor // 2)))


def blurred(sample: Sample, channel: str, sigma: float, factor: int) -> Image:
    """`sigma` is in the sample's own pixels."""
    return sample.once(
        ("blurred", channel, sigma, factor),
        lambda: _blur(reduced(sample, channel, factor), _weights(sigma / factor)),
    )


def band_pass(sample: Sample, channel: str, sigma: float) -> Image:
    """At `sigma` less at twice that, with `reduction(sigma)` pixels a side in each of its own."""
    factor = reduction(sigma)
    return blurred(sample, channel, sigma, factor) - blurred(sample, channel, 2 * sigma, factor)


def deviation(sample: Sample, channel: str) -> float:
    """Of the channel at half its size, which a slight blur hardly changes; and never 0."""
    return sample.once(("deviation", channel), lambda: float(reduced(sample, channel, 2).std()) + 1)


@cache
def _weights(sigma: float) -> Image:
    bell = np.exp(-0.5 * (np.arange(int(3 * sigma + 0.5) + 1) / sigma) ** 2)
    return (bell / (2 * bell.sum() - 1)).astype(np.float32)


@njit(cache=True, nogil=True)
def _halved(image: Image) -> Image:
    height, width = image.shape
    out = np.empty(((height + 1) // 2, (width + 1) // 2), np.float32)
    for y in range(len(out)):
        upper, lower = image[2 * y], image[min(2 * y + 1, height - 1)]
        for x in range(out.shape[1]):
            right = min(2 * x + 1, width - 1)
            out[y, x] = float32(0.25) * (upper[2 * x] + upper[right] + lower[2 * x] + lower[right])
    return out


@njit(cache=True, nogil=True)
def _blur(image: Image, weights: Image) -> Image:
    """Edge pixels are repeated outward."""
    height, width = image.shape
    reach = len(weights) - 1
    out, padded = np.empty((height, width), np.float32), np.empty(width + 2 * reach, np.float32)
    column = padded[reach:]
    for y in range(height):
        weight, centre, row = weights[0], image[y], out[y]
        for x in range(uint64(width)):
            column[x] = weight * centre[x]
        for i in range(1, reach + 1):
            weight, above, below = weights[i], image[max(y - i, 0)], image[min(y + i, height - 1)]
            for x in range(uint64(width)):
                column[x] += weight * (above[x] + below[x])
        padded[:reach], padded[reach + width :] = column[0], column[width - 1]
        weight = weights[0]
        for x in range(uint64(width)):
            row[x] = weight * column[x]
        for i in range(1, reach + 1):
            weight, left, right = weights[i], padded[reach - i :], padded[reach + i :]
            for x in range(uint64(width)):
                row[x] += weight * (left[x] + right[x])
    return out
