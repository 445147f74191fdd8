"""Recipes: which Betti curves make up a vector, and where they are sampled."""

from dataclasses import dataclass, replace
from itertools import product
from numbers import Integral
from typing import Any, Literal, get_args

from histotopo.errors import InputError, require_choice

Channel = Literal[
    "red", "green", "blue", "gray", "luma",
    "haematoxylin", "eosin",
    "hue", "saturation", "value",
    "lightness", "lab-a", "lab-b",
]  # fmt: skip
Grid = Literal["fixed", "image", "image-closed", "quantile"]
Scaling = Literal["counts", "area", "sqrt"]
Summary = Literal["betti", "persistence-image", "landscape"]
Distance = Literal["euclidean", "l1", "cosine"]

CHANNELS: tuple[Channel, ...] = get_args(Channel)
GRIDS: tuple[Grid, ...] = get_args(Grid)
DISTANCES: tuple[Distance, ...] = get_args(Distance)
MAX_RESOLUTION = 1024
MAX_SIZE = 4096
MAX_SCALE = 16
LANDSCAPES = 3


@dataclass(frozen=True)
class Filtration:
    """One sweep of thresholds over one channel: the unit that is computed and cached."""

    channel: Channel
    size: int | None = None
    superlevel: bool = False
    scale: int = 0
    lifespan: int = 1
    dimension: int | None = None  # None: both, from one pass, which serves the papers' recipes

    @property
    def key(self) -> str:
        return "counts2:" + ".".join(map(str, vars(self).values()))


@dataclass(frozen=True)
class Curve:
    """A run of features in a vector."""

    filtration: Filtration
    dimension: int
    name: str


@dataclass(frozen=True)
class Recipe:
    """How an image becomes a vector: a curve for each channel, scale, direction and dimension.

    channels: `gray` is the rounded mean of red, green and blue; `luma` is Pillow's `L`.
    dimensions: 0 for components (b0), 1 for holes (b1).
    superlevel: filter 255 - channel, so that bright pixels enter first; or "both".
    size: resize to this many pixels a side first; None takes the image as stored.
    threshold_range: the grid's ends, or on a per-image grid the limits of its ends.
    grid: `fixed` is the same for every image. `image` runs from each curve's least birth to its
        greatest death, without the bar that never dies. `image-closed` also counts a bar at its death.
        `quantile` fills equal shares of each image.
    scales: sigmas of Gaussian smoothing, in pixels; 0 is none.
    lifespan: shorter bars are left out.
    scaling: `area` is counts per 10,000 pixels, and `sqrt` the square root of that.
    summary: Betti curves, or gudhi's persistence images or landscapes of the same bars.
    standardise, distance: how search and the map compare the vectors.

    >>> len(Recipe(channels=("green",), resolution=20).feature_names)
    40
    """

    channels: tuple[Channel, ...] = ("red", "green", "blue", "gray")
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

    def __post_init__(self) -> None:
        for name in ("channels", "dimensions", "threshold_range", "scales"):
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str | int) else tuple(value))
        for what, chosen, choices in (
            ("channel", self.channels, CHANNELS),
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
                channel, self.size, up, scale, self.lifespan, dimension if alone else None
            )
            name = channel + f"_s{scale}" * (self.scales != (0,)) + "_super" * (both and up)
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
        live = ["scaling", "standardise", "distance"] + ["resolution", "threshold_range"] * (
            self.summary == "betti"
        )
        return replace(self, **{name: getattr(Recipe, name) for name in live})


def _require_whole(what: str, value: Any, least: int, most: int) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"The {what} must be a whole number from {least} to {most}; got {value!r}.")
