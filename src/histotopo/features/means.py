"""Sums and means of groups of vectors. Groups are numbered from 0, and a row with -1 is in none."""

import numpy as np

from histotopo.progress import slices

_ROWS_AT_ONCE = 10_000


def group_sums(groups: np.ndarray, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """In float64; or with weights, in the values' own precision."""
    from scipy.sparse import csr_array

    kind = np.result_type(values, np.float64 if weights is None else np.float32)
    factors = (np.ones(len(groups)) if weights is None else weights).astype(kind)
    sums = np.zeros((groups.max() + 1, *values.shape[1:]), kind)
    for some in slices(len(groups), _ROWS_AT_ONCE):  # SciPy copies values of another type
        rows = np.flatnonzero(groups[some] >= 0)
        shape = len(sums), len(groups[some])
        sums += csr_array((factors[some][rows], (groups[some][rows], rows)), shape) @ values[some]
    return sums


def group_means(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    return group_sums(groups, values, 1 / np.bincount(groups + 1)[groups + 1])
