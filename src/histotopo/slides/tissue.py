"""Telling tissue from white glass and from black padding."""

from functools import reduce

import numpy as np

from histotopo.images.decode import Pixels

LEAST_TISSUE = 0.25  # of a tile
_BLACK = 10
_GLASS = 230
_LEAST_CHROMA = 12


def is_tissue(rgb: Pixels) -> np.ndarray:
    """Tissue is stained, and glass is pale or gray."""
    darkest, brightest = (reduce(pick, np.moveaxis(rgb, 2, 0)) for pick in (np.minimum, np.maximum))
    return (
        (brightest > _BLACK)
        & (darkest < _GLASS)
        & ((brightest - darkest >= _LEAST_CHROMA) | (brightest < 170))
    )


def tissue_share(rgb: Pixels) -> float:
    step = max(1, len(rgb) // 56)
    return float(is_tissue(rgb[::step, ::step]).mean())


def without_padding(rgb: Pixels) -> Pixels:
    """Black areas turned white, like glass: black would enter a sublevel filtration before any nucleus."""
    black = reduce(np.maximum, np.moveaxis(rgb, 2, 0)) <= _BLACK
    if black.sum() < 25:
        return rgb
    from scipy import ndimage

    areas = ndimage.minimum_filter(black, 5)  # a nucleus's few black pixels stay
    return np.where((ndimage.maximum_filter(areas, 7) & black)[..., None], np.uint8(255), rgb)
