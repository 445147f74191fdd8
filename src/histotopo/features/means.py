"""Sums and means of groups of vectors. Groups are numbered from 0, and a row with -1 is in none."""

import numpy as np


def group_sums(groups: np.ndarray, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    from scipy.sparse import csr_array

    rows = np.flatnonzero(groups >= 0)
    factors = (np.ones(len(groups)) if weights is None else weights)[rows].astype(values.dtype)
    return csr_array((factors, (groups[rows], rows)), (groups.max() + 1, len(groups))) @ values


def group_means(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    return group_sums(groups, values, 1 / np.bincount(groups + 1)[groups + 1])
