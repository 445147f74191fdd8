"""A dataset's vectors, from the cache."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from threading import Condition
from typing import Any, Self

import numpy as np
from cachetools import LRUCache, cached

from histotopo.datasets.dataset import Dataset, table_digest
from histotopo.features import entries
from histotopo.features.extraction import NotExtracted, as_read, extract
from histotopo.features.measures import Measure, block_vectors, measures_of
from histotopo.features.methods import Control, Method, blocks_of
from histotopo.progress import Progress, silent
from histotopo.workspace.cache import Cache

# Arrays are shared by everything in the process, and keyed by the content of their images.
# Past 35,000 images an array counts by its row, so that the limits grow with the dataset.
_MEASURES: LRUCache[Any, np.ndarray] = LRUCache(216 * 2**20, lambda array: array[:35_000].nbytes)
_VECTORS: LRUCache[Any, np.ndarray] = LRUCache(176 * 2**20, lambda array: array[:35_000].nbytes)
_TURN = Condition()  # visitors who want the same array wait for one of them to make it


class Features:
    """The vectors of a dataset that has been through `extract`, in the order of its table."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.table = dataset.table
        self.sizes = self.table[["width", "height"]].to_numpy(np.int64)
        self.median_area = float(np.median(self.sizes.prod(axis=1)))
        self._present: set[str] = set()

    @cached_property
    def fingerprint(self) -> str:
        """Names the images' content and order."""
        return hashlib.sha256("".join(self.table["digest"].tolist()).encode()).hexdigest()[:32]

    @cached_property
    def labelling(self) -> str:
        """Names the images together with all that a score depends on."""
        return table_digest(self.table.drop(columns=["path", "name", "stamp"]))

    @cached(_MEASURES, key=lambda self, measure: (self.fingerprint, measure.key), condition=_TURN)
    def array(self, measure: Measure) -> np.ndarray:
        """(images, values). Raises NotExtracted if the cache lacks any of them."""
        try:
            return read_values(measure.key, self.table["digest"].tolist())
        except NotExtracted:
            self._present.discard(measure.key)
            raise

    def has(self, measures: Iterable[Measure]) -> bool:
        """Whether the cache holds these for every image, without loading them."""
        for key in {each.key for each in measures} - self._present:
            with Cache() as cache:
                if not all(
                    entries.measure_key(digest, key) in cache for digest in self.table["digest"].tolist()
                ):
                    return False
            self._present.add(key)
        return True

    def load(self, method: Method) -> Self:
        """Raises NotExtracted unless the method's vectors can be made."""
        self.vectors(method)
        return self

    def raw_vectors(self, method: Method) -> np.ndarray:
        """Counts as they are: what `BettiFeatures` gives."""
        return self._joined(method, None)

    @cached(_VECTORS, key=lambda self, method: (self.fingerprint, method, *_keys(method)), condition=_TURN)
    def vectors(self, method: Method) -> np.ndarray:
        """Counts scaled to the median area, for bands, maps, search and models. Read-only."""
        vectors = self._joined(method, self.median_area)
        vectors.flags.writeable = False
        return vectors

    def sample(self, method: Method, most: int) -> np.ndarray:
        """The `vectors` of evenly spaced images, without making everyone else's."""
        return self._joined(method, self.median_area, slice(None, None, -(-len(self.table) // most)))

    def widths(self, method: Method) -> list[int]:
        """The number of features in each block."""
        first = self.table["digest"].iloc[:1].tolist()
        return [
            block_vectors(block, lambda each: read_values(each.key, first), self.sizes[:1], None).shape[1]
            for block in blocks_of(method)
        ]

    @property
    def controls(self) -> list[Control]:
        differ = (self.sizes != self.sizes[0]).any()
        return [Control("colour"), Control("stains"), *([Control("size")] if differ else [])]

    def _joined(self, method: Method, median_area: float | None, rows: slice = slice(None)) -> np.ndarray:
        blocks = [
            block_vectors(block, lambda each: self.array(each)[rows], self.sizes[rows], median_area)
            for block in blocks_of(method)
        ]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)


def _keys(method: Method) -> Iterable[str]:
    return (each.key for each in measures_of(method))


def read_values(key: str, digests: Sequence[str]) -> np.ndarray:
    out = np.empty(0)
    with Cache() as cache:
        for row, stored in enumerate(cache.get_many(entries.measure_key(digest, key) for digest in digests)):
            if stored is None:
                raise NotExtracted
            values = entries.decode_values(stored)
            if row == 0:
                out = np.empty((len(digests), len(values)), values.dtype)
            elif values.itemsize > out.itemsize:
                out = out.astype(values.dtype)
            out[row] = values
    return out


def load_features(
    dataset: Dataset, method: Method, progress: Progress = silent, scheduler: str | None = None
) -> Features:
    """A dataset's features for a method, extracting whatever the cache lacks."""
    try:
        return Features(as_read(dataset)).load(method)
    except NotExtracted:
        return Features(extract(dataset, [method], progress, scheduler))


def forget_loaded() -> None:
    """Drop what this process holds in memory of the cache."""
    with _TURN:
        _MEASURES.clear()
        _VECTORS.clear()
