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
from histotopo.features.appearance import are_blurred
from histotopo.features.copies import are_blank
from histotopo.features.overview import PADDING, Overview
from histotopo.features.store import Features

_SIZE_LEAD = 0.1  # in balanced accuracy, over chance
_LEAST_PADDING = 0.02  # of the image. A row or two of saturated glass is not padding.
REMOVABLE = ("copies", "blank", "blurred", "padded")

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
        "When that split is used, the training copies are left out.",
    ),
    "identical": ("Identical images", "They have the same pixels. Every split keeps them on one side."),
    "near_duplicates": (
        "Near duplicates",
        "The same picture, saved anew, resized, flipped or turned. Every split keeps them on one side.",
    ),
    "blank": ("Nearly blank images", "They have almost one colour, so their topology is noise."),
    "blurred": ("Blurred images", "They are much less sharp than the rest, which lowers their counts."),
    "padded": (
        "Padded images",
        "They have an edge of one exact colour. The papers' recipes count it as tissue; ours leave it out.",
    ),
    "few_patients": (
        f"Classes with under {FEW_PATIENTS} patients",
        "A model can learn the patient in place of the class.",
    ),
    "size_gives_label_away": (
        "Image sizes that give the label away",
        "Width and height alone tell the class. Crop all images to one size at one magnification, or trust "
        "only a score that is clearly above the control Width and height.",
    ),
}
_SINGLE = ("blank", "blurred", "padded")


@dataclass(frozen=True, eq=False)
class Audit:
    dataset: Dataset
    groups: dict[str, list[np.ndarray]]  # the findings that are groups of rows, or single ones
    facts: dict[str, list[dict[str, Any]]]  # and the others
    unchecked: dict[str, str]  # the checks that could not run, with the reason
    copies: list[str]  # the names of all but one of each group of copies

    @property
    def counts(self) -> dict[str, int]:
        """Of what was found, in the order of FINDINGS."""
        found: dict[str, list[Any]] = {**self.groups, **self.facts}
        return {name: len(found[name]) for name in FINDINGS if found[name]}

    def names(self, finding: str) -> list[str]:
        """The images to leave out for one of REMOVABLE."""
        if finding == "copies":
            return self.copies
        return self.dataset.table["name"].iloc[[row for (row,) in self.groups[finding]]].tolist()

    blank = property(lambda self: self.names("blank"))
    blurred = property(lambda self: self.names("blurred"))
    padded = property(lambda self: self.names("padded"))

    @property
    def table(self) -> pd.DataFrame:
        found = {name: f"not checked: {why}" for name, why in self.unchecked.items()} | self.counts
        return pd.DataFrame(
            [(title, found.get(name, 0)) for name, (title, _) in FINDINGS.items()], columns=["Check", "Found"]
        )

    def __repr__(self) -> str:
        return self.table.to_string(index=False)

    def _repr_html_(self) -> str:
        return self.table.to_html(index=False)

    def to_json(self) -> dict[str, Any]:
        paths = self.dataset.table["path"].to_numpy()
        groups = {name: [paths[rows].tolist() for rows in found] for name, found in self.groups.items()}
        return {**groups, **{name: [path for (path,) in groups[name]] for name in _SINGLE}, **self.facts}


@cached(
    LRUCache(8),
    lambda features: (features.dataset.version, features.dataset.skipped, features.dataset.selection),
    condition=Condition(),
)
def audit(features: Features) -> Audit:
    table, overviews = features.with_copies, features.array(Overview())
    identical, copies, blank = _groups(table["digest"]), _groups(table["copy"]), are_blank(overviews)
    digests, labels = table["digest"].to_numpy(), table["label"].to_numpy()
    sides = dict(_sides(table))
    known = [side.fillna("").to_numpy() for side in sides.values()]
    blurred = np.zeros(len(table), bool)
    for rows in table.groupby("magnification", dropna=False).indices.values():
        blurred[rows] = are_blurred(features.appearances[rows])
    single = {"blank": blank, "blurred": blurred & ~blank, "padded": overviews[:, PADDING] >= _LEAST_PADDING}
    groups = {
        "identical": identical,
        "conflicting_labels": [
            rows for rows in identical if len({each for each in labels[rows] if isinstance(each, str)}) > 1
        ],
        "near_duplicates": [rows for rows in copies if len(set(digests[rows])) > 1],
        "duplicates_on_both_sides": [
            rows for rows in copies if any(len(set(side[rows]) - {""}) > 1 for side in known)
        ],
        **{name: list(np.flatnonzero(found)[:, None]) for name, found in single.items()},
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
    # The copy that is kept is the best there is: labelled, sharp, and the largest.
    ranked = table.assign(flawed=blurred | table["label"].isna(), small=-table["width"] * table["height"])
    spare = ranked.sort_values(["flawed", "small"], kind="stable")["copy"].duplicated().sort_index()
    return Audit(
        features.dataset, groups, facts, _unchecked(table, bool(sides)), table["name"][spare].tolist()
    )


def _unchecked(table: pd.DataFrame, has_split: bool) -> dict[str, str]:
    lacks = {
        "there are no labels": (
            not table["label"].count(),
            "conflicting_labels few_patients size_gives_label_away",
        ),
        "patients are unknown": (not table["patient"].count(), "patients_on_both_sides few_patients"),
        "there is no given split": (not has_split, "patients_on_both_sides duplicates_on_both_sides"),
    }
    return {name: why for why, (lacking, names) in lacks.items() if lacking for name in names.split()}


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
    table = table.drop_duplicates(["copy", "width", "height"])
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
    if not beyond_luck:
        return []
    sizes_of = (table["width"].astype("str") + " × " + table["height"].astype("str")).groupby(table["label"])
    commonest = {
        label: ", ".join(f"{size} ({count:,})" for size, count in each.value_counts()[:3].items())
        for label, each in sizes_of
    }
    return [{"balanced_accuracy": float(score), "chance": 1 / classes, "sizes": commonest}]
