"""Exact nearest neighbours.

Squared differences are summed in float64. The usual float32 dot-product form is faster, but on
counts this large it puts neighbours in the wrong order.
"""

import numpy as np
from numba import njit, uint64
from numpy.typing import NDArray

from histotopo.progress import cores, threaded
from histotopo.topology.channels import read_only
from histotopo.topology.vectors import Vectors

_VALUES_PER_THREAD = 4_000_000


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _squared_distances(vectors: Vectors, query: NDArray[np.float64], out: NDArray[np.float64]) -> None:
    for row in range(uint64(len(vectors))):
        total = 0.0
        for i in range(uint64(len(query))):
            difference = np.float64(vectors[row, i]) - query[i]
            total += difference * difference
        out[row] = total


def nearest(
    vectors: Vectors, query: Vectors, k: int, eligible: NDArray[np.bool_] | None = None
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The rows of the k nearest eligible vectors, and their Euclidean distances. Ties go to the earlier row.

    >>> nearest(np.float32([[0, 0], [3, 4], [1, 0]]), np.float32([3, 4]), 2)[0]
    array([1, 2])
    """
    if query.shape != vectors.shape[1:]:
        raise ValueError(
            f"A query of shape {query.shape} cannot be compared with vectors of shape {vectors.shape}."
        )
    vectors, point = read_only(vectors), query.astype(np.float64)
    squares = np.empty(len(vectors))
    parts = min(cores(), vectors.size // _VALUES_PER_THREAD)
    if parts > 1:
        pieces = zip(np.array_split(vectors, parts), np.array_split(squares, parts), strict=True)
        list(threaded(lambda piece: _squared_distances(piece[0], point, piece[1]), pieces))
    else:
        _squared_distances(vectors, point, squares)
    rows = np.arange(len(squares)) if eligible is None else np.flatnonzero(eligible)
    if len(rows) > k:
        candidates = squares[rows]
        rows = rows[candidates <= np.partition(candidates, k - 1)[k - 1]]
    rows = rows[np.argsort(squares[rows], kind="stable")[:k]]
    return rows, np.sqrt(squares[rows])
