"""A dataset's vectors, from the cache."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from threading import Condition
from typing import Any, Self

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from histotopo.datasets.dataset import Dataset, table_digest
from histotopo.features import entries
from histotopo.features.bundles import WHOLE, Bundle, bundles_of, narrowed, stacked
from histotopo.features.copies import copy_numbers, remembered_copy_numbers, sketches_of
from histotopo.features.extraction import NotExtracted, as_read, extract
from histotopo.features.familiarity import Familiar
from histotopo.features.measures import block_vectors
from histotopo.features.methods import (
    CONTROLS,
    EMBEDDINGS_CONTROL,
    MASKED_CONTROLS,
    SIZE_CONTROL,
    cell_types_of,
)
from histotopo.features.overview import APPEARANCE, Overview
from histotopo.features.presets import PAPERS, PRESETS, TOPOC
from histotopo.progress import Progress, Step, silent, slices, threaded
from histotopo.storage.cache import Cache
from histotopo.storage.cached_arrays import NOT_CACHED, Arrays, CachedArrays
from histotopo.topology.blocks import Measure, Measured, Method
from histotopo.topology.sample import MASK, Area

# Arrays are shared by everything in the process, and keyed by the content of their images.
# Past 35,000 images an array counts by its row, so that the limits grow with the dataset.
_MEASURES: LRUCache[Any, np.ndarray] = LRUCache(216 * 2**20, lambda array: array[:35_000].nbytes)
_VECTORS: LRUCache[Any, np.ndarray] = LRUCache(176 * 2**20, lambda array: 4 * array[:35_000].size)
_MOST_HELD = 1_200_000  # images times measures. Past that, counts are read again for each new setting.
_ROWS_AT_ONCE = 100_000
_TURN = Condition()  # visitors who want the same array wait for one of them to make it


class Features:
    """The vectors of a dataset that has been through `extract`, in the order of its table."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = self.rows = dataset  # they differ where images are pooled
        self.table = dataset.table
        self.sizes = self.table[["width", "height"]].to_numpy(np.int64)
        self._present: set[str] = set()
        self._widths: dict[Any, list[int]] = {}
        dataset.memo["features"] = self

    @property
    def bundles(self) -> list[Bundle]:
        return bundles_of(self.rows)

    @property
    def is_large(self) -> bool:
        return self.bundles[0].name is not None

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

    @cached_property
    def images(self) -> "Features":
        """With a row for each image."""
        return self

    def on_images(self, rows: np.ndarray) -> np.ndarray:
        """A mask of its rows, as a mask of `images`."""
        return rows

    def row_of(self, image: int) -> int | None:
        """The row that holds one of the dataset's images."""
        return image

    @cached_property
    def fingerprint(self) -> str:
        """Names the images' content and order."""
        digest = hashlib.sha256()
        for rows in slices(len(self.table), _ROWS_AT_ONCE):
            digest.update("".join(entries.identities(self.table[rows])).encode())
        return digest.hexdigest()[:32]

    @cached_property
    def labelling(self) -> str:
        """Names the images together with all that a score depends on."""
        return table_digest(self.table.drop(columns=["path", "name", "stamp"]))

    @cached_property
    def copies(self) -> np.ndarray:
        """For each image, a number that it shares with its copies, exact or near."""
        return self._copies(silent)

    def _copies(self, progress: Progress) -> np.ndarray:
        def sketches(rows: np.ndarray | None) -> np.ndarray:
            return self.sketches if rows is None else sketches_of(self._read(Overview(), rows))

        def numbers() -> np.ndarray:
            if not self.is_large:
                return copy_numbers(self.sketches, self.table["digest"])
            return remembered_copy_numbers(str(self.rows.root), sketches, self.table["digest"], progress)

        return CachedArrays("copies1", self.fingerprint).ensure(lambda: {"numbers": numbers()})["numbers"]

    @cached_property
    def with_copies(self) -> pd.DataFrame:
        """The table, with `copies` as the column `copy`. Splits and intervals need it."""
        return self.table.assign(copy=self.copies)

    @property
    def appearances(self) -> np.ndarray:
        return self._of_overviews("appearances1", lambda each: each[:, APPEARANCE].astype(np.float32))

    @property
    def sketches(self) -> np.ndarray:
        return self._of_overviews("sketches1", sketches_of)

    def _of_overviews(self, kind: str, part: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        def values(bundle: Bundle) -> np.ndarray:
            read = self._read if self.is_large else self._held
            return bundle.cached(kind).ensure(lambda: {kind: part(read(Overview(), bundle.rows))})[kind]

        return stacked(threaded(values, self.bundles), len(self.table))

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
        return stacked((self._read(measure, each.rows) for each in self.bundles), len(self.table))

    def _held(self, measure: Measure, rows: slice) -> np.ndarray:
        return self.array(measure)[rows]

    def _read(self, measure: Measure, rows: slice | np.ndarray) -> np.ndarray:
        try:
            return read_values(measure.key, entries.identities(self.table.iloc[rows], measure))
        except NotExtracted:
            self._present.discard(measure.key)
            for bundle in self.bundles:
                if isinstance(rows, slice) and bundle.rows == rows:  # a value may have been damaged
                    bundle.mark(bundle.complete - {measure.key})
            raise

    def has(self, measures: Iterable[Measure]) -> bool:
        """Whether the cache holds these for every image, without loading them."""
        if not (asked := {each.key: each for each in measures if each.key not in self._present}):
            return True
        with Cache() as cache:
            for bundle in self.bundles:
                for key in asked.keys() - bundle.complete:
                    images = entries.identities(self.table[bundle.rows], asked[key])
                    if not all(entries.measure_key(digest, key) in cache for digest in images):
                        return False
                    bundle.mark(bundle.complete | {key})
        self._present.update(asked)
        return True

    def load(self, method: Method) -> Self:
        """Raises NotExtracted unless the method's vectors can be made."""
        self.compact(method)
        return self

    def raw_vectors(self, method: Method) -> np.ndarray:
        """Counts as they are: what `BettiFeatures` gives."""
        return self.scaled_to(method, None)

    @cached(_VECTORS, key=lambda self, method: (self.fingerprint, method, *_keys(method)), condition=_TURN)
    def vectors(self, method: Method) -> np.ndarray:
        """Counts scaled to the median area, for bands, maps, search and models. Read-only."""
        vectors = self.scaled_to(method, self.median_area)
        vectors.flags.writeable = False
        return vectors

    def compact(self, method: Method) -> np.ndarray:
        """The `vectors`; for a large dataset, in 16 bits if that loses nothing. Beware of their overflow."""
        if not self.is_large:
            return self.vectors(method)
        for index, curve in enumerate(TOPOC.curves):
            if method == TOPOC.only(curve):
                with suppress(NotExtracted):  # the other channels may not be
                    return self._compact(TOPOC)[:, index * TOPOC.points : (index + 1) * TOPOC.points]
        return self._compact(method)

    @cached(
        _VECTORS, key=lambda self, method: (self.fingerprint, method, *_keys(method), 16), condition=_TURN
    )
    def _compact(self, method: Method) -> np.ndarray:
        vectors = stacked(self.in_parts(method, self.median_area), len(self.table))
        vectors.flags.writeable = False
        return vectors

    def in_parts(self, method: Method, median_area: float | None) -> Iterator[np.ndarray]:
        """All its vectors, some rows at a time, and `narrowed`. Those of a preset are cached."""

        def vectors(bundle: Bundle) -> np.ndarray:
            def made() -> Arrays:
                return {"vectors": narrowed(self._made(method, median_area, bundle.rows))}

            unscaled = method in PAPERS.values() and (self.areas[bundle.rows] == median_area).all()
            basis = method.to_json(), list(_keys(method)), None if unscaled else median_area
            with Cache():
                stored = bundle.cached("vectors2", *basis) if method in PRESETS.values() else NOT_CACHED
                return stored.ensure(made)["vectors"]

        return threaded(vectors, [WHOLE] if self._holds(method) else self.bundles)

    def _holds(self, method: Method) -> bool:
        """Counts stay in memory for the sliders, unless they are too many, or a preset's cache serves."""
        few = len(self.table) * len(method.measures) <= _MOST_HELD
        return not self.is_large or (few and method not in PRESETS.values())

    def _made(self, method: Method, median_area: float | None, rows: slice) -> np.ndarray:
        blocks = self._blocks(method, median_area, rows, self._held if self._holds(method) else self._read)
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    def _blocks(
        self,
        method: Method,
        median_area: float | None,
        rows: slice,
        read: Callable[[Measure, slice], np.ndarray],
    ) -> list[np.ndarray]:
        images = Measured(lambda each: read(each, rows), self.sizes[rows], self.areas[rows], median_area)
        return block_vectors(method, images)

    def sample(self, method: Method, most: int) -> np.ndarray:
        """The `vectors` of evenly spaced images, without making everyone else's."""
        return self.scaled_to(method, self.median_area, slice(None, None, -(-len(self.table) // most)))

    def widths(self, method: Method) -> list[int]:
        """The number of features in each block."""
        if (key := (method, *_keys(method))) not in self._widths:
            with Cache():
                self._widths[key] = [
                    each.shape[1] for each in self._blocks(method, None, slice(1), self._read)
                ]
        return list(self._widths[key])

    @property
    def controls(self) -> dict[str, Method]:
        """By title."""
        own = EMBEDDINGS_CONTROL if "embeddings" in self.rows.side_inputs else {}
        masked = MASKED_CONTROLS if MASK in self.rows.side_inputs else {}
        return CONTROLS | masked | own | (SIZE_CONTROL if self.sizes_differ else {})

    @property
    def sizes_differ(self) -> bool:
        return bool((self.sizes != self.sizes[0]).any())

    def scaled_to(self, method: Method, median_area: float | None, rows: slice = slice(None)) -> np.ndarray:
        """With counts scaled to any area, such as a run's."""
        if not self.is_large or rows != slice(None):
            return self._made(method, median_area, rows)
        parts = self.in_parts(method, median_area)
        return stacked((each.astype(np.float32) for each in parts), len(self.table))

    def gather(self, methods: Sequence[Method], progress: Progress) -> None:
        """Cache now what a large dataset's first page would have to wait for."""
        if not self.is_large:
            return
        for name, method in PRESETS.items():
            for done, _ in enumerate(self.in_parts(method, self.median_area) if method in methods else ()):
                progress(Step(f"Gathering the {name} vectors", done, len(self.bundles)))
        self._copies(progress)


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
    dataset: Dataset,
    methods: Sequence[Method],
    progress: Progress = silent,
    scheduler: str | None = None,
    more: Iterable[Measure] = (),
) -> Features:
    features = as_features(extract(dataset, methods, progress, scheduler, more))
    features.gather(methods, progress)
    return features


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
