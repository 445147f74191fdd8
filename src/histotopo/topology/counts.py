"""Level counts: what is kept of an image, and all that any resolution or range needs."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from histotopo.errors import InputError
from histotopo.topology.cells import alpha_bars, centres
from histotopo.topology.channels import Pixels
from histotopo.topology.compiling import read_only
from histotopo.topology.diagrams import all_bars
from histotopo.topology.kernel import dimension_counts, level_counts
from histotopo.topology.recipe import Filtration
from histotopo.topology.sample import Sample, unmasked
from histotopo.topology.sweeps import mask_of, region_of, swept_image

MAX_PIXELS = 1_000_000_000  # the kernel's indices have 32 bits


def betti_curves(channel: ArrayLike) -> NDArray[np.int64]:
    """Count components (b0) and holes (b1) of {pixel <= t} at every threshold t from 0 to 255.

    Components are 8-connected, and holes are the 4-connected parts of the rest that do not reach the border.

    Parameters
    ----------
    channel : (H, W) array of uint8

    Returns
    -------
    (2, 256) array of int
        b0, then b1.

    Examples
    --------
    >>> ring = np.array([[1, 1, 1], [1, 3, 1], [1, 1, 1]], np.uint8)
    >>> betti_curves(ring)[:, :5]
    array([[0, 1, 1, 1, 1],
           [0, 1, 1, 0, 0]])
    """
    pixels = unmasked(channel)
    if pixels.ndim != 2 or pixels.size == 0:
        raise InputError(f"Expected one channel, of shape (height, width); got shape {pixels.shape}.")
    if pixels.dtype != np.uint8:
        raise InputError(f"Expected uint8 pixels; got {pixels.dtype}. Scale them to 0..255 and convert them.")
    return level_counts(_checked(pixels))[:2].astype(np.int64)


def filtration_counts(sample: Sample, filtration: Filtration) -> NDArray[np.int32]:
    """(3, 256), as the kernel gives them."""
    if filtration.kind == "cells":
        return _of_bars(filtration_bars(sample, filtration), filtration)
    image = _checked(swept_image(sample, filtration))
    dimension = filtration.dimension
    counts = (
        level_counts(image) if dimension is None else dimension_counts(image, dimension, filtration.lifespan)
    )
    if (mask := mask_of(sample, filtration, image.shape)) is not None:
        # To the kernel, what is outside comes at the last level. In truth it never does.
        whole = level_counts(_checked((~mask).view(np.uint8)))[:2, 0]
        if dimension is None:
            counts[:2, 255] = whole
        else:
            counts[0, 255] = whole[dimension]
            counts[2] = dimension_counts(_checked(image[mask][None]), 0, 1)[2]
    return counts


def filtration_bars(sample: Sample, filtration: Filtration) -> list[NDArray[np.int64]]:
    """Births and deaths for each dimension. What never dies has 256."""

    def found() -> list[NDArray[np.int64]]:
        if filtration.kind == "cells":
            return alpha_bars(centres(region_of(sample, filtration), filtration.channel))
        return all_bars(swept_image(sample, filtration))

    return sample.once(("bars", replace(filtration, dimension=None, lifespan=1)), found)


def _of_bars(bars: list[NDArray[np.int64]], filtration: Filtration) -> NDArray[np.int32]:
    kept = [ends[ends[:, 1] - ends[:, 0] >= filtration.lifespan] for ends in bars]
    born, dead = (
        np.array([np.bincount(ends[:, end], minlength=257)[:256] for ends in kept]) for end in (0, 1)
    )
    alive, dimension = (born - dead).cumsum(axis=1), filtration.dimension
    rows = [*alive, dead[1]] if dimension is None else [alive[dimension], dead[dimension], np.arange(256)]
    return np.array(rows, np.int32)


def _checked(channel: Pixels) -> Pixels:
    if (channel.shape[0] + 5) * (channel.shape[1] + 1) > MAX_PIXELS:
        raise InputError(f"An image of shape {channel.shape} is too large. Cut it into tiles first.")
    return read_only(channel)
