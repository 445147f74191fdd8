"""What can be had without topology. A recipe is worth what it adds to these."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from histotopo.features.overview import COLOUR, STAINS, Overview, histograms
from histotopo.topology.blocks import Block, Measure, Measured
from histotopo.topology.sample import MASK, Sample


@dataclass(frozen=True)
class Control(Block):
    of: Literal["colour", "stains", "size"]
    masked: bool = False  # only inside each image's mask, as every recipe is
    standardise = False
    distance = "euclidean"

    @property
    def measures(self) -> Sequence[Measure]:
        return [MaskedHistograms() if self.masked else Overview()]

    def vectors(self, images: Measured) -> np.ndarray:
        if self.of == "size":
            return images.sizes.astype(np.float32)
        return images.array(self.measures[0])[:, COLOUR if self.of == "colour" else STAINS].astype(np.float32)


@dataclass(frozen=True)
class MaskedHistograms(Measure):
    key = "histograms1"
    side_inputs = (MASK,)

    def compute(self, sample: Sample) -> np.ndarray:
        inside = sample.rgb if sample.mask is None else sample.rgb[sample.mask][None]
        return histograms(inside, 1).astype(np.float16)
