"""Which rows train and which are scored. The default holds patients out."""

import hashlib
import warnings
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from histotopo.datasets.dataset import Dataset, natural_order
from histotopo.datasets.folds import COLUMN
from histotopo.datasets.labels import EXTRA
from histotopo.datasets.patients import patient_noun
from histotopo.errors import InputError, require_choice
from histotopo.evaluation.groups import codes, images_in, independent_groups, pictures
from histotopo.words import left_out_in_words, plural

SPLITS = {
    "patient": "Patients held out",
    "image": "Images 70:30, as the papers",
    "given": "The dataset's own",
}
FLATTERED = "Images were left out or relabelled after looking at predictions, which flatters these scores."
FOLDS = 5
FEW_PATIENTS = 5
_MOST_FOLDS = 10  # of a split by a column
_MOST_VALUES = 30  # of a column that is offered for that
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
    left_out: dict[str, int]  # images, for each reason

    def basis(self, dataset: Dataset) -> "Basis":
        notes, left_out = [*dataset.notes, *self.notes], dataset.left_out | self.left_out
        return Basis(self.name, self.description, notes, left_out, dataset.selection.follows_predictions)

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


@dataclass(frozen=True)
class Basis:
    """What a score rests on."""

    split: str
    description: str
    notes: list[str]
    left_out: dict[str, int]  # images, for each reason
    follows_predictions: bool = False  # whether the cohort was cleaned while looking at predictions

    @property
    def sentences(self) -> list[str]:
        return [*left_out_in_words(self.left_out), *self.notes]

    def to_json(self) -> dict[str, Any]:
        return {
            "split": self.split,
            "split_description": self.description,
            "notes": self.sentences,
            "left_out": self.left_out,
            "cleaned_after_predictions": self.follows_predictions,
        }


@dataclass
class _Log:
    notes: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)

    def without(self, table: pd.DataFrame, unfit: pd.Series | np.ndarray, why: str) -> pd.DataFrame:
        self.left_out += Counter({why: images_in(table, unfit)})
        return table[~unfit]


def available_splits(table: pd.DataFrame) -> list[str]:
    """The default comes first."""
    given = table["split"].nunique() > 1 or not table.filter(regex=FOLD_COLUMN).empty
    possible = {"patient": table["patient"].count(), "given": given, "image": True}
    return [name for name in possible if possible[name]] + [
        name
        for name in _columns(table)
        if name not in SPLITS and 1 < table[_columns(table)[name]].nunique() <= _MOST_VALUES
    ]


def _columns(table: pd.DataFrame) -> dict[str, str]:
    """Those that can be held out, each with its name in the table."""
    return {name.removeprefix(EXTRA): name for name in table if name.startswith(EXTRA) or name == "slide"}


def split_title(name: str) -> str:
    return SPLITS.get(name, f"Each {name} held out")


def make_split(table: pd.DataFrame, name: str | None = None, seed: int = 0) -> Split:
    """Copies stay on one side, as far as `table` knows of them: see `Features.with_copies`."""
    name = name or available_splits(table)[0]
    offered = [*SPLITS, *_columns(table)]
    name = next((each for each in [name, *offered] if each in offered and each.lower() == name.lower()), name)
    require_choice("split", name, dict.fromkeys(offered))
    if name in SPLITS and name not in available_splits(table):
        lack = "patient ids" if name == "patient" else "train and test folders, split column or fold files"
        raise InputError(
            f"This dataset has no {lack}, so the {name} split cannot be made. Use the image split."
        )
    log = _Log()
    labelled = log.without(table, table["label"].isna(), "no label")
    if (found := labelled["label"].unique()).size < 2:
        has = f"only one class, {found[0]}" if len(found) else "no labels"
        pooled = " once its images are pooled, since a unit with several labels has none" * (
            "images" in table
        )
        raise InputError(f"This dataset has {has}{pooled}. Training and scoring need at least two classes.")
    makers = {"patient": _by_patient, "image": _by_image, "given": _as_given}
    maker = makers.get(name, partial(_by_column, name))
    folds = _without_copies_in_training(maker(labelled, seed, log), table, log)
    used = table["label"].iloc[np.concatenate([part for fold in folds for part in fold])]
    classes = sorted(used.unique(), key=natural_order)
    labels = pd.Index(classes).get_indexer(table["label"])
    for number, fold in enumerate(folds, 1):
        if lacking := np.setdiff1d(labels[fold.test], labels[fold.train]).tolist():
            names = ", ".join(classes[index] for index in lacking)
            log.notes.append(f"Fold {number} has no training image of {names}, so it cannot get those right.")
    return Split(
        name, folds, classes, labels, describe_split(table, name, folds), log.notes, dict(log.left_out)
    )


