"""Telling tissue from glass, ink and black padding."""

from functools import reduce

import numpy as np

from histotopo.images.decode import Pixels

LEAST_TISSUE = 0.25  # of a tile
CELL = 28  # pixels a side, at which a tile is looked at
_BLACK = 10
_DETAIL = 12  # in the green channel's second differences
_PURPLE = 12  # by which red and blue exceed green
_PALE = 170


def tissue_shares(cells: Pixels, reduction: float) -> np.ndarray:
    """Of (tiles, side, side, 3), each pixel of which stands for `reduction` a side of the tile's own.

    Tissue has detail, whatever its stain and even in fat; or it is pink or purple. Glass of any age and ink
    have neither, but for the ink's edge.
    """
    from scipy.ndimage import maximum_filter

    red, green, blue = np.moveaxis(cells, 3, 0).astype(np.int16)
    around = np.pad(green, ((0, 0), (1, 1), (1, 1)), "edge")
    detail = np.abs(2 * green - around[:, :-2, 1:-1] - around[:, 2:, 1:-1])
    detail += np.abs(2 * green - around[:, 1:-1, :-2] - around[:, 1:-1, 2:])
    # Where few pixels have been averaged, a camera's noise is still there.
    detailed = maximum_filter(detail > _DETAIL * max(1, 2 / reduction**0.5), (1, 3, 3))
    stained = np.minimum(red, blue) - green >= _PURPLE
    ink = ~detailed & ~stained & (np.minimum(red, green) < _PALE)
    return (stained | (detailed & ~maximum_filter(ink, (1, 11, 11)))).mean(axis=(1, 2))


def without_padding(rgb: Pixels) -> Pixels:
    """Black areas turned white, like glass: black would enter a sublevel filtration before any nucleus."""
    if rgb[::3, ::3, 2].min() > _BLACK:  # even the darkest nuclei let blue through
        return rgb
    black = reduce(np.maximum, np.moveaxis(rgb, 2, 0)) <= _BLACK
    if black.sum() < 25:
        return rgb
    from scipy import ndimage

    areas = ndimage.minimum_filter(black, 5)  # a nucleus's few black pixels stay
    return np.where((ndimage.maximum_filter(areas, 7) & black)[..., None], np.uint8(255), rgb)
