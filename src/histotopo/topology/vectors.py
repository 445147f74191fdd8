"""Level counts to vectors, at any resolution and range, without the images."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numba import njit, uint64
from numpy.typing import NDArray

from histotopo.progress import cores, threaded
from histotopo.topology.recipe import Recipe

Vectors = NDArray[np.float32]
Counts = NDArray[np.integer]

_AREA_TOLERANCE = 0.02
_ROWS_PER_THREAD = 2000


def vectorize(counts: Sequence[Counts], recipe: Recipe, scale: NDArray[np.float64] | None = None) -> Vectors:
    """Sample the curves of n images: one (n, rows, 256) array per filtration in, (n, features) out.

    `scale` multiplies each image's counts; see `area_scale`.
    """
    images = len(counts[0])
    factors = np.ones(images, np.float32) if scale is None else scale.astype(np.float32)
    out = np.empty((images, len(recipe.curves), recipe.resolution), np.float32)
    steps, whole = _grids(recipe.resolution)
    per_image, closed = recipe.grid != "fixed", recipe.grid == "image-closed"
    sources = [(levels, dimension) for levels in counts for dimension in recipe.dimensions]

    def fill(rows: slice) -> None:
        for curve, (levels, dimension) in enumerate(sources):
            rule = (dimension, *map(int, recipe.threshold_range), per_image, closed)
            _sample(levels[rows], rule, steps, whole, factors[rows], out[rows], curve)

    if images < 2 * _ROWS_PER_THREAD:
        fill(slice(None))
    else:
        size = max(_ROWS_PER_THREAD, -(-images // cores()))
        list(threaded(fill, (slice(start, start + size) for start in range(0, images, size))))
    return out.reshape(images, out.shape[1] * out.shape[2])


def thresholds(recipe: Recipe) -> NDArray[np.float64]:
    """The points of a fixed grid."""
    return np.linspace(*recipe.threshold_range, recipe.resolution)


def area_scale(areas: NDArray[np.integer], median_area: float, recipe: Recipe) -> NDArray[np.float64]:
    """The factor that makes counts of images of different areas comparable: 1 if the recipe resizes."""
    factors = median_area / areas
    return np.where((recipe.size is None) & (np.abs(factors - 1) > _AREA_TOLERANCE), factors, 1.0)


@lru_cache(maxsize=8)
def _grids(resolution: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """For each span of levels, every grid point's level, and whether it falls exactly on that level.

    Integer arithmetic, so that no rounding moves a point across a level.
    """
    steps, rest = np.divmod(np.outer(np.arange(256), np.arange(resolution)), resolution - 1)
    return steps.astype(np.uint8), (rest == 0).astype(np.uint8)


@njit(cache=True, nogil=True)
def _sample(
    counts: Counts,
    rule: tuple[int, int, int, bool, bool],
    steps: NDArray[np.uint8],
    whole: NDArray[np.uint8],
    factors: NDArray[np.float32],
    out: Vectors,
    curve: int,
) -> None:
    dimension, low, high, per_image, closed = rule
    immortal = 1 if per_image and dimension == 0 else 0
    for image in range(len(counts)):
        alive, row, factor = counts[image, dimension], out[image, curve], factors[image]
        start, end = low, high
        if per_image:
            first, last = 0, 254
            while first < 255 and alive[uint64(first)] <= immortal:
                first += 1
            while last >= first and alive[uint64(last)] <= immortal:
                last -= 1
            start, end = max(low, first), min(high, last + 1)
            if first == 255 or start > end:
                row[:] = 0
                continue
        alive, step = alive[start:], steps[end - start]
        if closed:
            deaths, on_level = counts[image, 3 - dimension, start:], whole[end - start]
            for i in range(uint64(len(row))):
                row[i] = (
                    np.float32(np.int32(alive[step[i]]) + on_level[i] * np.int32(deaths[step[i]]) - immortal)
                    * factor
                )
        else:
            for i in range(uint64(len(row))):
                row[i] = np.float32(np.int32(alive[step[i]]) - immortal) * factor