def _without_copies_in_training(folds: list[Fold], table: pd.DataFrame, log: _Log) -> list[Fold]:
    """Where copies could not be kept on one side, those of a scored image stay out of training."""
    copies = pictures(table)
    kept, dropped, used = [], np.zeros(len(copies), bool), np.zeros(len(copies), bool)
    for train, test in folds:
        copied = np.isin(copies[train], copies[test], kind="table")
        kept.append(Fold(train[~copied], test))
        dropped[train[copied]] = used[train[~copied]] = used[test] = True
    if not kept or not all(len(fold.train) for fold in kept):
        raise InputError("The images on the two sides are copies of each other, so none can be held out.")
    if unused := images_in(table, dropped & ~used):
        log.left_out["a training copy of a scored image"] = unused
    if some := images_in(table, dropped & used):
        log.notes.append(f"Kept out of training wherever a copy of them is scored: {plural(some, 'image')}.")
    return kept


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


def _by_patient(table: pd.DataFrame, seed: int, log: _Log) -> list[Fold]:
    noun = patient_noun(table)
    table = log.without(table, table["patient"].isna(), f"no {noun} id")
    patients = table.groupby("label")["patient"].nunique()
    lone = patients.index[patients == 1]
    table = log.without(table, table["label"].isin(lone), f"of a class with one {noun}: {', '.join(lone)}")
    if len(few := patients[patients.between(2, FEW_PATIENTS - 1)]):
        listed = ", ".join(f"{label} ({count})" for label, count in few.items())
        log.notes.append(f"Classes with under {FEW_PATIENTS} {noun}s, whose scores say little: {listed}.")
    if table["label"].nunique() < 2:
        raise InputError(
            f"Holding {noun}s out needs two classes with two {noun}s each. "
            f"{' '.join(left_out_in_words(log.left_out))} "
            "The image split works, but cannot tell how results hold on unseen patients."
        )
    rows, folds = (
        table.index.to_numpy(),
        patient_folds(codes(table["label"]), independent_groups(table), seed),
    )
    return [Fold(rows[train], rows[test]) for train, test in folds]


def _by_image(table: pd.DataFrame, seed: int, log: _Log) -> list[Fold]:
    """Each picture goes to one side, with all its copies."""
    from sklearn.model_selection import train_test_split

    table = table.assign(copy=pictures(table))
    images = table.drop_duplicates("copy")["label"].value_counts()
    lone = images.index[images == 1]
    table = log.without(table, table["label"].isin(lone), f"the only picture of its class: {', '.join(lone)}")
    distinct = table.drop_duplicates("copy")
    if (classes := distinct["label"].nunique()) < 2 or distinct["label"].value_counts().min() < 2:
        raise InputError("A split needs two classes with at least two different images each.")
    size = max(classes, -(-3 * len(distinct) // 10))
    parts = train_test_split(distinct["copy"], test_size=size, stratify=distinct["label"], random_state=seed)
    return [Fold(*(table.index[table["copy"].isin(part)].to_numpy() for part in parts))]


def _by_column(name: str, table: pd.DataFrame, seed: int, log: _Log) -> list[Fold]:
    """Each value is scored in turn; or of many, a fifth. A scored patient's other images do not train."""
    column = _columns(table)[name]
    table = log.without(table, table[column].isna(), f"no {name}")
    values, people = codes(table[column]), codes(table["patient"])
    if len(np.unique(values)) < 2:
        raise InputError(f"Holding out each {name} needs at least two of them among the labelled images.")
    if values.max() < _MOST_FOLDS:
        tests = [np.flatnonzero(values == each) for each in range(values.max() + 1)]
    else:
        tests = [fold.test for fold in patient_folds(codes(table["label"]), values, seed)]
    folds = [Fold(np.flatnonzero(~np.isin(people, people[test])), test) for test in tests]
    if not all(len(fold.train) for fold in folds):
        raise InputError(
            f"One {name} has images of every {patient_noun(table)}, so no one would be left to train on."
        )
    if spanning := int((pd.Series(values).groupby(people).nunique() > 1).sum()):
        who = plural(spanning, patient_noun(table))
        log.notes.append(f"With more than one {name}, and so kept out of training wherever scored: {who}.")
    return [Fold(*(table.index.to_numpy()[part] for part in fold)) for fold in folds]


def _as_given(table: pd.DataFrame, seed: int, log: _Log) -> list[Fold]:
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
    log.without(table, ~np.any(sides, axis=(0, 1)), "in neither the training nor the scored part")
    return [Fold(table.index[train].to_numpy(), table.index[test].to_numpy()) for train, test in sides]


def describe_split(table: pd.DataFrame, name: str, folds: list[Fold]) -> str:
    patients, noun = table["patient"], patient_noun(table)
    both = {
        each
        for train, test in folds
        for each in set(patients.iloc[train].dropna().unique()) & set(patients.iloc[test].unique())
    }
    if name == "patient":
        held_out = "patients held out" if noun == "patient" else "slides held out, patients unknown"
        words = [f"{held_out}, {len(folds)} folds"]
    elif name == "image":
        words = ["by image, 70:30"]
    elif name != "given":
        words = [f"each {name} held out, {len(folds)} folds"]
    else:
        words = ["the dataset's own" if len(folds) == 1 else f"the dataset's own, {len(folds)} folds pooled"]
    if both or (name in ("image", "given") and patients.count()):
        words.append(f"{len(both):,} of {patients.nunique():,} {noun}s are on both sides")
    if name != "patient" and (noun == "slide" or not patients.count()):
        words.append("patients unknown")
    return "; ".join(words)
