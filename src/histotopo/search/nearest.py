"""Exact nearest neighbours.

Distances are summed in float64. The usual float32 dot-product form is faster, but on counts this large it
puts neighbours in the wrong order, so it serves only to rule out those that cannot be near.
"""

from collections.abc import Callable

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from histotopo.progress import cores, threaded
from histotopo.topology.blocks import Distance
from histotopo.topology.compiling import compiled_when_called, read_only
from histotopo.topology.vectors import Vectors

_VALUES_PER_THREAD = 4_000_000
_DISTANCES_AT_ONCE = 4_000_000
_SAMPLE = 2000
_LEFT_OUT = 0.03  # the variance that a bound may ignore, as a share of a near neighbour's squared distance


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


def nearest_to_each(
    vectors: Vectors,
    queries: Vectors,
    k: int,
    allowed: Callable[[slice], np.ndarray],
    distance: Distance = "euclidean",
) -> NDArray[np.int64]:
    """(queries, k), as `smallest` gives them. `allowed` masks the vectors for a slice of the queries."""
    from threadpoolctl import threadpool_limits

    vectors, queries, step = (
        read_only(vectors),
        read_only(queries),
        max(16, _DISTANCES_AT_ONCE // len(vectors)),
    )
    if distance == "l1":

        def search(part: slice) -> np.ndarray:
            return smallest(
                np.stack([distance_sums(vectors, query, distance) for query in queries[part]]),
                allowed(part),
                k,
            )

    else:
        stored, asked, lengths = _lower_bounds(vectors, queries)

        def search(part: slice) -> np.ndarray:
            return _exact_within(
                asked[part] @ stored.T, lengths[part], vectors, queries[part], allowed(part), k
            )

    with threadpool_limits(1, "blas"):
        return np.concatenate(
            list(threaded(search, (slice(at, at + step) for at in range(0, len(queries), step))))
        )


def _lower_bounds(vectors: Vectors, queries: Vectors) -> tuple[Vectors, Vectors, NDArray[np.float64]]:
    """A short row for each vector and each query, and a length for each query. The product of two rows, plus
    that length, is never more than their squared distance, even after rounding.

    A row holds the main principal components, as many as it takes to tell near neighbours from the rest, and
    the size of what they leave out.
    """
    sample = vectors[:: -(-len(vectors) // _SAMPLE)].astype(np.float64)
    sample -= (centre := sample.mean(axis=0))
    axes = None
    if min(len(vectors), len(queries)) > _SAMPLE >= vectors.shape[1]:
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        squares = (sample**2).sum(axis=1)
        near = np.median(
            np.partition(squares[:100, None] + squares - 2 * sample[:100] @ sample.T, 1, axis=1)[:, 1]
        )
        axes = axes[:, variances.cumsum() >= min(_LEFT_OUT * near, variances.sum())]

    def rows(of: Vectors) -> tuple[Vectors, NDArray[np.float64]]:
        parts, lengths = [], []
        for at in range(0, len(of), _SAMPLE):  # a float64 copy of them all would triple the memory
            centred = of[at : at + _SAMPLE] - centre
            kept, length = centred if axes is None else centred @ axes, (centred**2).sum(axis=1)
            parts.append(np.c_[kept, np.sqrt((length - (kept**2).sum(axis=1)).clip(0))].astype(np.float32))
            lengths.append(length)
        found = np.concatenate(parts)
        return found, np.concatenate(lengths) * (1 - (2 * found.shape[1] + 16) * np.finfo(np.float32).eps)

    (stored, own), (asked, lengths) = rows(vectors), rows(queries)
    return np.c_[stored, own.astype(np.float32)], np.c_[-2 * asked, np.ones(len(asked), np.float32)], lengths


@compiled_when_called(fastmath={"reassoc", "contract"})
def _exact_within(
    bounds: Vectors,
    lengths: NDArray[np.float64],
    vectors: Vectors,
    queries: Vectors,
    allowed: NDArray[np.bool_],
    k: int,
) -> NDArray[np.int64]:
    """A distance is worked out only where its bound is below the kth best so far.

    The lowest bounds of a few stretches go first, so that this is soon a tight limit.
    """
    found, best, count = np.full((len(queries), k), -1), np.empty(k), bounds.shape[1]
    width = min(64, max(1, count // (2 * k)))
    lowest = np.empty((count + width - 1) // width, np.float32)
    for row in range(len(queries)):
        query, own, nearest, best[:] = queries[row], bounds[row], found[row], np.inf
        mask = allowed[row]
        for column in range(uint64(count)):
            own[column] = own[column] if mask[column] else np.float32(np.inf)
        lowest[:] = np.inf
        stretches = len(lowest)  # each takes every so-manyth column, which lets these loops be vectorised
        for start in range(0, count, stretches):
            part = own[start : start + stretches]
            for i in range(uint64(len(part))):
                lowest[i] = part[i] if part[i] < lowest[i] else lowest[i]
        first = np.partition(lowest, min(k, stretches - 1))[min(k, stretches - 1)]
        for turn in range(2):
            for stretch in range(stretches):
                if lowest[stretch] + lengths[row] > best[k - 1] or (turn == 0 and lowest[stretch] > first):
                    continue
                for column in range(stretch, count, stretches):
                    bound = own[column]
                    if (
                        (bound <= first) == (turn == 1)
                        or bound + lengths[row] > best[k - 1]
                        or not mask[column]
                    ):
                        continue
                    value, other = 0.0, vectors[column]
                    for i in range(uint64(len(query))):
                        difference = np.float64(other[i]) - np.float64(query[i])
                        value += difference * difference
                    at = k
                    while at > 0 and (
                        best[at - 1] > value or (best[at - 1] == value and nearest[at - 1] > column)
                    ):
                        if at < k:
                            best[at], nearest[at] = best[at - 1], nearest[at - 1]
                        at -= 1
                    if at < k:
                        best[at], nearest[at] = value, column
    return found


def pair_distances(vectors: Vectors, others: NDArray[np.int64], distance: Distance) -> NDArray[np.float32]:
    """From each vector to the rows that `others` names for it."""
    sums = [
        distance_sums(vectors[rows], vector, distance) for vector, rows in zip(vectors, others, strict=True)
    ]
    return np.array(sums if distance == "l1" else np.sqrt(sums), np.float32)
