"""Recipes: which Betti curves make up a vector, and where they are sampled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from numbers import Integral
from typing import Any, Literal, get_args

import numpy as np

from histotopo.errors import InputError, require_choice
from histotopo.topology.blocks import Block, Distance, Measure, Measured
from histotopo.topology.sample import CELLS, MASK, Area, Sample

Channel = Literal[
    "red", "green", "blue", "gray", "luma",
    "haematoxylin", "eosin",
    "hue", "saturation", "value",
    "lightness", "lab-a", "lab-b",
]  # fmt: skip
Grid = Literal["fixed", "image", "image-closed", "quantile"]
Scaling = Literal["counts", "area", "sqrt"]
Kind = Literal["intensity", "contrast", "edges", "shape", "cells"]
Summary = Literal["betti", "persistence-image", "landscape"]

CHANNELS: tuple[Channel, ...] = get_args(Channel)
GRIDS: tuple[Grid, ...] = get_args(Grid)
DISTANCES: tuple[Distance, ...] = get_args(Distance)
ALL_CELLS = "all"
# For each kind of filtration, what it can be of, the usual first. Cells can also be of the user's own types.
SOURCES: dict[str, tuple[str, ...]] = {
    "intensity": CHANNELS,
    "contrast": CHANNELS,
    "edges": CHANNELS,
    "shape": ("nuclei", "lumens", "mask"),
    "cells": (ALL_CELLS,),
}
MIDDLE = 128  # the level of no contrast, and of a shape's outline
LEVELS_PER_PIXEL = {"shape": 2, "cells": 4}  # of the filtrations whose threshold is a radius
MAX_RESOLUTION = 1024
MAX_SIZE = 4096
MAX_SCALE = 16
LANDSCAPES = 3
_VERSIONS = {
    "intensity": "counts3",
    "contrast": "contrast1",
    "edges": "edges1",
    "shape": "shape1",
    "cells": "cells2",
}


@dataclass(frozen=True)
class Filtration(Measure):
    """One sweep of thresholds over one channel: the unit that is computed and cached."""

    channel: str
    size: int | None = None
    superlevel: bool = False
    scale: int = 0
    lifespan: int = 1
    dimension: int | None = None  # None: both, from one pass, which serves the papers' recipes
    trim: bool = False
    kind: Kind = "intensity"

    @property
    def key(self) -> str:
        *values, kind = vars(self).values()
        return f"{_VERSIONS[kind]}:" + ".".join(map(str, values))

    @property
    def is_masked(self) -> bool:
        """Whether a mask restricts it."""
        return (self.kind, self.channel) != ("shape", "mask")

    @property
    def side_inputs(self) -> tuple[str, ...]:
        return {"intensity": (MASK,), "cells": (MASK, "microns", CELLS)}.get(self.kind, (MASK, "microns"))

    def compute(self, sample: Sample) -> np.ndarray:
        from histotopo.topology.counts import filtration_counts

        return filtration_counts(sample, self)


@dataclass(frozen=True)
class Curve:
    """A run of features in a vector."""

    filtration: Filtration
    dimension: int
    name: str


@dataclass(frozen=True)
class Recipe(Block):
    """How an image becomes a vector: a curve for each channel, scale, direction and dimension.

    Parameters
    ----------
    channels : tuple of str
        `gray` is the rounded mean of red, green and blue; `luma` is Pillow's `L`. For the filtration `shape`
        they are "nuclei", "lumens" or the user's "mask"; and for `cells`, "all" or the user's types, such
        as "lymphocyte+tumour".
    dimensions : tuple of int
        0 for patches (b0), 1 for holes (b1).
    superlevel : bool or "both"
        Sweep 255 minus the channel, so that bright pixels enter first.
    size : int, optional
        Resize to this many pixels a side first.
    resolution : int
        Thresholds per curve.
    threshold_range : (int, int)
        The grid's ends; or on a grid that follows the image, the limits of its ends.
    grid : {"fixed", "image", "image-closed", "quantile"}
        `fixed` is the same for every image. `image` runs from each curve's least birth to its greatest
        death, without the patch that never dies. `image-closed` also counts a bar at its death. `quantile`
        fills equal shares of each image.
    scales : tuple of int
        Sigmas of Gaussian smoothing, in pixels; 0 is none.
    lifespan : int
        Shorter bars are left out.
    scaling : {"counts", "area", "sqrt"}
        `area` is counts per 10,000 pixels, and `sqrt` the square root of that.
    summary : {"betti", "persistence-image", "landscape"}
        Betti curves, or gudhi's summaries of the same bars.
    standardise, distance
        How search and the map compare the vectors.
    trim : bool
        Leave out padding: the rows and columns of one exact colour at the image's edges.
    filtration : {"intensity", "contrast", "edges", "shape", "cells"}
        What is swept: the channel itself; the channel less its surroundings at each scale; its steepness;
        the signed distance to a shape; or the radius of discs about the cells' centres.

    Examples
    --------
    >>> len(Recipe(channels=("green",), resolution=20).feature_names)
    40
    """

    channels: tuple[str, ...] = ("red", "green", "blue", "gray")
    dimensions: tuple[int, ...] = (0, 1)
    superlevel: bool | Literal["both"] = False
    size: int | None = None
    resolution: int = 50
    threshold_range: tuple[int, int] = (0, 255)
    grid: Grid = "fixed"
    scales: tuple[int, ...] = (0,)
    lifespan: int = 1
    scaling: Scaling = "counts"
    summary: Summary = "betti"
    standardise: bool = False
    distance: Distance = "euclidean"
    trim: bool = False
    filtration: Kind = "intensity"

    topological = True

    def __post_init__(self) -> None:
        for name in ("channels", "dimensions", "threshold_range", "scales"):
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str | int) else tuple(value))
        require_choice("filtration", self.filtration, SOURCES)
        if self.filtration in LEVELS_PER_PIXEL and self.channels == Recipe.channels:
            object.__setattr__(self, "channels", SOURCES[self.filtration][:1])
        if self.filtration in ("contrast", "edges") and 0 in self.scales:
            object.__setattr__(self, "scales", tuple(each for each in self.scales if each) or (2,))
        if self.filtration != "intensity" and self.size:
            raise InputError(
                f"The filtration {self.filtration} has lengths in it, so its images cannot be resized."
            )
        if self.filtration == "cells" and (
            self.superlevel,
            self.scales,
            self.summary,
            self.grid == "quantile",
        ) != (False, (0,), "betti", False):
            raise InputError(
                "Cells have Betti curves of growing discs only: no superlevel, smoothing or quantiles."
            )
        for what, chosen, choices in (
            (
                "channel",
                self.channels,
                self.channels if self.filtration == "cells" else SOURCES[self.filtration],
            ),
            ("dimension", self.dimensions, (0, 1)),
            ("scale", self.scales, range(MAX_SCALE + 1)),
            ("grid", [self.grid], GRIDS),
            ("superlevel", [self.superlevel], (False, True, "both")),
            ("scaling", [self.scaling], get_args(Scaling)),
            ("summary", [self.summary], get_args(Summary)),
            ("distance", [self.distance], DISTANCES),
        ):
            if not chosen or len(set(chosen)) < len(chosen):
                raise InputError(f"A recipe needs at least one {what}, and none twice; got {chosen}.")
            for value in chosen:
                require_choice(what, value, choices)
        _require_whole("resolution", self.resolution, 2, MAX_RESOLUTION)
        _require_whole("lifespan", self.lifespan, 1, 255)
        if self.size is not None:
            _require_whole("size", self.size, 2, MAX_SIZE)
        for end in self.threshold_range:
            _require_whole("threshold", end, 0, 255)
        if len(self.threshold_range) != 2 or self.threshold_range[0] >= self.threshold_range[1]:
            raise InputError(
                f"The threshold range needs a low end below its high end; got {self.threshold_range}."
            )
        if self.summary != "betti" and self.grid != "fixed":
            raise InputError("Persistence images and landscapes need the fixed grid of thresholds.")

    @property
    def swept(self) -> str:
        """What it sweeps, for a reader."""
        kinds = {
            "contrast": "the local contrast of ",
            "edges": "the gradient of ",
            "shape": "the signed distance to ",
            "cells": "the alpha complex of cells: ",
        }
        return kinds.get(self.filtration, "") + ", ".join(self.channels)

    @property
    def curves(self) -> list[Curve]:
        """In the vector's order."""
        both = self.superlevel == "both"
        directions = (False, True) if both else (bool(self.superlevel),)
        curves = []
        for channel, scale, up, dimension in product(self.channels, self.scales, directions, self.dimensions):
            # The one pass for both dimensions knows no quantiles, and none of b0's deaths.
            alone = (
                self.lifespan > 1 or self.grid == "quantile" or (self.grid, dimension) == ("image-closed", 0)
            )
            filtration = Filtration(
                channel,
                self.size,
                up,
                scale,
                self.lifespan,
                dimension if alone else None,
                self.trim,
                self.filtration,
            )
            name = channel if self.scales == (0,) else f"{channel}_s{scale}"
            name = name if self.filtration == "intensity" else f"{self.filtration}_{name}"
            if both and up:
                name += "_super"
            curves.append(Curve(filtration, dimension, f"{name}_b{dimension}"))
        return curves

    @property
    def filtrations(self) -> tuple[Filtration, ...]:
        return tuple(dict.fromkeys(curve.filtration for curve in self.curves))

    @property
    def points(self) -> int:
        """Features per curve. A persistence image is the square with about `resolution` cells."""
        side = max(2, round(self.resolution**0.5))
        return {"betti": self.resolution, "landscape": LANDSCAPES * self.resolution}.get(
            self.summary, side**2
        )

    @property
    def feature_names(self) -> list[str]:
        return [f"{curve.name}_{step:03d}" for curve in self.curves for step in range(self.points)]

    def names(self, width: int) -> list[str]:
        return self.feature_names

    def in_words(self, width: int, in_microns: bool = False) -> list[str]:
        """Such as "gray b0 at threshold 104"."""
        from histotopo.topology.vectors import grid_words

        places = (
            grid_words(self, in_microns)
            if self.summary == "betti"
            else [f"cell {i + 1}" for i in range(self.points)]
        )
        return [f"{curve.name.replace('_', ' ')} at {place}" for curve in self.curves for place in places]

    @property
    def measures(self) -> Sequence[Measure]:
        from histotopo.topology.diagrams import diagrams_of

        counted = self.filtrations if self.summary == "betti" else diagrams_of(self)
        return [*counted, self._area] if self._area else counted

    @property
    def _area(self) -> Area | None:
        """Unless it is the image's own, or its mask's."""
        scaled, masked = self.filtration != "intensity", all(each.is_masked for each in self.filtrations)
        return Area(self.trim, scaled, masked) if self.trim or scaled else None

    def vectors(self, images: Measured) -> np.ndarray:
        from histotopo.topology.diagrams import diagrams_of
        from histotopo.topology.vectors import area_scale, vectorize

        areas = images.array(self._area)[:, 0] if self._area else images.areas
        scale = area_scale(areas, images.median_area, self)
        if self.summary == "betti":
            counts = {each: images.array(each).reshape(-1, 3, 256) for each in self.filtrations}
            vectors = vectorize(counts, self, scale)
        else:
            vectors = np.hstack([images.array(each) for each in diagrams_of(self)])
            if self.summary != "landscape":  # a landscape is the longest bars, and does not grow with area
                vectors *= scale[:, None]
        return np.sqrt(vectors, out=vectors) if self.scaling == "sqrt" else vectors

    def only(self, curve: Curve) -> "Recipe":
        sweep = curve.filtration
        return replace(
            self,
            channels=(sweep.channel,),
            dimensions=(curve.dimension,),
            superlevel=sweep.superlevel,
            scales=(sweep.scale,),
        )

    def untuned(self) -> "Recipe":
        """The same recipe, with defaults for all that can change without reading an image."""
        live = ["scaling", "standardise", "distance"]
        if self.summary == "betti":
            live += ["resolution", "threshold_range"]
        return replace(self, **{name: getattr(Recipe, name) for name in live})


def usual_channel(kind: str) -> str:
    require_choice("filtration", kind, SOURCES)
    return SOURCES[kind][0] if kind in LEVELS_PER_PIXEL else "gray"


def _require_whole(what: str, value: Any, least: int, most: int) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"The {what} must be a whole number from {least} to {most}; got {value!r}.")
