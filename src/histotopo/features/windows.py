"""Square windows over an image, for region search."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from histotopo.errors import require_choice
from histotopo.features.measures import image_vectors
from histotopo.topology.blocks import Measure
from histotopo.topology.recipe import Recipe
from histotopo.topology.sample import Sample

WINDOWS = (64, 128, 224)


@dataclass(frozen=True)
class Windows(Measure):
    """The `topoc` vector of each window of an image: the index of region search."""

    side: int = 128

    side_inputs = ()

    def __post_init__(self) -> None:
        require_choice("window", self.side, WINDOWS)

    @property
    def key(self) -> str:
        return f"windows1:{self.side}"

    def compute(self, sample: Sample) -> np.ndarray:
        places = corners(sample.rgb.shape[1], sample.rgb.shape[0], self.side)
        return self.vectors(sample.rgb, places).astype(np.int32) if len(places) else np.empty(0, np.int32)

    def vectors(self, rgb: np.ndarray, places: np.ndarray) -> np.ndarray:
        return image_vectors((Sample(rgb[y : y + self.side, x : x + self.side]) for x, y in places), Recipe())


def corners(width: int, height: int, side: int) -> NDArray[np.intp]:
    """(windows, 2): the left and top of each, at half stride, with the far edges included.

    >>> corners(110, 64, 64).tolist()
    [[0, 0], [32, 0], [46, 0]]
    """
    if min(width, height) < side:
        return np.empty((0, 2), np.intp)
    x, y = (np.unique([*range(0, length - side, side // 2), length - side]) for length in (width, height))
    return np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)


def snapped(x: float, y: float, width: int, height: int, side: int) -> tuple[int, int]:
    """The corner of the window around a centre, moved inside the image."""
    left, top = np.clip(np.rint([x - side / 2, y - side / 2]), 0, [width - side, height - side])
    return int(left), int(top)
