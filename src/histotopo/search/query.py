"""Search a dataset with one of its own images, or with one from outside."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from histotopo.datasets.locations import read_row
from histotopo.datasets.opening import open_source
from histotopo.datasets.patients import id_key, known_to
from histotopo.datasets.public_names import BREAKHIS, parse_breakhis
from histotopo.errors import InputError
from histotopo.evaluation.retrieval import votes
from histotopo.features.copies import copies_of
from histotopo.features.entries import pixel_digest
from histotopo.features.given_images import require_side_inputs
from histotopo.features.measures import image_vectors
from histotopo.features.overview import Overview
from histotopo.features.store import Features
from histotopo.search.eligibility import ANY, Identities, identities, may_be_neighbours
from histotopo.search.nearest import as_distances, distance_sums, nearest
from histotopo.search.space import placed
from histotopo.topology.blocks import Method
from histotopo.topology.sample import Sample
from histotopo.topology.vectors import Vectors

_TILES_PER_SLIDE = 5


@dataclass(frozen=True, eq=False)
class Query:
    name: str
    digest: str
    row: int | None = None  # its row, if it is one of the dataset's images
    sample: Sample | None = field(default=None, repr=False)  # if it is not
    label: str | None = None
    patient: str | None = None
    magnification: str | None = None
    origin: str | None = None  # the name of another dataset that it is from
    twin: int | None = None  # a row that holds a copy of it

    @property
    def dataset_name(self) -> str | None:
        """Its name in the dataset. An image from outside has none."""
        return self.name if self.sample is None else None

    @property
    def is_upload(self) -> bool:
        return self.sample is not None and self.origin is None

    def mismatches(self, labels: pd.Series) -> pd.Series:
        """Which results are known to be of another class."""
        return labels.notna() & (labels != self.label) & (self.label is not None)

    def vector(self, features: Features, method: Method) -> Vectors:
        if self.sample is None:
            return features.compact(method)[self.row].astype(np.float32)
        require_side_inputs([method], features.rows.side_inputs, self.sample.side)
        return image_vectors([self.sample], method, features.median_area)[0]

    def read(self, features: Features) -> Sample:
        return self.sample or read_row(features.table, self.row or 0)

    def eligible(self, features: Features, same_patient: bool) -> np.ndarray:
        """The images at the query's magnification, if there are any; never the query itself; and its
        patient's other images, or its copies, only with `same_patient`."""
        known = identities(features)

        def code(column: str, value: str | None) -> int:
            rows = np.flatnonzero(features.table[column] == value)
            return getattr(known, column)[rows[0]] if len(rows) else ANY

        # Where nothing is known of an image from outside, finding its copy is what a search is for.
        twin = self.row if self.row is not None else self.twin if self.patient else None
        picture = ANY if same_patient or twin is None else known.picture[twin]
        asked = [[code("patient", self.patient)], [picture], [code("magnification", self.magnification)]]
        (eligible,) = may_be_neighbours(Identities(*np.array(asked)), known, same_patient)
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


def query_from_outside(features: Features, sample: Sample, name: str, patient: str | None = None) -> Query:
    """Its patient is the one given; or is known if the dataset holds a copy of it, or if its name tells."""
    table, query = features.table, Query(name, pixel_digest(sample.rgb), sample=sample)
    twins = np.flatnonzero(table["digest"] == query.digest)
    if not len(twins) and table["patient"].count():
        twins = np.flatnonzero(copies_of(Overview().compute(sample), features.sketches))
    if len(twins):
        query = Query(name, query.digest, None, sample, *_facts(table.iloc[twins[0]]), twin=int(twins[0]))
    else:
        parsed = parse_breakhis(name) if features.dataset.layout == BREAKHIS else None
        named = known_to(table, pd.DataFrame({"name": [name], "patient": [None]}, dtype="str")).dropna()
        query = replace(
            query, patient=next(iter(named), None), magnification=parsed.magnification if parsed else None
        )
    return with_patient(features, query, patient)


