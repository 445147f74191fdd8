"""Which rows train and which are scored. The default holds patients out."""

import hashlib
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from histotopo.datasets.dataset import natural_order
from histotopo.datasets.folds import COLUMN
from histotopo.errors import InputError, require_choice

SPLITS = {
    "patient": "Patients held out",
    "image": "Images 70:30, as the papers",
    "given": "The dataset's own",
}
FOLDS = 5
FEW_PATIENTS = 5
FOLD_COLUMN = rf"^{COLUMN}\d+$"

Rows = NDArray[np.intp]


class Fold(NamedTuple):
    train: Rows
    test: Rows


@dataclass(frozen=True, eq=False)
class Split:
    name: str
    folds: list[Fold]
    classes: list[str]
    labels: NDArray[np.intp]  # for every row of the table, its place in `classes`, or -1
    description: str
    notes: list[str]

    @cached_property
    def fingerprint(self) -> str:
        parts = (part.astype(np.int64).tobytes() for fold in self.folds for part in fold)
        return f"{self.name}:{hashlib.sha256(b'|'.join(parts)).hexdigest()[:32]}"

    @cached_property
    def rows(self) -> Rows:
        return np.unique(np.concatenate([part for fold in self.folds for part in fold]))

    @cached_property
    def scored(self) -> Rows:
        """Fold by fold. Official folds overlap, so a row can be here more than once."""
        return np.concatenate([fold.test for fold in self.folds])

    @cached_property
    def scored_fold(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.folds)), [len(fold.test) for fold in self.folds])


def available_splits(table: pd.DataFrame) -> list[str]:
    """The default comes first."""
    given = table["split"].nunique() > 1 or not table.filter(regex=FOLD_COLUMN).empty
    return ["patient"] * bool(table["patient"].count()) + ["given"] * given + ["image"]


def make_split(table: pd.DataFrame, name: str | None = None, seed: int = 0) -> Split:
    name = name or available_splits(table)[0]
    require_choice("split", name, SPLITS)
    if name not in available_splits(table):
        lack = "patient ids" if name == "patient" else "train and test folders, split column or fold files"
        raise InputError(
            f"This dataset has no {lack}, so the {name} split cannot be made. Use the image split."
        )
    notes: list[str] = []
    labelled = _without(table, table["label"].isna(), "have no label", notes)
    if (found := labelled["label"].unique()).size < 2:
        has = f"only one class, {found[0]}" if len(found) else "no labels"
        raise InputError(f"This dataset has {has}. Training and scoring need at least two classes.")
    maker = {"patient": _by_patient, "image": _by_image, "given": _as_given}[name]
    folds = maker(labelled, seed, notes)
    used = table["label"].iloc[np.concatenate([part for fold in folds for part in fold])]
    classes = sorted(used.unique(), key=natural_order)
    labels = pd.Index(classes).get_indexer(table["label"])
    for number, fold in enumerate(folds, 1):
        if lacking := np.setdiff1d(labels[fold.test], labels[fold.train]).tolist():
            names = _listed(classes[index] for index in lacking)
            notes.append(f"Fold {number} has no training image of {names}, so it cannot get those right.")
    return Split(name, folds, classes, labels, _description(table, name, folds), notes)


def check_split(table: pd.DataFrame, name: str | None) -> Split:
    """The split as far as the labels alone tell. It refuses what they rule out, before any image is read."""
    return make_split(table.assign(digest=table["name"]), name)


def codes(values: pd.Series) -> NDArray[np.intp]:
    """A number for each value. Each missing one is a value of its own."""
    numbers, names = pd.factorize(values)
    numbers[numbers < 0] = len(names) + np.arange((numbers < 0).sum())
    return numbers


def patient_folds(labels: np.ndarray, groups: np.ndarray, seed: int = 0, most: int = FOLDS) -> list[Fold]:
    """Positions in `labels`. There are none if no fold can be made."""
    from sklearn.model_selection import StratifiedGroupKFold

    count = min(most, len(np.unique(groups)), np.unique(labels, return_counts=True)[1].max())
    if count < 2:
        return []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
        return [Fold(*parts) for parts in splitter.split(labels, labels, groups) if all(map(len, parts))]


