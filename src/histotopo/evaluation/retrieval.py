"""Scores of ranked neighbours."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from histotopo.evaluation.classification import confusion
from histotopo.evaluation.intervals import Estimates, Resampling

TITLES = {
    "precision_at_k": "Precision@K",
    "majority_accuracy": "Majority vote",
    "map_at_k": "mAP@K",
    "hit_at_k": "Hit@K",
}
_RANDOM_LISTS = 20_000


@dataclass(frozen=True, eq=False)
class Ranking:
    table: pd.DataFrame  # a row per query
    truth: np.ndarray  # each query's class
    found: np.ndarray  # (queries, K): its neighbours' classes, nearest first; -1 where they ran out
    candidates: np.ndarray  # (queries, classes): how many images it could have found
    classes: list[str]

    def votes(self, k: int) -> np.ndarray:
        return votes(self.found[:, :k])

    def per_query(self, k: int) -> pd.DataFrame:
        return _scores(self.truth, self.found[:, :k], self._relevant)

    def precision(self, k: int) -> float:
        return float(_precision(self.truth, self.found[:, :k]).mean())

    @property
    def _relevant(self) -> np.ndarray:
        return self.candidates[np.arange(len(self.truth)), self.truth]

    def chance(self, k: int) -> pd.DataFrame:
        """Each query's scores with random neighbours: exact for precision and hit, else by seeded draws."""
        total, repeats = self.candidates.sum(axis=1), -(-_RANDOM_LISTS // len(self.truth))
        queries = np.tile(np.arange(len(total)), repeats)
        left, rng, drawn = self.candidates[queries], np.random.default_rng(0), []
        miss = np.ones(len(total))
        for rank in range(k):
            ends = left.cumsum(axis=1)
            label = (rng.random((len(left), 1)) * ends[:, -1:] < ends).argmax(axis=1)
            drawn.append(np.where(ends[:, -1] > 0, label, -1))
            left[np.arange(len(left)), label] -= ends[:, -1] > 0
            miss *= np.where(
                total > rank, (total - self._relevant - rank).clip(0) / (total - rank).clip(1), 1
            )
        scores = _scores(self.truth[queries], np.stack(drawn, axis=1), self._relevant[queries])
        return scores.groupby(queries).mean().assign(precision_at_k=self._relevant / total, hit_at_k=1 - miss)

    def matrix(self, k: int) -> np.ndarray:
        return confusion(self.truth, self.votes(k), len(self.classes))

    def estimates(self, k: int, chances: Mapping[str, float]) -> Estimates:
        return Estimates.of_means(self.per_query(k), self.resampling, chances)

    @cached_property
    def resampling(self) -> Resampling:
        return Resampling(self.table, of_search=True)


def search_titles(k: int) -> dict[str, str]:
    return {name: title.replace("@K", f"@{k}") for name, title in TITLES.items()}


def votes(found: np.ndarray) -> np.ndarray:
    """The commonest class of each ranked list. Of tied classes, the nearest wins.

    >>> votes(np.array([[1, 0, 0, 1], [2, 0, 0, -1]]))
    array([1, 0])
    """
    support = np.stack([(found == column[:, None]).sum(axis=1) for column in found.T], axis=1)
    return found[np.arange(len(found)), np.where(found >= 0, support, 0).argmax(axis=1)]


def _precision(truth: np.ndarray, found: np.ndarray) -> np.ndarray:
    return (found == truth[:, None]).sum(axis=1) / (found >= 0).sum(axis=1)


def _scores(truth: np.ndarray, found: np.ndarray, relevant: np.ndarray) -> pd.DataFrame:
    right, k = found == truth[:, None], found.shape[1]
    precisions = right.cumsum(axis=1) / np.arange(1, k + 1)
    scores = {
        "precision_at_k": _precision(truth, found),
        "majority_accuracy": votes(found) == truth,
        "map_at_k": (precisions * right).sum(axis=1) / relevant.clip(1, k),
        "hit_at_k": right.any(axis=1),
    }
    return pd.DataFrame(scores, dtype=float)
