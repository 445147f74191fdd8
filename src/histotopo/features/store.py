"""A dataset's vectors, from the cache."""

import hashlib
from functools import cached_property
from threading import Lock
from typing import Self

import numpy as np
from cachetools import LRUCache, cached

from histotopo.datasets.dataset import Dataset
from histotopo.features import entries
from histotopo.features.extraction import NotExtracted, as_read, extract
from histotopo.progress import Progress, silent
from histotopo.topology.recipe import Filtration, Recipe
from histotopo.topology.vectors import Counts, Vectors, area_scale, vectorize
from histotopo.workspace.cache import Cache

# Arrays are shared by everything in the process, and keyed by the content of their images.
_COUNTS: LRUCache[tuple[str, Filtration], Counts] = LRUCache(256 * 2**20, lambda array: array.nbytes)
_VECTORS: LRUCache[tuple[str, Recipe], Vectors] = LRUCache(128 * 2**20, lambda array: array.nbytes)
_LOCK = Lock()


class Features:
    """The vectors of a dataset that has been through `extract`, in the order of its table."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.table = dataset.table
        self.areas = (self.table["width"] * self.table["height"]).to_numpy()
        self.median_area = float(np.median(self.areas))
        self._present: set[Filtration] = set()

    @cached_property
    def fingerprint(self) -> str:
        """Names the images' content and order."""
        return hashlib.sha256("".join(self.table["digest"].tolist()).encode()).hexdigest()[:32]

    @cached(_COUNTS, key=lambda self, filtration: (self.fingerprint, filtration), lock=_LOCK)
    def counts(self, filtration: Filtration) -> Counts:
        """(images, rows, 256). Raises NotExtracted if the cache lacks any of them."""
        rows, levels = entries.counts_shape(filtration)
        out = np.empty((len(self.table), rows * levels), np.uint16)
        name = filtration.key
        with Cache() as cache:
            keys = (entries.counts_key(digest, name) for digest in self.table["digest"].tolist())
            for row, stored in enumerate(cache.get_many(keys)):
                if stored is None:
                    self._present.discard(filtration)
                    raise NotExtracted
                counts = entries.decode_counts(stored, rows * levels)
                if counts.itemsize > out.itemsize:
                    out = out.astype(counts.dtype)
                out[row] = counts
        return out.reshape(-1, rows, levels)

    def has(self, recipe: Recipe) -> bool:
        """Whether the cache holds a recipe's counts for every image, without loading them."""
        with Cache() as cache:
            for filtration in set(recipe.filtrations) - self._present:
                name = filtration.key
                if not all(
                    entries.counts_key(digest, name) in cache for digest in self.table["digest"].tolist()
                ):
                    return False
                self._present.add(filtration)
        return True

    def load(self, recipe: Recipe) -> Self:
        """Raises NotExtracted unless the recipe's counts can be read."""
        for filtration in recipe.filtrations:
            self.counts(filtration)
        return self

    def raw_vectors(self, recipe: Recipe) -> Vectors:
        """Counts as they are: what `BettiFeatures` gives."""
        return vectorize([self.counts(each) for each in recipe.filtrations], recipe)

    @cached(_VECTORS, key=lambda self, recipe: (self.fingerprint, recipe), lock=_LOCK)
    def vectors(self, recipe: Recipe) -> Vectors:
        """Counts scaled to the median area, for bands, maps, search and models. Read-only."""
        scale = area_scale(self.areas, self.median_area, recipe)
        vectors = vectorize([self.counts(each) for each in recipe.filtrations], recipe, scale)
        vectors.flags.writeable = False
        return vectors


def image_vector(pixels: np.ndarray, recipe: Recipe, median_area: float) -> Vectors:
    """The vector of an image from outside, on the scale of a dataset with that median area."""
    from histotopo.topology.counts import image_counts

    scale = area_scale(np.array([pixels.shape[0] * pixels.shape[1]]), median_area, recipe)
    return vectorize([counts[None] for counts in image_counts(pixels, recipe.filtrations)], recipe, scale)[0]


def load_features(dataset: Dataset, recipe: Recipe, progress: Progress = silent) -> Features:
    """A dataset's features for a recipe, extracting whatever the cache lacks."""
    try:
        return Features(as_read(dataset)).load(recipe)
    except NotExtracted:
        return Features(extract(dataset, [recipe], progress))


def forget_loaded() -> None:
    """Drop what this process holds in memory of the cache."""
    with _LOCK:
        _COUNTS.clear()
        _VECTORS.clear()
