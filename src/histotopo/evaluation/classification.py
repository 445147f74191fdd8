"""Scores of predicted probabilities."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from histotopo.evaluation.intervals import intervals, resampled, units

TITLES = {
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
}
_POSITIVE = (
    "malignant",
    "tumor",
    "tumour",
    "cancer",
    "carcinoma",
    "positive",
    "abnormal",
    "yes",
    "true",
    "1",
)
_NEGATIVE = ("benign", "normal", "negative", "healthy", "control", "no", "non", "not", "false", "0")


def positive_class(classes: list[str]) -> int | None:
    """Of two classes, the one that stands for disease, by its name; failing that, the second.

    >>> positive_class(["cancer", "no cancer"]), positive_class(["IDC", "normal"]), positive_class(["a", "b"])
    (0, 0, 1)
    """
    if len(classes) != 2:
        return None

    def evidence(name: str) -> int:
        words = "".join(letter if letter.isalnum() else " " for letter in name.lower()).split()
        denied = any(word in _NEGATIVE or word.startswith("non") for word in words)
        return -1 if denied else int(any(word in _POSITIVE for word in words))

    return int(evidence(classes[1]) >= evidence(classes[0]))


def confusion(
    truth: np.ndarray, guess: np.ndarray, classes: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """True classes down, predicted classes across."""
    return np.bincount(truth * classes + guess, weights, classes**2).reshape(classes, classes)


def class_scores(matrix: np.ndarray) -> dict[str, np.ndarray]:
    """Each class against the rest. NaN for a class with no scored image."""
    right, true, said, total = np.diag(matrix), matrix.sum(1), matrix.sum(0), matrix.sum()
    with np.errstate(invalid="ignore", divide="ignore"):
        scores = {
            "sensitivity": right / true,
            "specificity": (total - true - said + right) / (total - true),
            "precision": np.nan_to_num(right / said),
            "f1": 2 * right / (true + said),
        }
    return {name: np.where(true > 0, values, np.nan) for name, values in scores.items()}


def matrix_scores(matrix: np.ndarray, positive: int | None) -> dict[str, float]:
    """With two classes, the positive one's scores; with more, the mean over classes."""
    each = class_scores(matrix)
    return {
        "balanced_accuracy": _mean(each["sensitivity"]),
        "accuracy": float(np.trace(matrix) / matrix.sum()),
        **{name: _mean(values if positive is None else values[[positive]]) for name, values in each.items()},
    }


