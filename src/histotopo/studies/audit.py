"""What in a dataset can make a score untrustworthy."""

from collections.abc import Iterator
from dataclasses import dataclass
from threading import Condition
from typing import Any

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from histotopo.datasets.dataset import Dataset
from histotopo.evaluation.splits import FEW_PATIENTS, FOLD_COLUMN
from histotopo.features.overview import BINS, COLOUR, Overview
from histotopo.features.store import Features
from histotopo.studies.copies import near_copies

_BLANK_SHARE = 0.97  # of the pixels, within two neighbouring bins of each colour
_SIZE_LEAD = 0.1  # in balanced accuracy, over chance

# For each finding: its title, and why it matters.
FINDINGS = {
    "conflicting_labels": (
        "Identical images with different labels",
        "At least one label of each group is wrong.",
    ),
    "patients_on_both_sides": (
        "Patients on both sides of the given split",
        "Its scores are flattered. Use the patient split.",
    ),
    "duplicates_on_both_sides": (
        "Copies on both sides of the given split",
        "A model is scored on images that it trained on.",
    ),
    "identical": (
        "Identical images",
        "They have the same pixels, and count more than once. The patient split keeps them together.",
    ),
    "near_duplicates": (
        "Near duplicates",
        "The same picture, saved anew, resized, flipped or turned. Betti curves ignore flips and turns.",
    ),
    "blank": ("Nearly blank images", "They have almost one colour, so their topology is noise."),
    "few_patients": (
        f"Classes with under {FEW_PATIENTS} patients",
        "A model can learn the patient in place of the class.",
    ),
    "size_gives_label_away": (
        "Image sizes that give the label away",
        "Width and height alone tell the class.",
    ),
}


@dataclass(frozen=True, eq=False)
class Audit:
    dataset: Dataset
    groups: dict[str, list[np.ndarray]]  # the findings that are groups of rows
    facts: dict[str, list[dict[str, Any]]]  # and the others

    @property
    def counts(self) -> dict[str, int]:
        """Of what was found, in the order of FINDINGS."""
        found: dict[str, list[Any]] = {**self.groups, **self.facts}
        return {name: len(found[name]) for name in FINDINGS if found[name]}

    def to_json(self) -> dict[str, Any]:
        paths = self.dataset.table["path"].to_numpy()
        groups = {name: [paths[rows].tolist() for rows in found] for name, found in self.groups.items()}
        return {**groups, "blank": [path for (path,) in groups["blank"]], **self.facts}


@cached(LRUCache(8), lambda features: features.dataset.version, condition=Condition())
def audit(features: Features) -> Audit:
    table, overviews = features.table, features.array(Overview())
    identical = _groups(table["digest"])
    colours = overviews[:, COLOUR].astype(np.float32).reshape(-1, 3, BINS)
    blank = (colours[..., 1:] + colours[..., :-1]).max(axis=2).min(axis=1) >= _BLANK_SHARE
    digests, labels = table["digest"].to_numpy(), table["label"].to_numpy()
    alike = [
        rows for rows in _groups(pd.Series(near_copies(overviews, ~blank))) if len(set(digests[rows])) > 1
    ]
    sides = dict(_sides(table))
    known = {name: side.fillna("").to_numpy() for name, side in sides.items()}
    within = {row for rows in alike for row in rows.tolist()}
    copies = alike + [rows for rows in identical if rows[0] not in within]
    groups = {
        "identical": identical,
        "conflicting_labels": [
            rows for rows in identical if len({each for each in labels[rows] if isinstance(each, str)}) > 1
        ],
        "near_duplicates": alike,
        "duplicates_on_both_sides": [
            rows for rows in copies if any(len(set(side[rows]) - {""}) > 1 for side in known.values())
        ],
        "blank": list(np.flatnonzero(blank)[:, None]),
    }
    patients = table.groupby("label")["patient"].nunique()
    facts = {
        "patients_on_both_sides": _shared_patients(table["patient"], sides),
        "few_patients": [
            {"class": label, "patients": count}
            for label, count in patients.items()
            if 0 < count < FEW_PATIENTS
        ],
        "size_gives_label_away": _size_leak(table.dropna(subset="label")),
    }
    return Audit(features.dataset, groups, facts)


def _groups(values: pd.Series) -> list[np.ndarray]:
    repeated = values[values.duplicated(keep=False)]
    return [
        repeated.index.to_numpy()[rows] for rows in repeated.groupby(repeated, sort=False).indices.values()
    ]


def _sides(table: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    if table["split"].count():
        yield "given", table["split"]
    for name, side in table.filter(regex=FOLD_COLUMN).items():
        yield str(name).replace("_fold", " fold "), side


def _shared_patients(patients: pd.Series, sides: dict[str, pd.Series]) -> list[dict[str, Any]]:
    found: dict[str, list[str]] = {}
    for name, side in sides.items():
        spread = side.groupby(patients).nunique()
        for patient in spread.index[spread > 1]:
            found.setdefault(patient, []).append(name)
    return [{"patient": patient, "splits": splits} for patient, splits in found.items()]


def _size_leak(table: pd.DataFrame) -> list[dict[str, Any]]:
    """A small tree on width and height, scored on images that it did not see."""
    sizes = table["label"].value_counts()
    table = table[table["label"].isin(sizes.index[sizes >= 3])]
    if (classes := table["label"].nunique()) < 2 or len(table[["width", "height"]].drop_duplicates()) < 2:
        return []
    from sklearn.model_selection import StratifiedKFold, cross_val_score
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(max_leaf_nodes=4 * classes, class_weight="balanced", random_state=0)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    score = cross_val_score(
        tree, table[["width", "height"]], table["label"], cv=folds, scoring="balanced_accuracy"
    ).mean()
    beyond_luck = score - 1 / classes > max(_SIZE_LEAD, len(table) ** -0.5)
    return [{"balanced_accuracy": float(score), "chance": 1 / classes}] if beyond_luck else []
