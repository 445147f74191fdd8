"""Whether an image looks like any in a collection. A model is sure of anything, so this is asked first."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from histotopo.features.appearance import COLOUR_NOISE, CONTRAST, FINE_DETAIL, NO_DETAIL, SHARPNESS, TRAITS
from histotopo.progress import slices

_MOST_KEPT = 1500
_NEAREST = 3
_LEAST_LIMIT, _MOST_LIMIT = 2.5, 5.0  # with few patients, their distances alone would set it badly
_CLEARLY_SOFTER = 1.25
_MOST_SMOOTHING = 2  # units of it count. JPEG takes the colours' noise away, and hardly changes a prediction.
_UNITS = np.array([unit for unit, _, _ in TRAITS.values()])


@dataclass(frozen=True, eq=False)
class Familiar:
    appearances: np.ndarray  # (images, traits), of a capped sample
    limit: float

    @classmethod
    def fit(cls, appearances: np.ndarray, classes: pd.Series, patients: np.ndarray) -> Self:
        """The limit follows from how far the images lie from those of other patients."""
        shuffled = classes.reset_index(drop=True).sample(frac=1, random_state=0)
        turns = shuffled.groupby(shuffled, dropna=False).cumcount()  # so that a small class is kept whole
        rows = turns.sort_values(kind="stable").index[:_MOST_KEPT]
        kept, asked = appearances[rows].astype(np.float32), slice(None, None, 1 + len(rows) // 500)
        distances = _distances(kept[asked], kept)
        owners = patients[rows] if len(np.unique(patients[rows])) > 1 else np.arange(len(rows))
        distances[owners[asked, None] == owners] = 2 * _MOST_LIMIT
        # Patients weigh equally, so that one large and odd slide cannot make everything familiar.
        _, whose, counts = np.unique(owners[asked], return_inverse=True, return_counts=True)
        usual = np.quantile(_near(distances), 0.75, weights=1 / counts[whose], method="inverted_cdf")
        return cls(kept, float(np.clip(2.1 * usual, _LEAST_LIMIT, _MOST_LIMIT)))

    def objections(self, appearances: np.ndarray) -> list[str | None]:
        """For each image, how it is unlike the collection, such as "is blurred or enlarged"; or None."""
        found: list[str | None] = []
        for some in slices(len(appearances), 1000):
            batch = appearances[some]
            distances = _distances(batch, self.appearances)
            found += [
                self._objection(image, nearest) if far else None
                for image, nearest, far in zip(
                    batch, distances.argmin(axis=1), _near(distances) > self.limit, strict=True
                )
            ]
        return found

    def _objection(self, image: np.ndarray, nearest: int) -> str:
        if image[CONTRAST] < NO_DETAIL:
            return "is nearly blank"
        gaps, weights = (image - self.appearances[nearest]) / _UNITS, dict[str, float]()
        gaps[COLOUR_NOISE] = max(gaps[COLOUR_NOISE], -_MOST_SMOOTHING)
        # What finest detail is left of a blurred image is rounding, which looks like noise.
        if gaps[[FINE_DETAIL, SHARPNESS]].min() < -_CLEARLY_SOFTER:
            return TRAITS["sharpness"][1]
        for gap, (_, less, more) in zip(gaps, TRAITS.values(), strict=True):
            weights[more if gap > 0 else less] = weights.get(more if gap > 0 else less, 0) + gap**2
        return max(weights, key=weights.__getitem__)


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = first / _UNITS, second / _UNITS
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    smoother = (second[:, COLOUR_NOISE] - first[:, COLOUR_NOISE, None]).clip(_MOST_SMOOTHING)
    return np.sqrt((squares - smoother**2 + _MOST_SMOOTHING**2).clip(0))


def _near(distances: np.ndarray) -> np.ndarray:
    count = min(_NEAREST, distances.shape[1])
    return np.partition(distances, count - 1, axis=1)[:, :count].mean(axis=1)
