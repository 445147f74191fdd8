"""Whether whole curves differ, with patients as the unit: a wild cluster bootstrap of the largest t.

A *cell* is one patient's mean vector in one class, or at one value of a number. At each feature, the slope
over the cells is divided by its standard error, clustered by patient. The largest of these is held against
the same after each patient's deviation from the common mean has been given a random sign.
"""

from dataclasses import dataclass

import numpy as np

from histotopo.features.means import group_sums
from histotopo.progress import slices

DRAWS = 1999
LEVEL = 0.05
_MOST_CLUSTERS = 300  # more patients share their signs at random, which keeps the test valid
_MOST_AGREEING = 0.5  # of the cells. Where more have one value, a feature is too lopsided to be tested.
_FEATURES_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class CurveTest:
    """Each array is (contrasts, features), and 0 where a feature was not tested."""

    p: float
    critical: float  # a t beyond this is significant, over all features and contrasts
    t: np.ndarray
    effects: np.ndarray  # slopes, in standard deviations between the cells
    degrees: int  # of freedom

    @property
    def significant(self) -> np.ndarray:
        return np.abs(self.t) > self.critical

    @property
    def largest(self) -> tuple[int, int]:
        """The contrast and the feature of the largest effect; if any are significant, of those."""
        sizes = np.abs(self.effects) * (self.significant if self.significant.any() else 1)
        contrast, feature = np.unravel_index(sizes.argmax(), sizes.shape)
        return int(contrast), int(feature)

    def interval(self, place: tuple[int, int]) -> tuple[float, float]:
        """Of an effect's size. It holds for all features at once, and so for one that was picked."""
        from scipy.special import chdtri

        size, t = abs(self.effects[place]), abs(self.t[place])
        reach = self.critical * size / t if t else np.inf
        # The standard deviation is itself an estimate.
        spreads = np.sqrt(chdtri(self.degrees, [1 - LEVEL, LEVEL]) / self.degrees)
        return float(min((size - reach) * spreads)), float((size + reach) * spreads[1])


def curve_test(means: np.ndarray, patients: np.ndarray, contrasts: np.ndarray) -> CurveTest:
    """`means` is (cells, features), `patients` numbers the cells, and `contrasts` is (contrasts, cells)."""
    rng, patients = np.random.default_rng(0), np.unique(patients, return_inverse=True)[1]
    clusters = rng.permutation(patients.max() + 1)[patients] % _MOST_CLUSTERS
    signs = rng.choice(np.array([-1, 1], np.float32), (DRAWS + 1, clusters.max() + 1))
    signs[0] = 1  # the data as they are
    t, effects = np.zeros((2, len(contrasts), means.shape[1]))
    largest, tested = np.zeros(DRAWS + 1), np.flatnonzero(_agreeing(means) <= _MOST_AGREEING)
    for part in slices(len(tested), _FEATURES_AT_ONCE):
        some = tested[part]
        deviations = means[:, some] - means[:, some].mean(axis=0, dtype=np.float64)
        deviations /= deviations.std(axis=0)
        for index, x in enumerate(contrasts - contrasts.mean(axis=1, keepdims=True)):
            drawn = _t_values(deviations, x, clusters, signs)
            largest = np.maximum(largest, np.abs(drawn).max(axis=1))
            slopes = x @ deviations / (x @ x)
            spread = np.sqrt(((deviations - np.outer(x, slopes)) ** 2).sum(axis=0) / max(1, len(x) - 2))
            t[index, some], effects[index, some] = drawn[0], slopes / spread.clip(1e-3)
    largest *= 1 + 1e-4 * (np.arange(DRAWS + 1) > 0)  # a draw that repeats the data is a tie
    critical = np.sort(largest)[-round(LEVEL * (DRAWS + 1))]
    return CurveTest(float((largest >= largest[0]).mean()), critical, t, effects, max(1, patients.max() - 1))


def _agreeing(means: np.ndarray) -> np.ndarray:
    """For each feature, the share of the cells that have the median's value."""
    return np.isclose(means, np.quantile(means, 0.5, axis=0, method="lower"), 1e-5, 1e-9).mean(axis=0)


def _t_values(deviations: np.ndarray, x: np.ndarray, clusters: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """(draws, features). The squared residuals are expanded, so that every draw is a matrix product."""
    weights = x / (x @ x)
    own = group_sums(clusters, deviations, weights).astype(np.float32)
    a, b = (np.bincount(clusters, each).astype(np.float32) for each in (weights, weights * x))
    slope = signs @ own
    mean = signs @ (group_sums(clusters, deviations) / len(x)).astype(np.float32)
    variance = (own**2).sum(axis=0) + mean * (mean * (a @ a) - 2 * (signs * a) @ own)
    variance += slope * (slope * (b @ b) + 2 * (a @ b) * mean - 2 * (signs * b) @ own)
    return slope / np.sqrt(np.maximum(variance, 1e-5 * (own**2).sum(axis=0) + 1e-30))
