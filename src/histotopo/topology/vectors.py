"""Level counts to vectors, at any resolution and range, without the images."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from histotopo.progress import cores, slices, threaded
from histotopo.topology.compiling import compiled_when_called
from histotopo.topology.recipe import GRIDS, LEVELS_PER_PIXEL, MIDDLE, Curve, Filtration, Recipe
from histotopo.topology.sample import MICRONS

Vectors = NDArray[np.float32]
Counts = NDArray[np.integer]

_AREA_TOLERANCE = 0.02
UNIT_AREA = 10_000
_ROWS_PER_THREAD = 2000
_CLOSED, _QUANTILE = map(GRIDS.index, ("image-closed", "quantile"))


def vectorize(counts: Mapping[Filtration, Counts], recipe: Recipe, scale: NDArray[np.float64]) -> Vectors:
    """Sample the curves of n images: an (n, 3, 256) array per filtration in, (n, features) out.

    `scale` multiplies each image's counts; see `area_scale`.
    """
    images, curves, factors = len(scale), recipe.curves, scale.astype(np.float32)
    out = np.empty((images, len(curves), recipe.resolution), np.float32)
    steps, whole = _grids(recipe.resolution)
    low, high = map(int, recipe.threshold_range)

    def fill(rows: slice) -> None:
        for index, curve in enumerate(curves):
            alive, deaths = (curve.dimension, 2) if curve.filtration.dimension is None else (0, 1)
            own = counts[curve.filtration][rows]
            if recipe.grid == "fixed":
                places = steps[high - low].astype(np.intp) + low + 256 * alive
                out[rows, index] = own.reshape(len(own), 3 * 256).take(places, axis=1)
            else:
                rule = (curve.dimension, alive, deaths, low, high, GRIDS.index(recipe.grid))
                _sample_each(own, rule, steps, whole, out[rows], index)
        if (factors[rows] != 1).any():
            out[rows] *= factors[rows, None, None]

    if images < 2 * _ROWS_PER_THREAD:
        fill(slice(None))
    else:
        size = max(_ROWS_PER_THREAD, -(-images // cores()))
        list(threaded(fill, slices(images, size)))
    return out.reshape(images, out.shape[1] * out.shape[2])


def thresholds(recipe: Recipe) -> NDArray[np.float64]:
    """The points of a fixed grid."""
    return np.linspace(*recipe.threshold_range, recipe.resolution)


def grid_points(recipe: Recipe, in_microns: bool = False) -> NDArray[np.float64]:
    """A curve's axis: thresholds or radii; or where those differ from image to image, positions from 0 to 1.

    A radius is in pixels; or where the images' scale is known, `in_microns`.
    """
    if recipe.grid != "fixed":
        return np.linspace(0, 1, recipe.resolution)
    return on_axis(thresholds(recipe), recipe.filtration, in_microns)


def length_unit(in_microns: bool) -> str:
    return "µm" if in_microns else "pixels"


def on_axis(levels: Any, kind: str, in_microns: bool = False) -> Any:
    if kind not in LEVELS_PER_PIXEL:
        return levels
    return (
        (levels - (MIDDLE if kind == "shape" else 0))
        / LEVELS_PER_PIXEL[kind]
        * (MICRONS if in_microns else 1)
    )


def grid_words(recipe: Recipe, in_microns: bool = False) -> list[str]:
    """Each point of a curve, for a reader."""
    if recipe.grid == "fixed" and recipe.filtration in LEVELS_PER_PIXEL:
        return [
            f"a radius of {each:.3g} {length_unit(in_microns)}" for each in grid_points(recipe, in_microns)
        ]
    if recipe.grid == "fixed":
        return [f"threshold {int(each + 1e-9)}" for each in thresholds(recipe)]
    if recipe.grid == "quantile":
        return [f"{(step + 0.5) / recipe.resolution:.0%} filled in" for step in range(recipe.resolution)]
    return [f"{each:.0%} of the image's range" for each in grid_points(recipe)]


def grid_level(counts: Counts, recipe: Recipe, curve: Curve, step: int) -> int:
    """The threshold at which one image's curve is sampled at a step. `counts` is that image's (3, 256)."""
    low, high = recipe.threshold_range
    if recipe.grid == "quantile":
        return int(np.clip(counts[2, (2 * step + 1) * 128 // recipe.resolution], low, high))
    alive = counts[curve.dimension if curve.filtration.dimension is None else 0, :255]
    if recipe.grid != "fixed" and len(levels := np.flatnonzero(alive > (curve.dimension == 0))):
        low, high = max(low, int(levels[0])), min(high, int(levels[-1]) + 1)
    return low + step * max(0, high - low) // (recipe.resolution - 1)


def area_scale(areas: NDArray[np.integer], median_area: float | None, recipe: Recipe) -> NDArray[np.float64]:
    """What each image's counts are multiplied by. Without a median, plain counts stay as they are."""
    if recipe.scaling != "counts":
        return UNIT_AREA / (np.full(len(areas), recipe.size**2) if recipe.size else areas)
    if median_area is None or recipe.size:
        return np.ones(len(areas))
    factors = median_area / areas
    return np.where(np.abs(factors - 1) > _AREA_TOLERANCE, factors, 1.0)


@lru_cache(maxsize=8)
def _grids(resolution: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """For each span of levels, every grid point's level, and whether it falls exactly on that level.

    Integer arithmetic, so that no rounding moves a point across a level.
    """
    steps, rest = np.divmod(np.outer(np.arange(256), np.arange(resolution)), resolution - 1)
    return steps.astype(np.uint8), (rest == 0).astype(np.uint8)


@compiled_when_called()
def _sample_each(
    counts: Counts,
    rule: tuple[int, int, int, int, int, int],
    steps: NDArray[np.uint8],
    whole: NDArray[np.uint8],
    out: Vectors,
    curve: int,
) -> None:
    """On the grids that differ from image to image."""
    dimension, alive_row, deaths_row, low, high, grid = rule
    immortal = 1 if dimension == 0 else 0
    for image in range(len(counts)):
        alive, row = counts[image, alive_row], out[image, curve]
        if grid == _QUANTILE:
            for i in range(len(row)):
                level = counts[image, 2, (2 * i + 1) * 128 // len(row)]
                row[i] = alive[min(max(level, low), high)]
            continue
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
        if grid == _CLOSED:
            deaths, on_level = counts[image, deaths_row, start:], whole[end - start]
            for i in range(uint64(len(row))):
                row[i] = np.int32(alive[step[i]]) + on_level[i] * np.int32(deaths[step[i]]) - immortal
        else:
            for i in range(uint64(len(row))):
                row[i] = np.int32(alive[step[i]]) - immortal