def _by_patient(table: pd.DataFrame, seed: int, notes: list[str]) -> list[Fold]:
    table = _without(table, table["patient"].isna(), "have no patient id", notes)
    patients = table.groupby("label")["patient"].nunique()
    if len(lone := patients.index[patients == 1]):
        table = _without(
            table, table["label"].isin(lone), f"are of a class with one patient ({_listed(lone)})", notes
        )
    if len(few := patients[patients.between(2, FEW_PATIENTS - 1)]):
        listed = _listed(f"{label} ({count})" for label, count in few.items())
        notes.append(f"Classes with under {FEW_PATIENTS} patients, whose scores say little: {listed}.")
    if table["label"].nunique() < 2:
        raise InputError(
            f"Holding patients out needs two classes with two patients each. {' '.join(notes)} "
            "The image split works, but cannot tell how results hold on unseen patients."
        )
    rows, pictures = table.index.to_numpy(), codes(table["digest"])
    # Where patients could not be kept together, the copies of a scored image at least stay out of training.
    folds = [
        Fold(rows[train[~np.isin(pictures[train], pictures[test])]], rows[test])
        for train, test in patient_folds(
            codes(table["label"]), _linked(codes(table["patient"]), pictures), seed
        )
    ]
    if not folds or not all(len(fold.train) for fold in folds):
        raise InputError("The patients' images are copies of each other, so none can be held out.")
    return folds


def _linked(patients: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """Patients who share an image are probably one person, and go together; unless that would join
    most of them, as one blank tile can."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    owns = coo_array((np.ones(len(patients)), (patients, pictures))).tocsr()
    count, group = connected_components(owns @ owns.T)
    return group[patients] if count > 1 and np.bincount(group).max() <= max(2, len(group) // 4) else patients


def _by_image(table: pd.DataFrame, seed: int, notes: list[str]) -> list[Fold]:
    from sklearn.model_selection import train_test_split

    images = table["label"].value_counts()
    lone = images.index[images == 1]
    table = _without(
        table, table["label"].isin(lone), f"are the only one of their class ({_listed(lone)})", notes
    )
    if (classes := table["label"].nunique()) < 2:
        raise InputError("A split needs two classes with at least two images each.")
    size = max(classes, -(-3 * len(table) // 10))
    parts = train_test_split(
        table.index.to_numpy(), test_size=size, stratify=table["label"], random_state=seed
    )
    return [Fold(*map(np.sort, parts))]


def _as_given(table: pd.DataFrame, seed: int, notes: list[str]) -> list[Fold]:
    official = table.filter(regex=FOLD_COLUMN)
    given = table["split"]
    if not official.empty:
        sides = [(column == "train", column == "test") for _, column in official.items()]
    elif (given == "train").any():
        scored = "test" if (given == "test").any() else "val"
        sides = [(given == "train", given == scored)]
    else:  # numbered folds: each is scored in turn
        names = sorted(given.dropna().unique(), key=natural_order)
        sides = [(given.notna() & (given != name), given == name) for name in names]
    sides = [(train, test) for train, test in sides if train.any() and test.any()]
    if not sides:
        raise InputError("The given split has no labelled images on one of its sides. Use another split.")
    _without(table, ~np.any(sides, axis=(0, 1)), "are in neither the training nor the scored part", notes)
    return [Fold(table.index[train].to_numpy(), table.index[test].to_numpy()) for train, test in sides]


def _description(table: pd.DataFrame, name: str, folds: list[Fold]) -> str:
    if name == "patient":
        return f"patients held out, {len(folds)} folds"
    how = "by image, 70:30" if name == "image" else "the dataset's own"
    if name == "given" and len(folds) > 1:
        how += f", {len(folds)} folds pooled"
    patients = table["patient"]
    if not patients.count():
        return f"{how}; patients unknown"
    both = {
        each
        for train, test in folds
        for each in set(patients.iloc[train].dropna()) & set(patients.iloc[test])
    }
    return f"{how}; {len(both):,} of {patients.nunique():,} patients are on both sides"


def _without(table: pd.DataFrame, unfit: pd.Series | np.ndarray, why: str, notes: list[str]) -> pd.DataFrame:
    if unfit.any():
        notes.append(f"Left out: {unfit.sum():,} of the images {why}.")
    return table[~unfit]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names)
