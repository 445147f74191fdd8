"""95% intervals. Images of one patient are not independent evidence, so whole patients are resampled.

Resampling fixed predictions misses how the fitted models, or the images that are searched, would differ
in another cohort. That adds about as much variance again (Bates, Hastie and Tibshirani, 2023). The
variance is then turned into Wilson's interval, with Student's t, which stays within 0 to 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from histotopo.datasets.patients import patient_noun
from histotopo.evaluation.groups import independent_groups
from histotopo.words import plural

DRAWS = 1000
_MOST_GROUPS = 400  # more are pooled at random, which leaves the variance as it is
_MOST_CORRELATION = 0.99

Interval = tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class Resampling:
    """Of a table's rows. `frozen` says that no model was fitted on this cohort."""

    table: pd.DataFrame
    frozen: bool = False
    of_search: bool = False

    @cached_property
    def units(self) -> np.ndarray:
        return independent_groups(self.table)

    @cached_property
    def count(self) -> int:
        return int(self.units.max()) + 1

    @cached_property
    def weights(self) -> np.ndarray:
        """(draws, groups): how often each group was drawn."""
        groups = min(self.count, _MOST_GROUPS)
        return np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), DRAWS).astype(float)

    @cached_property
    def _groups(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(self.count)[self.units] % _MOST_GROUPS

    def counts(self, cells: np.ndarray, size: int) -> np.ndarray:
        """(draws, size): in each draw, how many rows lie in each cell."""
        tally = np.bincount(self._groups * size + cells, minlength=self.weights.shape[1] * size)
        return self.weights @ tally.reshape(-1, size)

    def means(self, values: np.ndarray) -> np.ndarray:
        """In each draw, the mean of a value for each row."""
        return self.weights @ np.bincount(self._groups, values) / (self.weights @ np.bincount(self._groups))

    @property
    def in_words(self) -> str:
        """Such as "23 patients". Patients or images that are linked by copies count once."""
        has_id = self.table["patient"].notna().to_numpy()
        people = len(np.unique(self.units[has_id]))
        counts = ((people, patient_noun(self.table)), (self.count - people, "image"))
        return " and ".join(plural(count, noun) for count, noun in counts if count)

    def interval(
        self, score: float, draws: np.ndarray, chance: float = 0, among: Any = slice(None)
    ) -> Interval:
        """`among` picks the rows that the score is of. There is none with a single patient."""
        from scipy.special import stdtrit

        if self.count < 2 or np.isnan(score) or np.isnan(draws).all():
            return None
        units, t = np.count_nonzero(np.bincount(self.units[among])), stdtrit(self.count - 1, 0.975)
        variance = np.nanvar(draws) * self._inflation(score, chance)
        size = score * (1 - score) / variance if variance > 1e-12 and 0 < score < 1 else units
        centre, reach = score + t**2 / size / 2, t * np.sqrt(score * (1 - score) / size + (t / size) ** 2 / 4)
        low, high = np.array([centre - reach, centre + reach]) / (1 + t**2 / size)
        # Patients on whom it fails can be missing from the sample. So no score has a higher low end than a
        # perfect one on as many patients would have, by the exact binomial bound.
        worst = max(0, 2 * chance - 1)
        low = min(low, score, worst + (1 - worst) * 0.025 ** (1 / units))
        return float(max(0, low)), float(min(1, max(high, score)))

    def _inflation(self, score: float, chance: float) -> float:
        """In a search, a patient is both a query and a neighbour. As for any statistic of pairs, that takes
        the factor from 2 at chance toward 4."""
        if self.of_search:
            return 2 + 2 * max(0, score - chance) / max(1e-9, 1 - chance)
        return 1 if self.frozen else 2


@dataclass(frozen=True, eq=False)
class Estimates:
    """Scores by name, each with its interval. A score that is undefined is None."""

    values: dict[str, float | None]
    intervals: dict[str, Interval]
    draws: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)

    @classmethod
    def of_means(cls, values: pd.DataFrame, resampling: Resampling, chance: Mapping[str, float]) -> Self:
        draws = {name: resampling.means(column.to_numpy()) for name, column in values.items()}
        means = values.mean().to_dict()
        return cls(
            means,
            {name: resampling.interval(means[name], draws[name], chance[name]) for name in means},
            draws,
        )

    def __getitem__(self, name: str) -> float | None:
        return self.values.get(name)

    def minus(self, other: "Estimates") -> "Estimates":
        """Of scores on the same rows. The two intervals are combined by Newcombe's method, with the
        correlation of the two scores over the same draws."""
        values: dict[str, float | None] = dict.fromkeys(self.values)
        intervals: dict[str, Interval] = dict.fromkeys(self.values)
        for name, ours in self.values.items():
            if ours is None or (theirs := other[name]) is None:
                continue
            values[name] = gap = ours - theirs
            if (first := self.intervals[name]) and (second := other.intervals[name]):
                shared = _correlation(self.draws[name], other.draws[name])
                down, up = (
                    np.sqrt(a**2 + b**2 - 2 * shared * a * b)
                    for a, b in ((ours - first[0], second[1] - theirs), (first[1] - ours, theirs - second[0]))
                )
                intervals[name] = float(max(-1, gap - down)), float(min(1, gap + up))
        return Estimates(values, intervals)

    def to_json(self) -> dict[str, Any]:
        return as_json({**self.values, "intervals": self.intervals})


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    both = ~np.isnan(first + second)
    if min(first[both].std(), second[both].std()) < 1e-9:
        return 0.0
    return min(_MOST_CORRELATION, np.corrcoef(first[both], second[both])[0, 1])


def as_json(value: Any) -> Any:
    """Plain Python values, with None for NaN."""
    if hasattr(value, "to_json"):
        return value.to_json()
    if isinstance(value, dict):
        return {name: as_json(each) for name, each in value.items()}
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        return [as_json(each) for each in value]
    value = value.item() if isinstance(value, np.generic | np.ndarray) else value
    return None if value != value else value
