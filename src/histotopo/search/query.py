"""Search a dataset with one of its own images, or with one from outside."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from histotopo.datasets import known
from histotopo.errors import InputError
from histotopo.features.entries import content_digest
from histotopo.features.store import Features, image_vector
from histotopo.images.decode import UnreadableImage, decode, read_bytes
from histotopo.search.nearest import nearest
from histotopo.topology.recipe import Recipe
from histotopo.topology.vectors import Vectors


@dataclass(frozen=True, eq=False)
class Query:
    name: str
    row: int | None = None  # its row, if it is one of the dataset's images
    pixels: np.ndarray | None = field(default=None, repr=False)  # if it is not
    label: str | None = None
    patient: str | None = None
    magnification: str | None = None

    def vector(self, features: Features, recipe: Recipe) -> Vectors:
        if self.pixels is None:
            return features.vectors(recipe)[self.row]
        return image_vector(self.pixels, recipe, features.median_area)


@dataclass(frozen=True, eq=False)
class Matches:
    query: Query
    vector: Vectors
    table: pd.DataFrame  # the dataset's rows, nearest first, with `distance`; the index is their row numbers
    candidates: int
    patient_left_out: str | None

    @property
    def vote(self) -> tuple[str, int] | None:
        return vote(self.table["label"].dropna())


def vote(labels: Iterable[str]) -> tuple[str, int] | None:
    """The commonest label of a ranked list, and its count. Of tied labels, the nearest wins.

    >>> vote(["b", "a", "a", "b"])
    ('b', 2)
    """
    return next(iter(Counter(labels).most_common(1)), None)


def query_from_row(features: Features, row: int) -> Query:
    return Query(features.table["name"].iloc[row], row, None, *_facts(features.table.iloc[row]))


def query_from_bytes(features: Features, data: bytes, name: str) -> Query:
    """An image from outside. Its patient is known if the dataset holds a copy, or if its name tells."""
    try:
        pixels = decode(data)
    except UnreadableImage as error:
        raise InputError(f"Cannot read {name}: {error}.") from error
    copies = features.table[features.table["digest"] == content_digest(data)]
    if len(copies):
        return Query(name, None, pixels, *_facts(copies.iloc[0]))
    layout = features.dataset.layout
    if layout == known.BREAKHIS and (parsed := known.parse_breakhis(name)):
        return Query(name, None, pixels, None, parsed.patient, parsed.magnification)
    return Query(name, None, pixels, patient=known.kather_slide(name) if layout == known.KATHER else None)


def query_from_file(features: Features, path: Path) -> Query:
    try:
        data = read_bytes(path)
    except UnreadableImage as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    for row in np.flatnonzero(features.table["digest"] == content_digest(data)):
        if path.samefile(features.table["path"].iloc[row]):
            return query_from_row(features, int(row))
    return query_from_bytes(features, data, path.name)


def search(
    features: Features, query: Query, recipe: Recipe, k: int = 5, same_patient: bool = False
) -> Matches:
    """The k most similar images at the query's magnification, if the dataset has that one.

    The query itself is never a result, and its patient's other images only with `same_patient`.
    """
    if k < 1:
        raise InputError(f"K must be at least 1; got {k}.")
    table = features.table
    eligible = np.ones(len(table), bool)
    if query.magnification and (alike := (table["magnification"] == query.magnification).to_numpy()).any():
        eligible &= alike
    left_out = None if same_patient else query.patient
    if left_out is not None:
        eligible &= (table["patient"] != left_out).to_numpy()
    if query.row is not None:
        eligible[query.row] = False
    if not eligible.any():
        whose = " from another patient. Allow the query's own patient to see theirs" if left_out else ""
        raise InputError(f"There is no other image to compare with{whose}.")
    vector = query.vector(features, recipe)
    rows, distances = nearest(features.vectors(recipe), vector, k, eligible)
    return Matches(query, vector, table.iloc[rows].assign(distance=distances), int(eligible.sum()), left_out)


def _facts(row: pd.Series) -> list[str | None]:
    return [None if pd.isna(row[column]) else row[column] for column in ("label", "patient", "magnification")]
