"""The space in which a method's vectors are compared: its scaling, weights and distance."""

from dataclasses import dataclass
from threading import Condition

import numpy as np
from cachetools import LRUCache, cached

from histotopo.evaluation.block_weights import choose_weights
from histotopo.evaluation.groups import codes, independent_groups
from histotopo.evaluation.splits import FOLDS
from histotopo.features.scaling import Scaling
from histotopo.features.store import Features
from histotopo.search.eligibility import identities, may_be_neighbours
from histotopo.search.nearest import smallest
from histotopo.topology.blocks import Distance, Method

_TRIAL_QUERIES, _TRIAL_CANDIDATES, _TRIAL_K = 1200, 4000, 5
_SHORTLIST = 24


@dataclass(frozen=True, eq=False)
class Space:
    distance: Distance
    scaling: Scaling | None = None
    weights: tuple[float, ...] = (1.0,)

    def place(self, vectors: np.ndarray) -> np.ndarray:
        """For cosine, on the sphere where squared Euclidean distance is cosine distance."""
        points = self.scaling(vectors) if self.scaling else vectors
        if self.distance == "cosine":
            lengths = np.sqrt(2 * np.einsum("...i,...i", points, points))
            points = points / np.maximum(lengths, 1e-30)[..., None]
        return points


def fit_space(features: Features, method: Method, rows: np.ndarray) -> Space:
    """Only `rows` have a say in it."""
    if not method.standardise:
        return Space(method.distance)
    vectors = features.vectors(method)[rows]
    scaling = Scaling.fit(vectors, features.widths(method))
    weights = np.array([part.weight for part in method.parts])
    if method.learn:
        weights = _learn(features, rows, vectors, scaling, weights)
    return Space(method.distance, scaling.weighted(weights), tuple((weights / weights.sum()).tolist()))


def placed(features: Features, method: Method, row: int | None = None) -> tuple[Space, np.ndarray]:
    """The space for one query, and the dataset's points in it. Where labels shape the space, one of
    the dataset's own images gets a space fitted without its patient."""
    if not method.standardise and method.distance != "cosine":
        return Space(method.distance), features.compact(method)
    return _placed(features, method, int(_parts(features)[row]) if method.learn and row is not None else -1)


def _parts(features: Features) -> np.ndarray:
    return independent_groups(features.with_copies) % FOLDS


@cached(
    LRUCache(192 * 2**20, lambda both: both[1][:35_000].nbytes),
    lambda f, m, part: (f.labelling, m, part),
    condition=Condition(),
)
def _placed(features: Features, method: Method, left_out: int) -> tuple[Space, np.ndarray]:
    others = np.flatnonzero(_parts(features) != left_out) if left_out >= 0 else np.empty(0, int)
    space = fit_space(features, method, others if len(others) else np.arange(len(features.table)))
    return space, space.place(features.vectors(method))


def _learn(
    features: Features, rows: np.ndarray, vectors: np.ndarray, scaling: Scaling, default: np.ndarray
) -> np.ndarray:
    """Try weights on a sample of the rows, each of which searches the other patients among them."""
    table = features.with_copies.iloc[rows]
    labelled = np.flatnonzero(table["label"].notna())
    sample = np.random.default_rng(0).permutation(labelled)[:_TRIAL_CANDIDATES]
    if table["label"].nunique() < 2 or len(sample) <= _TRIAL_K:
        return default
    table, asked = table.iloc[sample], slice(_TRIAL_QUERIES)
    labels, known = codes(table["label"]), identities(features).take(rows[sample])
    allowed = may_be_neighbours(known.take(asked), known)
    blocks = np.split(scaling(vectors[sample]), np.cumsum(scaling.widths)[:-1], axis=1)
    products = np.empty((len(blocks), *allowed.shape), np.float32)
    for block, out in zip(blocks, products, strict=True):
        np.matmul(block[asked], block.T, out=out)
    squares = np.stack([(block**2).sum(axis=1) for block in blocks])

    def nearest(
        weights: np.ndarray, products: np.ndarray, squares: np.ndarray, allowed: np.ndarray, k: int
    ) -> np.ndarray:
        weights = weights.astype(np.float32)
        cosines = np.tensordot(weights, products, 1)
        cosines /= -np.sqrt(np.tensordot(weights, squares, 1) + np.float32(1e-30))
        return smallest(cosines, allowed, k)

    # Whatever the weights, a query's nearest are nearly always among those of one block, or of the default.
    anchors = [
        (default, products, squares),
        *((np.ones(1), *each) for each in zip(products[:, None], squares[:, None], strict=True)),
    ]
    shortlist = np.sort(np.hstack([nearest(*each, allowed, _SHORTLIST) for each in anchors]))
    allowed = (shortlist >= 0) & (np.diff(shortlist, prepend=-1) > 0)
    products, squares = np.take_along_axis(products, shortlist[None], 2), squares[:, shortlist]
    alike = labels[shortlist] == labels[asked, None]

    def precision(weights: np.ndarray) -> np.ndarray:
        found = nearest(weights, products, squares, allowed, _TRIAL_K)
        return (np.take_along_axis(alike, found, 1) & (found >= 0)).mean(axis=1)

    return choose_weights(default.tolist(), precision, independent_groups(table)[asked])
