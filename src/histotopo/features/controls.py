"""What can be had without topology. A recipe is worth what it adds to these."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from histotopo.features.overview import COLOUR, STAINS, Overview
from histotopo.topology.blocks import Block, Measure, Measured


@dataclass(frozen=True)
class Control(Block):
    of: Literal["colour", "stains", "size"]
    standardise = False
    distance = "euclidean"

    @property
    def measures(self) -> Sequence[Measure]:
        return [Overview()]

    def vectors(self, images: Measured) -> np.ndarray:
        if self.of == "size":
            return images.sizes.astype(np.float32)
        return images.array(Overview())[:, COLOUR if self.of == "colour" else STAINS].astype(np.float32)
