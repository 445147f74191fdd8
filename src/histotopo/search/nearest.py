"""Exact nearest neighbours.

Distances are summed in float64. The usual float32 dot-product form is faster, but on counts this large it
puts neighbours in the wrong order.
"""

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from histotopo.progress import cores, threaded
from histotopo.topology.blocks import Distance
from histotopo.topology.compiling import compiled_when_called, read_only
from histotopo.topology.vectors import Vectors

_VALUES_PER_THREAD = 4_000_000


@compiled_when_called(fastmath={"reassoc", "contract"})
def _sums(vectors: Vectors, query: NDArray[np.float64], absolute: bool, out: NDArray[np.float64]) -> None:
    for row in range(uint64(len(vectors))):
        total = 0.0
        for i in range(uint64(len(query))):
            difference = np.float64(vectors[row, i]) - query[i]
            total += abs(difference) if absolute else difference * difference
        out[row] = total


@compiled_when_called()
def smallest(values: np.ndarray, allowed: NDArray[np.bool_], k: int) -> NDArray[np.int64]:
    """In each row, the columns of the k smallest allowed values; then -1. Ties go to the earlier column."""
    found, best = np.full((len(values), k), -1), np.empty(k)
    for row in range(len(values)):
        best[:] = np.inf
        for column in range(uint64(values.shape[1])):
            value = values[row, column]
            if value < best[k - 1] and allowed[row, column]:
                at = k - 1
                while at > 0 and best[at - 1] > value:
                    best[at], found[row, at] = best[at - 1], found[row, at - 1]
                    at -= 1
                best[at], found[row, at] = value, column
    return found


def nearest(
    vectors: Vectors,
    query: Vectors,
    k: int,
    eligible: NDArray[np.bool_] | None = None,
    distance: Distance = "euclidean",
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The rows of the k nearest eligible vectors, and their distances. For cosine, see `Space.place`.

    >>> nearest(np.float32([[0, 0], [3, 4], [1, 0]]), np.float32([3, 4]), 2)[0]
    array([1, 2])
    """
    sums = distance_sums(vectors, query, distance)
    allowed = np.ones(len(sums), bool) if eligible is None else eligible
    rows = smallest(sums[None], allowed[None], min(k, len(sums)))[0]
    rows = rows[rows >= 0]
    return rows, as_distances(sums[rows], distance)


def as_distances(sums: NDArray[np.float64], distance: Distance) -> NDArray[np.float64]:
    return np.sqrt(sums) if distance == "euclidean" else sums


def distance_sums(vectors: Vectors, query: Vectors, distance: Distance) -> NDArray[np.float64]:
    """Each vector's summed differences from the query: absolute for L1, else squared."""
    if query.shape != vectors.shape[1:]:
        raise ValueError(
            f"A query of shape {query.shape} cannot be compared with vectors of shape {vectors.shape}."
        )
    vectors, point, sums = read_only(vectors), query.astype(np.float64), np.empty(len(vectors))
    if (parts := min(cores(), vectors.size // _VALUES_PER_THREAD)) > 1:
        pieces = zip(np.array_split(vectors, parts), np.array_split(sums, parts), strict=True)
        list(threaded(lambda piece: _sums(piece[0], point, distance == "l1", piece[1]), pieces))
    else:
        _sums(vectors, point, distance == "l1", sums)
    return sums


def pair_distances(vectors: Vectors, others: NDArray[np.int64], distance: Distance) -> NDArray[np.float32]:
    """From each vector to the rows that `others` names for it."""
    sums = [
        distance_sums(vectors[rows], vector, distance) for vector, rows in zip(vectors, others, strict=True)
    ]
    return np.array(sums if distance == "l1" else np.sqrt(sums), np.float32)
