"""Search a dataset with one of its own images, or with one from outside."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from histotopo.datasets import known
from histotopo.errors import InputError
from histotopo.evaluation.retrieval import votes
from histotopo.features.entries import pixel_digest
from histotopo.features.measures import image_blocks
from histotopo.features.methods import Method
from histotopo.features.store import Features
from histotopo.images.decode import read_image
from histotopo.search.nearest import as_distances, distance_sums, nearest
from histotopo.search.space import placed
from histotopo.topology.vectors import Vectors

_TILES_PER_SLIDE = 5


@dataclass(frozen=True, eq=False)
class Query:
    name: str
    digest: str
    row: int | None = None  # its row, if it is one of the dataset's images
    pixels: np.ndarray | None = field(default=None, repr=False)  # if it is not
    label: str | None = None
    patient: str | None = None
    magnification: str | None = None
    origin: str | None = None  # the name of another dataset that it is from

    @property
    def dataset_name(self) -> str | None:
        """Its name in the dataset. An image from outside has none."""
        return self.name if self.pixels is None else None

    @property
    def is_upload(self) -> bool:
        return self.pixels is not None and self.origin is None

    def mismatches(self, labels: pd.Series) -> pd.Series:
        """Which results are known to be of another class."""
        return labels.notna() & (labels != self.label) & (self.label is not None)

    def vector(self, features: Features, method: Method) -> Vectors:
        if self.pixels is None:
            return features.vectors(method)[self.row]
        return np.hstack(image_blocks([self.pixels], method, features.median_area))[0]

    def read(self, features: Features) -> np.ndarray:
        return read_image(features.table["path"].iloc[self.row]) if self.pixels is None else self.pixels

    def eligible(self, table: pd.DataFrame, same_patient: bool) -> np.ndarray:
        """The images at the query's magnification, if there are any; never the query itself, and its
        patient's others, or copies of it under another patient, only with `same_patient`."""
        eligible = np.ones(len(table), bool)
        if self.magnification and (alike := (table["magnification"] == self.magnification).to_numpy()).any():
            eligible &= alike
        if not same_patient and self.patient is not None:
            eligible &= ((table["patient"] != self.patient) & (table["digest"] != self.digest)).to_numpy()
        if self.row is not None:
            eligible[self.row] = False
        return eligible


@dataclass(frozen=True, eq=False)
class Matches:
    query: Query
    vector: Vectors
    table: pd.DataFrame  # the dataset's rows, nearest first, with `distance`; the index is their row numbers
    candidates: int
    patient_left_out: str | None
    weights: tuple[float, ...]  # of the method's blocks

    @property
    def vote(self) -> tuple[str, int] | None:
        """The commonest label, and its count."""
        found, names = pd.factorize(self.table["label"])
        if not len(names):
            return None
        winner = votes(found[None])[0]
        return names[winner], int((found == winner).sum())


def query_from_row(features: Features, row: int) -> Query:
    image = features.table.iloc[row]
    return Query(image["name"], image["digest"], row, None, *_facts(image))


def query_from_pixels(features: Features, pixels: np.ndarray, name: str) -> Query:
    """An image from outside. Its patient is known if the dataset holds a copy, or if its name tells."""
    query = Query(name, pixel_digest(pixels), pixels=pixels)
    copies = features.table[features.table["digest"] == query.digest]
    if len(copies):
        return Query(name, query.digest, None, pixels, *_facts(copies.iloc[0]))
    layout = features.dataset.layout
    if layout == known.BREAKHIS and (parsed := known.parse_breakhis(name)):
        return replace(query, patient=parsed.patient, magnification=parsed.magnification)
    return replace(query, patient=known.kather_slide(name) if layout == known.KATHER else None)


def query_from_elsewhere(features: Features, image: pd.Series, origin: str) -> Query:
    """A row of another dataset. Where this one has the same patient id, it is taken for the same person."""
    query = query_from_pixels(features, read_image(image["path"]), image["name"])
    label, patient, magnification = _facts(image)
    return replace(
        query,
        origin=origin,
        label=query.label or (label if label in features.dataset.classes else None),
        patient=query.patient or patient,
        magnification=query.magnification or magnification,
    )


def query_from_file(features: Features, path: Path) -> Query:
    query = query_from_pixels(features, read_image(path), path.name)
    for row in np.flatnonzero(features.table["digest"] == query.digest):
        if path.samefile(features.table["path"].iloc[row]):
            return query_from_row(features, int(row))
    return query


def search(
    features: Features, query: Query, method: Method, k: int = 5, same_patient: bool = False
) -> Matches:
    """The k most similar of the images that are eligible for the query."""
    if k < 1:
        raise InputError(f"K must be at least 1; got {k}.")
    eligible = require_any(query.eligible(features.table, same_patient), query, same_patient)
    space, points = placed(features, method, query.row)
    vector = query.vector(features, method)
    rows, distances = nearest(points, space.place(vector), k, eligible, space.distance)
    table = features.table.iloc[rows].assign(distance=distances)
    return Matches(
        query, vector, table, int(eligible.sum()), None if same_patient else query.patient, space.weights
    )


def distances_to(features: Features, query: Query, method: Method) -> np.ndarray:
    """Of every image."""
    space, points = placed(features, method, query.row)
    return as_distances(
        distance_sums(points, space.place(query.vector(features, method)), space.distance), space.distance
    )


def rank_slides(
    features: Features, query: Query, method: Method, k: int = 5, same_patient: bool = False
) -> pd.DataFrame:
    """The k slides whose nearest few tiles lie nearest on average."""
    if "slide" not in features.table:
        raise InputError("Only a dataset made by `histotopo tile` has slides to rank.")
    eligible = require_any(query.eligible(features.table, same_patient), query, same_patient)
    tiles = features.table[["slide", "label", "patient"]].assign(
        distance=distances_to(features, query, method)
    )[eligible]
    best = tiles.sort_values("distance", kind="stable").groupby("slide").head(_TILES_PER_SLIDE)
    slides = best.groupby("slide", as_index=False).agg(
        {"label": "first", "patient": "first", "distance": "mean"}
    )
    return slides.nsmallest(k, "distance")


def require_any(eligible: np.ndarray, query: Query, same_patient: bool) -> np.ndarray:
    if not eligible.any():
        whose = " from another patient. Allow the query's own patient to see theirs"
        raise InputError(
            f"There is no other image to compare with{whose * bool(query.patient and not same_patient)}."
        )
    return eligible


def _facts(row: pd.Series) -> tuple[str | None, str | None, str | None]:
    known = row.dropna()
    return known.get("label"), known.get("patient"), known.get("magnification")