def with_patient(features: Features, query: Query, patient: str | None) -> Query:
    if patient is None:
        return query
    ids = {id_key(each): each for each in features.table["patient"].dropna().unique()}
    if id_key(patient) not in ids:
        raise InputError(f"This dataset has no patient {patient}.")
    return replace(query, patient=ids[id_key(patient)])


def query_from_elsewhere(features: Features, row: pd.DataFrame, origin: str, same_ids: bool = False) -> Query:
    """One row of another dataset. Equal patient ids are one person only as `known_to` has it."""
    query = query_from_outside(features, read_row(row, 0), row["name"].iloc[0])
    label, _, magnification = _facts(row.iloc[0])
    return replace(
        query,
        origin=origin,
        label=query.label or (label if label in features.dataset.classes else None),
        patient=query.patient or next(iter(known_to(features.table, row, same_ids).dropna()), None),
        magnification=query.magnification or magnification,
    )


def query_from_file(features: Features, sample: Sample, path: Path, patient: str | None = None) -> Query:
    for row in np.flatnonzero(features.table["digest"] == pixel_digest(sample.rgb)):
        if path.resolve() == Path(features.table["path"].iloc[row]).resolve():
            return query_from_row(features, int(row))
    query, dataset = query_from_outside(features, sample, path.name, patient), features.dataset
    # It can be filtered out, or be a whole slide, and still have a patient here.
    if query.patient is None and path.resolve().is_relative_to(dataset.root):
        whole = open_source(dataset.selection.source).table
        if len(own := whole[_in_file(whole, path)]):
            return replace(query, patient=_facts(own.iloc[0])[1])
    return query


def query_from_unit(features: Features, given: str) -> Query | None:
    """The slide or patient that has this name, this file, or this image."""
    images = features.dataset.table
    own = (images[features.unit] == given) | _in_file(images, Path(given))
    row = features.row_of(int(own.argmax())) if own.any() else None
    return None if row is None else query_from_row(features, row)


def _in_file(table: pd.DataFrame, path: Path) -> pd.Series:
    """The rows that are this image, or tiles of this slide."""
    file = str(path.resolve())
    return (table["path"] == file) | table["path"].str.startswith(f"{file}#")


def search(
    features: Features, query: Query, method: Method, k: int = 5, same_patient: bool = False
) -> Matches:
    """The k most similar of the images that are eligible for the query."""
    if k < 1:
        raise InputError(f"K must be at least 1; got {k}.")
    eligible = require_any(query.eligible(features, same_patient), query, same_patient)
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
    if "slide" not in features.dataset.columns:
        raise InputError("This dataset has no slides to rank.")
    eligible = require_any(query.eligible(features, same_patient), query, same_patient)
    distances, rows = distances_to(features, query, method), np.flatnonzero(eligible)
    of_slides = (rows[each] for each in features.table[["slide"]][eligible].groupby("slide").indices.values())
    chosen = [
        row for own in of_slides for row in own[distances[own].argsort(kind="stable")[:_TILES_PER_SLIDE]]
    ]
    best = features.table.iloc[chosen].assign(distance=distances[chosen])
    slides = best.groupby("slide", as_index=False).agg(
        {"label": "first", "patient": "first", "distance": "mean"}
    )
    mixed = features.table.groupby("slide")["label"].nunique() > 1
    slides["label"] = slides["label"].mask(slides["slide"].map(mixed))
    return slides.nsmallest(k, "distance")


def require_any(eligible: np.ndarray, query: Query, same_patient: bool) -> np.ndarray:
    if not eligible.any():
        if query.patient and not same_patient:
            raise InputError(
                "There is no image from another patient. Allow the query's own patient to see theirs."
            )
        raise InputError("There is no other image to compare with.")
    return eligible


def _facts(row: pd.Series) -> tuple[str | None, str | None, str | None]:
    known = row.dropna()
    return known.get("label"), known.get("patient"), known.get("magnification")
