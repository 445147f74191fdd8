"""The vectors of images that are at hand, without the cache."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from histotopo.topology.blocks import Block, Measure, Measured, Method
from histotopo.topology.recipe import Curve, Recipe
from histotopo.topology.sample import Sample


def measures_of(*methods: Method) -> list[Measure]:
    return list(dict.fromkeys(each for method in methods for each in method.measures))


def measured(samples: Iterable[Sample], measures: Sequence[Measure], median_area: float | None) -> Measured:
    sizes, areas, found = zip(
        *(
            (sample.rgb.shape[1::-1], sample.area, [each.compute(sample) for each in measures])
            for sample in samples
        ),
        strict=True,
    )
    arrays = {
        each: each.finish(np.array(values)).reshape(len(sizes), -1)
        for each, values in zip(measures, zip(*found, strict=True), strict=True)
    }
    return Measured(arrays.__getitem__, np.array(sizes), np.array(areas), median_area)


def block_vectors(method: Method, images: Measured) -> list[np.ndarray]:
    return [part.block.vectors(images) for part in method.parts]


def image_vectors(samples: Iterable[Sample], method: Method, median_area: float | None = None) -> np.ndarray:
    return np.hstack(block_vectors(method, measured(samples, method.measures, median_area)))


def feature_names(method: Method, widths: Sequence[int]) -> list[str]:
    return [
        feature if _names_its_kind(block) and feature.startswith(name) else f"{name}_{feature}".lstrip("_")
        for (name, block, _), width in zip(method.parts, widths, strict=True)
        for feature in block.names(width)
    ]


def _names_its_kind(block: Block) -> bool:
    return isinstance(block, Recipe) and block.filtration != "intensity"


def features_in_words(method: Method, widths: Sequence[int], in_microns: bool) -> pd.Series:
    return pd.Series(
        words if words.startswith(name) else f"{name}: {words}"
        for (name, block, _), width in zip(method.parts, widths, strict=True)
        for words in block.in_words(width, in_microns)
    )


def place_of(method: Method, widths: Sequence[int], feature: int) -> tuple[Recipe, Curve, int] | None:
    """The curve that a feature lies on, with its recipe and its step; None if it is no Betti number."""
    index = int(np.searchsorted(np.cumsum(widths), feature, "right"))
    recipe = method.parts[index].block
    if not (isinstance(recipe, Recipe) and recipe.summary == "betti"):
        return None
    curve, step = divmod(feature - sum(widths[:index]), recipe.resolution)
    return recipe, recipe.curves[curve], step
