"""The exact nearest neighbours of many queries at once.

The vectors are cut into boxes. A query looks only into those that could hold a nearer vector than it has
found, where one matrix product rules out nearly all the rest. The few that remain are measured in float64.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from histotopo.progress import blas_threads, cores, slices, threaded
from histotopo.search.nearest import distance_sums, smallest
from histotopo.topology.blocks import Distance
from histotopo.topology.compiling import compiled_when_called, read_only
from histotopo.topology.vectors import Vectors

Rows = NDArray[np.intp]
Allowed = Callable[[Rows, Rows], NDArray[np.bool_]]  # for some queries, which of some vectors they may find

_QUERIES_AT_ONCE = 2500
_DISTANCES_AT_ONCE = 4_000_000
_SAMPLE = 2000
_LEFT_OUT = 0.03  # the variance that a bound may ignore, as a share of a near neighbour's squared distance
_MOST_IN_A_BOX = 800
_SIDES = 12  # of a box
_ROUNDING = np.finfo(np.float32).eps


def other_rows(queries: Rows, vectors: Rows) -> NDArray[np.bool_]:
    """Where the queries are the vectors themselves."""
    return queries[:, None] != vectors


def nearest_to_each(
    vectors: Vectors,
    queries: Vectors,
    k: int,
    allowed: Allowed,
    distance: Distance = "euclidean",
    answered: Callable[[int], None] = lambda count: None,
) -> NDArray[np.int64]:
    """(queries, k), as `smallest` gives them. `answered` is told of each batch of queries."""
    vectors, queries, found = read_only(vectors), read_only(queries), []
    with blas_threads(1):
        if distance == "l1":
            most = max(16, _DISTANCES_AT_ONCE // len(vectors))

            def search(rows: Rows) -> np.ndarray:
                sums = np.stack([distance_sums(vectors, query, distance) for query in queries[rows]])
                return smallest(sums, allowed(rows, np.arange(len(vectors))), k)

        else:
            most, boxes = _QUERIES_AT_ONCE, _Boxes(vectors, len(queries))

            def search(rows: Rows) -> np.ndarray:
                return boxes.search(queries[rows], k, lambda some, among: allowed(rows[some], among))

        batches = min(len(queries), cores() * -(-len(queries) // (most * cores())))
        for batch in threaded(search, np.array_split(np.arange(len(queries)), batches)):
            found.append(batch)
            answered(len(batch))
    return np.concatenate(found)


class _Short(NamedTuple):
    """Vectors as their main principal components, and the size of what those leave out."""

    rows: Vectors
    lengths: NDArray[np.float64]  # squared; and less than that by whatever a float32 product can be off


class _Boxes:
    def __init__(self, vectors: Vectors, queries: int) -> None:
        sample = vectors[:: -(-len(vectors) // _SAMPLE)].astype(np.float64)
        self.vectors, self.centre = vectors, sample.mean(axis=0)
        worthwhile = min(len(vectors), queries) > _SAMPLE >= vectors.shape[1]
        self.axes = _main_axes(sample - self.centre) if worthwhile else None
        rows, lengths = self._shortened(vectors)
        self.sides = np.argsort(-rows[:: len(rows) // len(sample), :-1].var(axis=0))[:_SIDES]
        places = rows[:, self.sides]
        self.members = list(_halved(places, np.arange(len(rows))))
        self.low, self.high = (
            np.array([end(places[each], 0) for each in self.members]) for end in (np.min, np.max)
        )
        self.middle = np.array([places[each].mean(axis=0) for each in self.members])
        self.stored = [np.c_[rows[each], lengths[each].astype(np.float32)] for each in self.members]
        self.largest = np.sqrt(lengths.max())

    def _shortened(self, vectors: Vectors) -> _Short:
        width = len(self.centre) if self.axes is None else self.axes.shape[1]
        rows, lengths = np.empty((len(vectors), width + 1), np.float32), np.empty(len(vectors))
        for some in slices(len(vectors), _SAMPLE):  # a float64 copy of them all would triple the memory
            centred = vectors[some] - self.centre
            rows[some, :-1] = kept = centred if self.axes is None else centred @ self.axes
            lengths[some] = np.vecdot(centred, centred)
            rows[some, -1] = np.sqrt((lengths[some] - np.vecdot(kept, kept)).clip(0))
        return _Short(rows, lengths * (1 - (2 * width + 18) * _ROUNDING))

    def search(self, queries: Vectors, k: int, allowed: Allowed) -> NDArray[np.int64]:
        found, best = np.full((len(queries), k), -1), np.full((len(queries), k), np.inf)
        rows, lengths = self._shortened(queries)
        # Its product with a stored row, plus its length, is never more than their squared distance.
        asked, places = np.c_[-2 * rows, np.ones(len(rows), np.float32)], rows[:, None, self.sides]
        gaps = np.maximum(self.low - places, places - self.high).clip(0)
        slack = 4 * _SIDES * _ROUNDING * (np.sqrt(lengths) + self.largest)
        least = (np.sqrt(np.vecdot(gaps, gaps)) - slack[:, None]).clip(0) ** 2
        # The likeliest boxes go first, so that the kth best is soon a tight limit.
        apart = np.vecdot(self.middle, self.middle) - 2 * places[:, 0] @ self.middle.T
        rank = apart.argsort(axis=1).argsort(axis=1)
        for turn in (rank == 0, (rank > 0) & (rank < 4), rank >= 4):
            for box, (members, stored) in enumerate(zip(self.members, self.stored, strict=True)):
                if len(some := np.flatnonzero(turn[:, box] & (least[:, box] <= best[:, -1]))):
                    bounds, mask = asked[some] @ stored.T, allowed(some, members)
                    _keep_nearer(bounds, mask, some, members, lengths, queries, self.vectors, found, best)
        return found


def _main_axes(sample: np.ndarray) -> np.ndarray:
    """As many as it takes to tell near neighbours from the rest."""
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    squares = np.vecdot(sample, sample)
    distances = squares[:100, None] + squares - 2 * sample[:100] @ sample.T
    near = np.median(np.partition(distances, 1, axis=1)[:, 1])
    return axes[:, variances.cumsum() >= min(_LEFT_OUT * near, variances.cumsum()[-1])]


def _halved(places: np.ndarray, rows: Rows) -> Iterator[Rows]:
    if len(rows) <= _MOST_IN_A_BOX:
        yield np.sort(rows)
    else:
        own = places[rows]
        for half in np.array_split(rows[own[:, own.var(axis=0).argmax()].argsort()], 2):
            yield from _halved(places, half)


@compiled_when_called(fastmath={"reassoc", "contract"})
def _keep_nearer(
    bounds: Vectors,
    allowed: NDArray[np.bool_],
    asked: Rows,
    members: Rows,
    lengths: NDArray[np.float64],
    queries: Vectors,
    vectors: Vectors,
    all_found: NDArray[np.int64],
    all_best: NDArray[np.float64],
) -> None:
    """Ties go to the earlier vector."""
    k = all_best.shape[1]
    for row in range(len(asked)):
        query, found, best = queries[asked[row]], all_found[asked[row]], all_best[asked[row]]
        own, limit = bounds[row], best[k - 1] - lengths[asked[row]]
        for column in range(uint64(len(own))):
            if own[column] > limit or not allowed[row, column]:
                continue
            value, member = 0.0, members[column]
            for i in range(uint64(len(query))):
                difference = np.float64(vectors[member, i]) - np.float64(query[i])
                value += difference * difference
            at = k
            while at > 0 and (best[at - 1] > value or (best[at - 1] == value and found[at - 1] > member)):
                if at < k:
                    best[at], found[at] = best[at - 1], found[at - 1]
                at -= 1
            if at < k:
                best[at], found[at] = value, member
                limit = best[k - 1] - lengths[asked[row]]
