"""What every kind of feature provides. A new kind is one file with a `Block` and its `Measure`.

A measure is an array that is computed from one image, and cached. A block makes vectors of its measures.
A method is a block, or several side by side; users know it as a recipe.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

if TYPE_CHECKING:
    from histotopo.topology.sample import Sample

Distance = Literal["euclidean", "l1", "cosine"]
KINDS: dict[str, type["Method"]] = {}  # by the name that each is stored under


class Measure:
    """Subclasses are frozen dataclasses."""

    batched: ClassVar[bool] = False  # whether `compute` gives only the input of `finish`

    @property
    def key(self) -> str:
        """Names it in the cache. It starts with a version, to be raised when the computation changes."""
        raise NotImplementedError

    @property
    def side_inputs(self) -> tuple[str, ...]:
        """What it uses of an image besides the pixels, where the image has it. Each enters the cache's
        key."""
        return ("mask",)

    def compute(self, sample: "Sample") -> np.ndarray:
        raise NotImplementedError

    def finish(self, batch: np.ndarray) -> np.ndarray:
        """The step that takes many images at once, given what `compute` gave for each."""
        return batch

    def pinned(self) -> Self:
        """With nothing left to depend on the computer, such as a network's precision."""
        return self


class Measured(NamedTuple):
    """Some images, as a block sees them."""

    array: Callable[[Measure], np.ndarray]  # (images, values)
    sizes: np.ndarray  # (images, 2): widths and heights
    areas: np.ndarray  # inside their masks
    median_area: float | None = None  # that plain counts are scaled to; None leaves them as they are


class Part(NamedTuple):
    name: str
    block: "Block"
    weight: float


class Method:
    """Subclasses are frozen dataclasses."""

    standardise: bool
    distance: Distance
    learn: bool = False  # whether labels move the weights of its parts

    def __init_subclass__(cls) -> None:
        KINDS[cls.__name__.lower()] = cls

    @property
    def parts(self) -> tuple[Part, ...]:
        raise NotImplementedError

    def with_blocks(self, change: "Callable[[Block], Block]") -> "Method":
        """The same method, with each of its blocks changed."""
        raise NotImplementedError

    @property
    def measures(self) -> Sequence[Measure]:
        return list(dict.fromkeys(each for part in self.parts for each in part.block.measures))

    @property
    def side_inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for each in self.measures for name in each.side_inputs))

    def to_json(self) -> dict[str, Any]:
        return {"kind": type(self).__name__.lower(), **asdict(self)}  # type: ignore[call-overload]


class Block(Method):
    topological: ClassVar[bool] = False

    @property
    def parts(self) -> tuple[Part, ...]:
        return (Part("", self, 1.0),)

    def with_blocks(self, change: "Callable[[Block], Block]") -> "Block":
        return change(self)

    @property
    def measures(self) -> Sequence[Measure]:
        raise NotImplementedError

    def vectors(self, images: Measured) -> np.ndarray:
        """(images, features), as float32."""
        return images.array(self.measures[0]).astype(np.float32)

    def names(self, width: int) -> list[str]:
        """Of its features, which are `width` many."""
        return [f"f{index:04d}" for index in range(width)]

    def in_words(self, width: int, in_microns: bool = False) -> list[str]:
        """Its features, for a reader."""
        return [f"feature {index + 1}" for index in range(width)]

    def pinned(self) -> Self:
        """With nothing left to depend on the computer, as a run has to keep it."""
        return self
