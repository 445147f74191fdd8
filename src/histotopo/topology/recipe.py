"""Recipes: which Betti curves make up a vector, and where they are sampled."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal, get_args

from histotopo.errors import InputError, require_choice

Channel = Literal["red", "green", "blue", "gray", "luma"]
Grid = Literal["fixed", "image", "image-closed"]
CHANNELS: tuple[Channel, ...] = get_args(Channel)
GRIDS: tuple[Grid, ...] = get_args(Grid)
MAX_RESOLUTION = 1024
MAX_SIZE = 4096


@dataclass(frozen=True)
class Filtration:
    """One sweep of thresholds over one channel: the unit that is computed and cached."""

    channel: Channel
    size: int | None = None
    superlevel: bool = False
    b0_deaths: bool = False  # they take a second pass, and only a closed grid needs them

    @property
    def key(self) -> str:
        return f"{self.channel}.{self.size or 0}.{self.superlevel:d}{self.b0_deaths:d}"


@dataclass(frozen=True)
class Recipe:
    """How an image becomes a vector: for each channel, then each dimension, `resolution` counts.

    channels: `gray` is the rounded mean of red, green and blue; `luma` is Pillow's `L`.
    dimensions: 0 for components (b0), 1 for holes (b1).
    superlevel: filter 255 - channel, so that bright pixels enter first.
    size: resize to this many pixels a side first; None takes the image as stored.
    threshold_range: the grid's ends, or on a per-image grid the limits of its ends.
    grid: `fixed` is the same for every image. `image` runs from each curve's least birth to its
        greatest death, without the bar that never dies. `image-closed` also counts a bar at its death.

    >>> len(Recipe(channels=("green",), resolution=20).feature_names)
    40
    """

    channels: tuple[Channel, ...] = ("red", "green", "blue", "gray")
    dimensions: tuple[int, ...] = (0, 1)
    superlevel: bool = False
    size: int | None = None
    resolution: int = 50
    threshold_range: tuple[int, int] = (0, 255)
    grid: Grid = "fixed"

    def __post_init__(self) -> None:
        for name in ("channels", "dimensions", "threshold_range"):
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str | int) else tuple(value))
        for what, chosen, choices in (
            ("channel", self.channels, CHANNELS),
            ("dimension", self.dimensions, (0, 1)),
        ):
            if not chosen or len(set(chosen)) < len(chosen):
                raise InputError(f"A recipe needs at least one {what}, and none twice; got {chosen}.")
            for value in chosen:
                require_choice(what, value, choices)
        require_choice("grid", self.grid, GRIDS)
        _require_whole("resolution", self.resolution, 2, MAX_RESOLUTION)
        if self.size is not None:
            _require_whole("size", self.size, 2, MAX_SIZE)
        for end in self.threshold_range:
            _require_whole("threshold", end, 0, 255)
        if len(self.threshold_range) != 2 or self.threshold_range[0] >= self.threshold_range[1]:
            raise InputError(
                f"The threshold range needs a low end below its high end; got {self.threshold_range}."
            )

    @property
    def filtrations(self) -> tuple[Filtration, ...]:
        b0_deaths = self.grid == "image-closed" and 0 in self.dimensions
        return tuple(Filtration(channel, self.size, self.superlevel, b0_deaths) for channel in self.channels)

    def untuned(self) -> "Recipe":
        """The same filtrations, at the default resolution and range."""
        return replace(self, resolution=Recipe.resolution, threshold_range=Recipe.threshold_range)

    @property
    def curves(self) -> list[tuple[Channel, int]]:
        """The channel and dimension of each run of `resolution` features, in the vector's order."""
        return [(channel, dimension) for channel in self.channels for dimension in self.dimensions]

    @property
    def feature_names(self) -> list[str]:
        return [
            f"{channel}_b{dim}_{step:03d}" for channel, dim in self.curves for step in range(self.resolution)
        ]


def _require_whole(what: str, value: Any, least: int, most: int) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"The {what} must be a whole number from {least} to {most}; got {value!r}.")
