"""Measures: the arrays that are computed from an image and cached, and the vectors that follow from them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from histotopo import apart
from histotopo.features.methods import Backbone, Block, Control, Method, blocks_of
from histotopo.features.overview import COLOUR, STAINS, Overview, overview
from histotopo.topology.diagrams import Diagram, summarise
from histotopo.topology.recipe import Filtration, Recipe
from histotopo.topology.vectors import area_scale, vectorize
from histotopo.topology.windows import Windows, corners

Measure = Filtration | Diagram | Overview | Backbone | Windows
INPUT_SIDE = 224  # of every backbone


def measures_of(*methods: Method) -> list[Measure]:
    return list(
        dict.fromkeys(each for method in methods for block in blocks_of(method) for each in _needs(block))
    )


def _needs(block: Block) -> Sequence[Measure]:
    if isinstance(block, Control):
        return [Overview()]
    if isinstance(block, Backbone):
        return [Backbone(block.name, block.weights, block.pooled)]
    if block.summary == "betti":
        return block.filtrations
    return [
        Diagram(
            replace(curve.filtration, dimension=curve.dimension),
            block.summary,
            block.points,
            block.threshold_range,
        )
        for curve in block.curves
    ]


def measure(rgb: np.ndarray, measures: Iterable[Measure]) -> dict[Measure, np.ndarray]:
    """Of a backbone, only its input: `stacked` runs it on many at once."""
    from histotopo.topology.channels import filtered_channels, resized
    from histotopo.topology.counts import image_counts

    found: dict[Measure, np.ndarray] = {}
    filtrations = []
    for each in measures:
        if isinstance(each, Filtration):
            filtrations.append(each)
        elif isinstance(each, Windows):
            found[each] = window_vectors(
                rgb, corners(rgb.shape[1], rgb.shape[0], each.side), each.side
            ).astype(np.int32)
        elif isinstance(each, Diagram):
            found[each] = summarise(next(filtered_channels(rgb, [each.filtration])), each)
        else:
            found[each] = resized(rgb, INPUT_SIDE) if isinstance(each, Backbone) else overview(rgb)
    found.update(zip(filtrations, image_counts(rgb, filtrations), strict=True))
    return found


def window_vectors(rgb: np.ndarray, places: np.ndarray, side: int) -> np.ndarray:
    if not len(places):
        return np.empty(0)
    return image_blocks((rgb[y : y + side, x : x + side] for x, y in places), Recipe())[0]


def stacked(measured: Sequence[dict[Measure, np.ndarray]]) -> dict[Measure, np.ndarray]:
    """Several images' measures, as one (images, values) array each."""
    arrays = {each: np.array([image[each] for image in measured]) for each in measured[0]}
    for each in arrays:
        if isinstance(each, Backbone):
            arrays[each] = apart.call("histotopo.features.backbones:outputs", each, arrays[each])
    return {each: array.reshape(len(measured), -1) for each, array in arrays.items()}


def block_vectors(
    block: Block, array_of: Callable[[Measure], np.ndarray], sizes: np.ndarray, median_area: float | None
) -> np.ndarray:
    """(images, features). `sizes` holds widths and heights. Without a median, plain counts are not
    rescaled."""
    if isinstance(block, Control):
        parts = {"colour": COLOUR, "stains": STAINS}
        return (sizes if block.of == "size" else array_of(Overview())[:, parts[block.of]]).astype(np.float32)
    if not isinstance(block, Recipe):
        return array_of(_needs(block)[0]).astype(np.float32)
    scale = area_scale(sizes.prod(axis=1), median_area, block)
    if block.summary == "betti":
        vectors = vectorize(
            {each: array_of(each).reshape(-1, 3, 256) for each in block.filtrations}, block, scale
        )
    else:
        vectors = np.hstack([array_of(each) for each in _needs(block)])
        if block.summary != "landscape":  # a landscape is the longest bars, and does not grow with area
            vectors *= scale[:, None]
    return np.sqrt(vectors, out=vectors) if block.scaling == "sqrt" else vectors


def image_blocks(
    images: Iterable[np.ndarray], method: Method, median_area: float | None = None
) -> list[np.ndarray]:
    """The vectors of a few images, block by block, without the cache."""
    measures = measures_of(method)
    sizes, measured = zip(*((rgb.shape[1::-1], measure(rgb, measures)) for rgb in images), strict=True)
    arrays = stacked(measured)
    return [
        block_vectors(block, arrays.__getitem__, np.array(sizes), median_area) for block in blocks_of(method)
    ]


def feature_names(method: Method, widths: Sequence[int]) -> list[str]:
    names = getattr(method, "names", [""])
    return [
        f"{name}_{feature}".lstrip("_")
        for name, block, width in zip(names, blocks_of(method), widths, strict=True)
        for feature in (
            block.feature_names if isinstance(block, Recipe) else (f"f{i:04d}" for i in range(width))
        )
    ]
