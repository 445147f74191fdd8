"""Some images, by as little of them as it takes to know their copies."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from histotopo.features.copies import copy_numbers
from histotopo.features.overview import SKETCH
from histotopo.features.store import Features


class Pictures(NamedTuple):
    digests: pd.Series
    sketches: np.ndarray | None = None  # without them, only exact copies are known

    @classmethod
    def of(cls, features: Features, rows: np.ndarray) -> "Pictures":
        """The images in a mask of rows. Tiles are many, and are known by their slides."""
        images, chosen = features.images, features.on_images(rows)
        return cls(images.table["digest"][chosen], None if images.rows.is_tiles else images.sketches[chosen])

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> "Pictures":
        sketches = np.frombuffer(b"".join(table["sketch"]), np.uint8)
        return cls(table["digest"], sketches.reshape(-1, SKETCH, SKETCH))

    def to_table(self) -> pd.DataFrame:
        assert self.sketches is not None
        return pd.DataFrame({"digest": self.digests, "sketch": [each.tobytes() for each in self.sketches]})

    def copies_among(self, digests: pd.Series, sketches: Callable[[], np.ndarray]) -> np.ndarray:
        """Which of some other images are copies of these, exact or near."""
        exact, count = digests.isin(self.digests).to_numpy(), len(self.digests)
        if exact.all() or self.sketches is None:
            return exact
        numbers = copy_numbers(
            np.vstack([self.sketches, sketches()]),
            pd.concat([self.digests, digests]),
            np.r_[np.arange(count), np.full(len(digests), -1)],
        )
        return np.isin(numbers[count:], numbers[:count])