@dataclass(frozen=True, eq=False)
class Predictions:
    """`table` has a row for each scored image of each fold, with `name`, `patient`, `label` and `fold`."""

    table: pd.DataFrame
    probabilities: np.ndarray
    classes: list[str]

    @cached_property
    def truth(self) -> np.ndarray:
        return pd.Index(self.classes).get_indexer(self.table["label"])

    @cached_property
    def positive(self) -> int | None:
        return positive_class(self.classes)

    @cached_property
    def likeliest(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    def guesses(self, threshold: float | None = None, target: int | None = None) -> np.ndarray:
        """The most probable class; or `target` if it is more probable than `threshold`, else the
        best other."""
        if threshold is None or target is None:
            return self.likeliest
        others = np.where(np.arange(len(self.classes)) == target, -1, self.probabilities).argmax(axis=1)
        return np.where(self.probabilities[:, target] > threshold, target, others)

    def matrix(self, guesses: np.ndarray | None = None, weights: np.ndarray | None = None) -> np.ndarray:
        return confusion(
            self.truth, self.likeliest if guesses is None else guesses, len(self.classes), weights
        )

    def take(self, rows: np.ndarray) -> "Predictions":
        return Predictions(
            self.table.iloc[rows].reset_index(drop=True), self.probabilities[rows], self.classes
        )

    @cached_property
    def _ranks(self) -> list[np.ndarray]:
        """For each class, twice each row's rank among distinct probabilities, plus 1 if it is of
        that class."""
        return [
            2 * np.unique(column, return_inverse=True)[1] + (self.truth == index)
            for index, column in enumerate(self.probabilities.T)
        ]

    def class_aucs(self, weights: np.ndarray | None = None) -> np.ndarray:
        aucs = []
        for ranks in self._ranks:
            rest, own = np.bincount(ranks, weights, (ranks.max() | 1) + 1).reshape(-1, 2).T
            pairs = own.sum() * rest.sum()
            aucs.append((own * (rest.cumsum() - rest / 2)).sum() / pairs if pairs else np.nan)
        return np.array(aucs)

    def scores(self, weights: np.ndarray | None = None) -> dict[str, float]:
        return {
            **matrix_scores(self.matrix(None, weights), self.positive),
            "auc": _mean(self.class_aucs(weights)),
        }

    def votes_per(self, unit: str) -> pd.DataFrame:
        """A row for each patient, or slide, and true class: `images`, the share `correct`, and
        their `vote`."""
        votes = np.eye(len(self.classes))[self.likeliest]
        known = self.table[unit].notna().to_numpy()
        keys = [self.table[unit][known], self.table["label"][known]]
        grouped = pd.DataFrame(np.hstack([votes, self.probabilities]))[known].groupby(keys)
        means = grouped.mean()
        shares, probabilities = np.hsplit(means.to_numpy(), 2)
        vote = np.where(shares == shares.max(axis=1, keepdims=True), probabilities, -1).argmax(axis=1)
        truth = pd.Index(self.classes).get_indexer(means.index.get_level_values("label"))
        columns = {
            "images": grouped.size(),
            "correct": shares[np.arange(len(vote)), truth],
            "vote": np.take(self.classes, vote),
        }
        return pd.DataFrame(columns, index=means.index).reset_index()

    def report(self) -> dict[str, Any]:
        """Every score, as JSON. The headline scores use the most probable class."""
        matrix = self.matrix()
        folds = self.table.groupby("fold").indices.values()
        per_class = pd.DataFrame({**class_scores(matrix), "auc": self.class_aucs()}, index=self.classes)
        per_class["images"] = self.table.groupby("label")["name"].nunique()
        per_class["patients"] = self.table.groupby("label")["patient"].nunique()
        shares = matrix.sum(1) / matrix.sum()
        # Guessing in proportion to the classes, or for accuracy, always naming the largest.
        chance = matrix_scores(np.outer(shares, shares), self.positive) | {
            "accuracy": shares.max(),
            "auc": 0.5,
        }
        return as_json(
            {
                **self.scores(),
                "auc_fold_mean": _mean(np.array([self.take(rows).scores()["auc"] for rows in folds])),
                "positive": None if self.positive is None else self.classes[self.positive],
                "intervals": intervals(self.scores, units(self.table)),
                "resampled": resampled(self.table),
                "chance": chance,
                "per_class": per_class.to_dict("index"),
                "patient_vote": self._vote_scores("patient"),
                "slide_vote": self._vote_scores("slide"),
                "confusion": matrix,
            }
        )

    def _vote_scores(self, unit: str) -> dict[str, Any] | None:
        if unit not in self.table or not self.table[unit].count():
            return None
        votes = self.votes_per(unit)
        truth, guess = (pd.Index(self.classes).get_indexer(votes[column]) for column in ("label", "vote"))
        return {
            **matrix_scores(confusion(truth, guess, len(self.classes)), self.positive),
            "votes": len(votes),
        }


def difference(first: Predictions, second: Predictions) -> dict[str, Any] | None:
    """Second minus first on the images that both scored, with the same patients drawn for both.

    None if they share no image, or label them differently.
    """
    tables = [each.table[["name", "label"]].drop_duplicates("name").reset_index() for each in (first, second)]
    shared = tables[0].merge(tables[1], on="name")
    if shared.empty or not shared["label_x"].equals(shared["label_y"]):
        return None
    a, b = first.take(shared["index_x"].to_numpy()), second.take(shared["index_y"].to_numpy())

    def gap(weights: np.ndarray | None = None) -> dict[str, float]:
        before, after = a.scores(weights), b.scores(weights)
        return {name: after[name] - before[name] for name in before}

    found = {
        "intervals": intervals(gap, units(a.table)),
        "images": len(shared),
        "resampled": resampled(a.table),
    }
    return as_json(gap() | found)


def as_json(value: Any) -> Any:
    """Plain Python values, with None for NaN."""
    if isinstance(value, dict):
        return {name: as_json(each) for name, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [as_json(each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if value != value else value


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan
