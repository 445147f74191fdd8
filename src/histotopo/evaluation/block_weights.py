"""Choosing the weights of a blend's blocks, from scores on held-out training patients."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

_STEPS = 5


def choose_weights(
    default: Sequence[float], score_rows: Callable[[np.ndarray], np.ndarray], groups: np.ndarray
) -> np.ndarray:
    """The best weights on a grid, shrunk toward the default as far as their lead is in doubt.

    `score_rows` gives each row's held-out score under some weights. With few patients the best of
    many candidates is mostly luck, so the lead is held against its standard error over patients.
    """
    start = np.divide(default, sum(default))
    grid = [
        np.divide(each, _STEPS)
        for each in product(range(_STEPS + 1), repeat=len(start))
        if sum(each) == _STEPS
    ]
    base = score_rows(start)
    gains = [score_rows(weights) - base for weights in grid]
    best = int(np.argmax([gain.mean() for gain in gains]))
    lead, patients = gains[best].mean(), np.unique(groups, return_inverse=True)[1]
    if lead <= 0 or not patients.max():
        return start
    spread = np.bincount(patients, gains[best] - lead) / len(patients)
    variance = (spread**2).sum() * len(spread) / (len(spread) - 1)
    return start + (grid[best] - start) * lead**2 / (lead**2 + variance)
