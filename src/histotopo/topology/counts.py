"""Level counts: what is kept of an image, and all that any resolution or range needs."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from histotopo.errors import InputError
from histotopo.topology.channels import Pixels, swept_image
from histotopo.topology.compiling import read_only
from histotopo.topology.kernel import dimension_counts, level_counts
from histotopo.topology.recipe import Filtration
from histotopo.topology.sample import Sample, unmasked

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
    image = _checked(swept_image(sample, filtration))
    if filtration.dimension is None:
        return level_counts(image)
    return dimension_counts(image, filtration.dimension, filtration.lifespan)


def _checked(channel: Pixels) -> Pixels:
    if (channel.shape[0] + 5) * (channel.shape[1] + 1) > MAX_PIXELS:
        raise InputError(f"An image of shape {channel.shape} is too large. Cut it into tiles first.")
    return read_only(channel)
