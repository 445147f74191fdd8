"""A dataset's vectors, from the cache."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from threading import Condition
from typing import Any, Self

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from histotopo.datasets.dataset import Dataset, table_digest
from histotopo.features import entries
from histotopo.features.copies import copy_numbers
from histotopo.features.extraction import NotExtracted, as_read, extract
from histotopo.features.familiarity import Familiar
from histotopo.features.measures import block_vectors
from histotopo.features.methods import CONTROLS, EMBEDDINGS_CONTROL, SIZE_CONTROL, cell_types_of
from histotopo.features.overview import APPEARANCE, Overview
from histotopo.features.presets import PRESETS, TOPOC
from histotopo.progress import Progress, silent
from histotopo.storage import snapshots
from histotopo.storage.cache import Cache
from histotopo.storage.cached_arrays import CachedArrays
from histotopo.topology.blocks import Measure, Measured, Method
from histotopo.topology.sample import MASK, Area

# Arrays are shared by everything in the process, and keyed by the content of their images.
# Past 35,000 images an array counts by its row, so that the limits grow with the dataset.
_MEASURES: LRUCache[Any, np.ndarray] = LRUCache(216 * 2**20, lambda array: array[:35_000].nbytes)
_VECTORS: LRUCache[Any, np.ndarray] = LRUCache(176 * 2**20, lambda array: array[:35_000].nbytes)
_ROWS_AT_ONCE = 10_000
_TURN = Condition()  # visitors who want the same array wait for one of them to make it


class Features:
    """The vectors of a dataset that has been through `extract`, in the order of its table."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = self.rows = dataset  # they differ where images are pooled
        self.table = dataset.table
        self.sizes = self.table[["width", "height"]].to_numpy(np.int64)
        self._present: set[str] = set()
        dataset.memo["features"] = self

    @cached_property
    def areas(self) -> np.ndarray:
        """Inside their masks."""
        return self.array(Area(False))[:, 0] if MASK in self.rows.side_inputs else self.sizes.prod(axis=1)

    @cached_property
    def median_area(self) -> float:
        return float(np.median(self.areas))

    @property
    def unit(self) -> str:
        return self.dataset.selection.unit

    def row_of(self, image: int) -> int | None:
        """The row that holds one of the dataset's images."""
        return image

    @cached_property
    def fingerprint(self) -> str:
        """Names the images' content and order."""
        return hashlib.sha256("".join(entries.identities(self.table)).encode()).hexdigest()[:32]

    @cached_property
    def labelling(self) -> str:
        """Names the images together with all that a score depends on."""
        return table_digest(self.table.drop(columns=["path", "name", "stamp"]))

    @cached_property
    def copies(self) -> np.ndarray:
        """For each image, a number that it shares with its copies, exact or near."""
        found = CachedArrays("copies1", self.fingerprint).ensure(
            lambda: {"numbers": copy_numbers(self.array(Overview()), self.table["digest"])}
        )
        return found["numbers"]

    @cached_property
    def with_copies(self) -> pd.DataFrame:
        """The table, with `copies` as the column `copy`. Splits and intervals need it."""
        return self.table.assign(copy=self.copies)

    @property
    def appearances(self) -> np.ndarray:
        return self.array(Overview())[:, APPEARANCE].astype(np.float32)

    def familiar(self, rows: np.ndarray | None = None) -> Familiar:
        """What its images look like; or some of them."""

        def fitted() -> dict[str, np.ndarray]:
            some = slice(None) if rows is None else rows
            owners = pd.factorize(self.table["patient"])[0]
            owners = np.where(owners < 0, len(owners) + self.copies, owners)
            found = Familiar.fit(self.appearances[some], self.table["label"].iloc[some], owners[some])
            return {"appearances": found.appearances, "limit": np.array(found.limit)}

        found = fitted() if rows is not None else CachedArrays("familiar1", self.labelling).ensure(fitted)
        return Familiar(found["appearances"], float(found["limit"]))

    @cached(_MEASURES, key=lambda self, measure: (self.fingerprint, measure.key), condition=_TURN)
    def array(self, measure: Measure) -> np.ndarray:
        """(images, values). Raises NotExtracted if the cache lacks any of them."""
        try:
            return read_values(measure.key, entries.identities(self.table, measure))
        except NotExtracted:
            self._present.discard(measure.key)
            raise

    def has(self, measures: Iterable[Measure]) -> bool:
        """Whether the cache holds these for every image, without loading them."""
        for measure in measures:
            if (key := measure.key) in self._present:
                continue
            with Cache() as cache:
                if not all(
                    entries.measure_key(digest, key) in cache
                    for digest in entries.identities(self.table, measure)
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
        return self.scaled_to(method, None)

    @cached(_VECTORS, key=lambda self, method: (self.fingerprint, method, *_keys(method)), condition=_TURN)
    def vectors(self, method: Method) -> np.ndarray:
        """Counts scaled to the median area, for bands, maps, search and models. Read-only."""
        if len(self.table) >= snapshots.FEWEST_ROWS and self.unit == "image":
            if method in PRESETS.values():
                return self._snapshot(method).ensure(len(self.table), lambda: self._in_parts(method))
            for index, curve in enumerate(TOPOC.curves):
                if method == TOPOC.only(curve) and self._snapshot(TOPOC).path.exists():
                    return self.vectors(TOPOC)[:, index * TOPOC.points : (index + 1) * TOPOC.points]
        vectors = self.scaled_to(method, self.median_area)
        vectors.flags.writeable = False
        return vectors

    def _snapshot(self, method: Method) -> snapshots.Snapshot:
        return snapshots.Snapshot("vectors1", self.fingerprint, method.to_json(), list(_keys(method)))

    def _in_parts(self, method: Method) -> Iterator[np.ndarray]:
        """The `vectors`, without ever holding everyone's counts."""
        for start in range(0, len(self.table), _ROWS_AT_ONCE):
            yield np.hstack(
                block_vectors(method, self._unheld(slice(start, start + _ROWS_AT_ONCE), self.median_area))
            )

    def _unheld(self, rows: slice, median_area: float | None = None) -> Measured:
        table = self.table[rows]
        return Measured(
            lambda each: read_values(each.key, entries.identities(table, each)),
            self.sizes[rows],
            self.areas[rows],
            median_area,
        )

    def sample(self, method: Method, most: int) -> np.ndarray:
        """The `vectors` of evenly spaced images, without making everyone else's."""
        return self.scaled_to(method, self.median_area, slice(None, None, -(-len(self.table) // most)))

    def widths(self, method: Method) -> list[int]:
        """The number of features in each block."""
        return [vectors.shape[1] for vectors in block_vectors(method, self._unheld(slice(1)))]

    @property
    def controls(self) -> dict[str, Method]:
        """By title."""
        own = EMBEDDINGS_CONTROL if "embeddings" in self.rows.side_inputs else {}
        return CONTROLS | own | (SIZE_CONTROL if self.sizes_differ else {})

    @property
    def sizes_differ(self) -> bool:
        return bool((self.sizes != self.sizes[0]).any())

    def scaled_to(self, method: Method, median_area: float | None, rows: slice = slice(None)) -> np.ndarray:
        """With counts scaled to any area, such as a run's."""
        blocks = block_vectors(
            method,
            Measured(lambda each: self.array(each)[rows], self.sizes[rows], self.areas[rows], median_area),
        )
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)


def _keys(method: Method) -> Iterable[str]:
    return (each.key for each in method.measures)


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


def as_features(read: Dataset) -> Features:
    """Of a dataset that has been through `extract`, by its unit."""
    from histotopo.features.pooled import PooledFeatures

    return Features(read) if read.selection.unit == "image" else PooledFeatures(read)


def extracted(
    dataset: Dataset, methods: Iterable[Method], progress: Progress = silent, scheduler: str | None = None
) -> Features:
    return as_features(extract(dataset, methods, progress, scheduler))


def features_of(dataset: Dataset) -> Features:
    """Raises NotExtracted until every file has been read. It opens no image."""
    if "features" not in dataset.memo:
        dataset.memo["features"] = as_features(as_read(dataset))
    return dataset.memo["features"]


def load_features(
    dataset: Dataset, method: Method, progress: Progress = silent, scheduler: str | None = None
) -> Features:
    """A dataset's features for a method, extracting whatever the cache lacks."""
    try:
        return features_of(dataset).load(method)
    except NotExtracted:
        dataset.require_cell_types(cell_types_of(method))
        dataset.memo["features"] = extracted(dataset, [method], progress, scheduler)
        return dataset.memo["features"]


def forget_loaded() -> None:
    """Drop what this process holds in memory of the cache."""
    with _TURN:
        _MEASURES.clear()
        _VECTORS.clear()
