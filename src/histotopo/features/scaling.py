"""Putting blocks of features on one scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

_DAMPING = 0.5


@dataclass(frozen=True, eq=False)
class Scaling:
    centre: np.ndarray
    factor: np.ndarray
    widths: Sequence[int]

    @classmethod
    def fit(cls, vectors: np.ndarray, widths: Sequence[int]) -> Self:
        """Standardise each feature, then give each block a total variance of 1.

        A part of the block's mean deviation is added to each feature's own. Otherwise a threshold
        that few images reach would count as much as any other, and those few would be outliers.
        """
        factors = []
        for deviation in np.split(vectors.std(axis=0, dtype=np.float64), np.cumsum(widths)[:-1]):
            factor = 1 / (deviation + _DAMPING * deviation.mean() + 1e-12)
            size = np.linalg.norm(deviation * factor)
            factors.append(factor / size if size else np.zeros_like(factor))
        centre = vectors.mean(axis=0, dtype=np.float64)
        return cls(centre.astype(np.float32), np.concatenate(factors).astype(np.float32), widths)

    def stretch(self, weights: Sequence[float] | np.ndarray) -> np.ndarray:
        """For each feature, the factor that gives its block that share of the variance."""
        return np.repeat(np.sqrt(np.divide(weights, np.sum(weights))), self.widths).astype(np.float32)

    def weighted(self, weights: Sequence[float] | np.ndarray) -> "Scaling":
        return Scaling(self.centre, self.factor * self.stretch(weights), self.widths)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        centred = vectors - self.centre
        centred *= self.factor
        return centred
