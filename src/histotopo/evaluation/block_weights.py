"""Choosing the weights of a blend's blocks, from scores on held-out training patients."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

_STEPS = 5
_MOST_FOR_GRID = 5  # blocks


def choose_weights(
    default: Sequence[float], score_rows: Callable[[np.ndarray], np.ndarray], groups: np.ndarray
) -> np.ndarray:
    """The best weights on a grid, shrunk toward the default as far as their lead is in doubt.

    `score_rows` gives each row's held-out score under some weights. With few patients the best of
    many candidates is mostly luck, so the lead is held against its standard error over patients.
    """
    start = np.divide(default, sum(default))
    base = score_rows(start)
    chosen = (_on_grid if len(start) <= _MOST_FOR_GRID else _step_by_step)(len(start), score_rows)
    gain = score_rows(chosen) - base
    lead, patients = gain.mean(), np.unique(groups, return_inverse=True)[1]
    if lead <= 0 or not patients.max():
        return start
    spread = np.bincount(patients, gain - lead) / len(patients)
    variance = (spread**2).sum() * len(spread) / (len(spread) - 1)
    return start + (chosen - start) * lead**2 / (lead**2 + variance)


def _on_grid(blocks: int, score_rows: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    grid = (
        np.divide(each, _STEPS) for each in product(range(_STEPS + 1), repeat=blocks) if sum(each) == _STEPS
    )
    return max(grid, key=lambda weights: score_rows(weights).mean())


def _step_by_step(blocks: int, score_rows: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Each step goes to the block that helps most, as in Caruana's ensemble selection."""
    steps = np.zeros(blocks)
    for _ in range(2 * _STEPS):
        steps = max(steps + np.eye(blocks), key=lambda each: score_rows(each / each.sum()).mean())
    return steps / steps.sum()
