"""A dataset's slides or patients as its rows. Their images are pooled without looking at a label."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from histotopo.datasets.dataset import Dataset
from histotopo.datasets.side_inputs import SIDE
from histotopo.datasets.tiles import central
from histotopo.features.bundles import WHOLE, Bundle
from histotopo.features.store import Features
from histotopo.progress import Progress
from histotopo.topology.blocks import Measure, Method
from histotopo.topology.recipe import Recipe
from histotopo.words import plural


class PooledFeatures(Features):
    """A unit's vector is the mean of its images'. Its `path` and `name` are those of its `central` image.

    `dataset` still has a row for each image. A column on which a unit's images differ is missing for it.
    """

    def __init__(self, dataset: Dataset) -> None:
        unit = dataset.selection.unit
        self.images = Features(dataset.unpooled)
        table = self.images.table
        self.units = pd.factorize(table[unit])[0]  # for each image, its unit's row; or -1
        self.members = [rows for key, rows in sorted(table.groupby(self.units).indices.items()) if key >= 0]
        self._shown = np.array([central(table, rows) for rows in self.members])
        pooled = table.iloc[self._shown].reset_index(drop=True)
        facts = table.select_dtypes("str").columns.difference(
            ["path", "name", "stamp", "digest", *table.filter(regex=f"^{SIDE}")]
        )
        groups = table.groupby(self.units)
        varied = groups[facts].nunique().loc[0:] > 1
        pooled[facts] = groups[facts].first().loc[0:].mask(varied)
        pooled["digest"] = [
            hashlib.sha256("".join(sorted(table["digest"].iloc[rows].tolist())).encode()).hexdigest()[:32]
            for rows in self.members
        ]
        pooled["images"] = list(map(len, self.members))
        notes = [f"Each of the {plural(len(pooled), unit)} is one row, which pools its images."]
        if mixed := dataset.mixed_units:
            notes.append(f"With several labels, and so not scored: {plural(mixed, unit)}.")
        if lacking := int((self.units < 0).sum()):
            notes.append(f"Without a {unit}, and so left out: {plural(lacking, 'image')}.")
        super().__init__(replace(dataset, table=pooled))
        self.dataset = replace(dataset, remarks=tuple(dict.fromkeys([*dataset.remarks, *notes])))
        self.dataset.memo["features"] = dataset.memo["features"] = self
        self.median_area = self.images.median_area

    @property
    def bundles(self) -> list[Bundle]:
        return [WHOLE]

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.images.fingerprint.encode() + self.units.tobytes()).hexdigest()[:32]

    @cached_property
    def copies(self) -> np.ndarray:
        """Units are copies of each other where most of one's images are copies of the other's."""
        from histotopo.features.copies import joined

        pictures = pd.DataFrame({"unit": self.units, "picture": self.images.copies}).query("unit >= 0")
        pictures["first"] = pictures.groupby("picture")["unit"].transform("first")
        shared = pictures.groupby("unit")["first"].value_counts(normalize=True)
        return joined(len(self.table), np.array(shared.index[shared > 0.5].tolist(), int).reshape(-1, 2))

    @property
    def appearances(self) -> np.ndarray:
        each = self.images.appearances
        return np.array([np.median(each[rows], axis=0) for rows in self.members])

    def array(self, measure: Measure) -> np.ndarray:  # type: ignore[override]
        return self.images._read(measure, self._shown)

    def has(self, measures: Iterable[Measure]) -> bool:
        return self.images.has(measures)

    def gather(self, methods: Sequence[Method], progress: Progress) -> None:
        self.images.gather(methods, progress)

    def widths(self, method: Method) -> list[int]:
        return self.images.widths(method)

    @property
    def sizes_differ(self) -> bool:
        return self.images.sizes_differ

    def on_images(self, rows: np.ndarray) -> np.ndarray:
        return np.append(rows, False)[self.units]

    def row_of(self, image: int) -> int | None:
        return int(self.units[image]) if self.units[image] >= 0 else None

    def scaled_to(self, method: Method, median_area: float | None, rows: slice = slice(None)) -> np.ndarray:
        from histotopo.features.means import group_sums

        if isinstance(method, Recipe) and median_area == self.median_area:
            sums = group_sums(self.units, self.images.compact(method))
        else:
            sums, start = np.zeros((len(self.table), sum(self.widths(method)))), 0
            for part in self.images.in_parts(method, median_area):
                found = group_sums(self.units[start : (start := start + len(part))], part)
                sums[: len(found)] += found
        return (sums / self.table[["images"]].to_numpy()).astype(np.float32)[rows]
