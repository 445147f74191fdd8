"""The map: a method's vectors laid out in two dimensions."""

import warnings
from dataclasses import asdict, dataclass
from threading import Condition

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from histotopo.features.methods import altered
from histotopo.features.store import Features
from histotopo.progress import Progress, Step, silent
from histotopo.search.nearest import pair_distances
from histotopo.search.nearest_to_each import nearest_to_each, other_rows
from histotopo.search.space import placed
from histotopo.storage.cached_arrays import Arrays, CachedArrays
from histotopo.topology.blocks import Distance, Method

FEWEST_FOR_UMAP = 10
MOST_POINTS = 50_000
_PCA_SAMPLE = 4000


@dataclass(frozen=True)
class Umap:
    neighbours: int = 15
    min_distance: float = 0.1


def mapped_rows(features: Features) -> np.ndarray:
    """All of them; or past MOST_POINTS, a seeded sample."""
    count = len(features.table)
    return np.sort(np.random.default_rng(0).permutation(count)[:MOST_POINTS])


def mapped_points(features: Features, method: Method) -> np.ndarray:
    if method.learn:  # labels must not shape a picture that is judged by its labels
        method = altered(method, learn=False)
    points = placed(features, method)[1]
    return np.asarray(points if len(points) <= MOST_POINTS else points[mapped_rows(features)], np.float32)


@cached(LRUCache(16), lambda features, method: (features.fingerprint, method), condition=Condition())
def pca_layout(features: Features, method: Method) -> np.ndarray:
    """(mapped rows, 2), from 0 to 1. The axes come from a sample, so that it is there at once."""
    points = mapped_points(features, method)
    sample = points[:: -(-len(points) // _PCA_SAMPLE)]
    centre = sample.mean(axis=0)
    centred = sample - centre
    axes = np.random.default_rng(0).standard_normal((points.shape[1], 8), np.float32)
    # Subspace iteration: importing scikit-learn's PCA would take longer than the whole page.
    for _ in range(12):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    within = centred @ axes
    axes = axes @ np.linalg.eigh(within.T @ within)[1][:, :-3:-1]
    return _unit(points @ (axes * np.sign(axes.sum(axis=0))))


def umap_result(features: Features, method: Method, settings: Umap) -> CachedArrays:
    keys = [each.key for each in method.measures]
    return CachedArrays("umap1", features.fingerprint, method.to_json(), keys, asdict(settings))


def umap_layout(
    features: Features, method: Method, settings: Umap, progress: Progress = silent
) -> np.ndarray:
    """As `pca_layout`. Never call it in the server: two threads in UMAP can abort a process."""
    if len(features.table) < FEWEST_FOR_UMAP:
        return pca_layout(features, method)
    return umap_result(features, method, settings).ensure(
        lambda: _umap(features, method, settings, progress)
    )["layout"]


def _umap(features: Features, method: Method, settings: Umap, progress: Progress) -> Arrays:
    return {
        "layout": _laid_out(
            mapped_points(features, method), pca_layout(features, method), method.distance, settings, progress
        )
    }


def compile_umap() -> None:
    """Lay out a few points, which leaves UMAP's compiled code on disk."""
    points = np.random.default_rng(0).random((40, 2), np.float32)
    _laid_out(points, points, "euclidean", Umap(), silent)


def _laid_out(
    points: np.ndarray, first: np.ndarray, distance: Distance, settings: Umap, progress: Progress
) -> np.ndarray:
    count, k = len(points), min(settings.neighbours, len(points) - 1)
    progress(Step("Finding neighbours", 0, 1))
    # Exact neighbours take less time than compiling UMAP's own approximate search.
    found = np.c_[np.arange(count), nearest_to_each(points, points, k - 1, other_rows, distance)]
    distances = pair_distances(points, found, distance)
    progress(Step("Laying out the map with UMAP", 0, 1))
    with warnings.catch_warnings(action="ignore"):
        from umap import UMAP

        start = 10 * first + np.random.default_rng(0).normal(0, 1e-3, (count, 2))
        reducer = UMAP(
            k,
            min_dist=settings.min_distance,
            init=start,
            n_epochs=500 if count < 2000 else 200,
            random_state=0,
            precomputed_knn=(found, distances),
            force_approximation_algorithm=True,
        )
        return _unit(reducer.fit_transform(points))


def inside(layout: np.ndarray, polygon: np.ndarray) -> np.ndarray:
    """
    >>> inside(np.array([[1, 1], [3, 3]]), np.array([[0, 0], [4, 0], [0, 4]]))
    array([ True, False])
    """
    x, y = layout.T
    within = np.zeros(len(layout), bool)
    for (x0, y0), (x1, y1) in zip(polygon, np.roll(polygon, 1, axis=0), strict=True):
        if y0 != y1:
            within ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return within


def map_table(features: Features, layout: np.ndarray) -> pd.DataFrame:
    return features.table.iloc[mapped_rows(features)].assign(map_x=layout[:, 0], map_y=layout[:, 1])


def _unit(layout: np.ndarray) -> np.ndarray:
    span = np.ptp(layout, axis=0)
    scaled = np.where(span > 0, (layout - layout.min(axis=0)) / np.where(span > 0, span, 1), 0.5)
    return scaled.astype(np.float32)
