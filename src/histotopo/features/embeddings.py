"""The user's own embeddings as a block."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from histotopo.errors import InputError
from histotopo.topology.blocks import Block, Distance, Measure
from histotopo.topology.sample import Sample


@dataclass(frozen=True)
class Embeddings(Block, Measure):
    standardise: bool = True
    distance: Distance = "cosine"

    key = "embeddings2"
    side_inputs = ("embeddings",)

    @property
    def measures(self) -> Sequence[Measure]:
        return [Embeddings()]

    def compute(self, sample: Sample) -> np.ndarray:
        if "embeddings" not in sample.side:
            raise InputError(
                "This recipe needs a table with a row for each image. Give one, with --embeddings"
            )
        return sample.side["embeddings"]
