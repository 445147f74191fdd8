"""Scores of predicted probabilities."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from histotopo.evaluation.intervals import Estimates, Resampling, as_json

TITLES = {
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
}
OF_A_CLASS = ("sensitivity", "specificity", "precision", "f1")
_RANK_BINS = 128  # enough for the variance of an AUC


def confusion(truth: np.ndarray, guess: np.ndarray, classes: int) -> np.ndarray:
    """True classes down, predicted classes across."""
    return np.bincount(truth * classes + guess, minlength=classes**2).reshape(classes, classes)


def class_scores(matrix: np.ndarray) -> dict[str, np.ndarray]:
    """Each class against the rest, for one matrix or a stack. NaN for a class with no scored image."""
    return _class_scores(np.diagonal(matrix, axis1=-2, axis2=-1), matrix.sum(-1), matrix.sum(-2))


def _class_scores(right: np.ndarray, true: np.ndarray, said: np.ndarray) -> dict[str, np.ndarray]:
    total = true.sum(-1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        scores = {
            "sensitivity": right / true,
            "specificity": (total - true - said + right) / (total - true),
            "precision": np.nan_to_num(right / said),
            "f1": 2 * right / (true + said),
            "share": right / total,
        }
    return {name: np.where(true > 0, values, np.nan) for name, values in scores.items()}


def summarised(each: dict[str, np.ndarray], positive: int | None) -> dict[str, np.ndarray]:
    """Scores of one class are the positive one's or, of many classes, their mean. Two classes of which
    neither is positive have none: such a mean would only be the balanced accuracy under another name."""

    def of_class(values: np.ndarray) -> np.ndarray:
        if positive is not None:
            return values[..., positive]
        return _mean(values) * (np.nan if values.shape[-1] == 2 else 1)

    return {
        "balanced_accuracy": _mean(each["sensitivity"]),
        "accuracy": np.nansum(each["share"], axis=-1),
        **({"auc": _mean(each["auc"])} if "auc" in each else {}),
        **{name: of_class(each[name]) for name in OF_A_CLASS},
    }


def matrix_scores(matrix: np.ndarray, positive: int | None) -> dict[str, float | None]:
    return as_json(summarised(class_scores(matrix), positive))


@dataclass(frozen=True, eq=False)
class Predictions:
    """`table` has a row for each scored image of each fold, with `name`, `patient`, `label` and `fold`."""

    table: pd.DataFrame
    probabilities: np.ndarray
    classes: list[str]
    positive: int | None = None
    frozen: bool = False  # made by a model that was fitted on another cohort

    @cached_property
    def truth(self) -> np.ndarray:
        return pd.Index(self.classes).get_indexer(self.table["label"])

    @cached_property
    def likeliest(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    @cached_property
    def resampling(self) -> Resampling:
        return Resampling(self.table, self.frozen)

    def guesses(self, threshold: float | None = None, target: int | None = None) -> np.ndarray:
        return (
            self.likeliest
            if threshold is None or target is None
            else decided(self.probabilities, threshold, target)
        )

    def matrix(self, guesses: np.ndarray | None = None) -> np.ndarray:
        return confusion(self.truth, self.likeliest if guesses is None else guesses, len(self.classes))

    def take(self, rows: np.ndarray) -> "Predictions":
        table = self.table.iloc[rows].reset_index(drop=True)
        return replace(self, table=table, probabilities=self.probabilities[rows])

    @cached_property
    def _ranks(self) -> list[np.ndarray]:
        """For each class, each row's rank among the distinct probabilities."""
        return [np.unique(column, return_inverse=True)[1] for column in self.probabilities.T]

    @cached_property
    def _each(self) -> dict[str, np.ndarray]:
        aucs = [
            _auc(np.bincount(2 * ranks + (self.truth == index), minlength=2 * ranks.max() + 2))
            for index, ranks in enumerate(self._ranks)
        ]
        return class_scores(self.matrix()) | {"auc": np.array(aucs)}

    @cached_property
    def _each_drawn(self) -> dict[str, np.ndarray]:
        count, classes = self.resampling.counts, len(self.classes)
        right = count(np.where(self.truth == self.likeliest, self.truth, classes), classes + 1)[:, :-1]
        aucs = [
            _auc(count(2 * (ranks * _RANK_BINS // (ranks.max() + 1)) + (self.truth == index), 2 * _RANK_BINS))
            for index, ranks in enumerate(self._ranks)
        ]
        scores = _class_scores(right, count(self.truth, classes), count(self.likeliest, classes))
        return scores | {"auc": np.transpose(aucs)}

    def scores(self) -> dict[str, float | None]:
        return as_json(summarised(self._each, self.positive))

    def chance(self, positive: int | None) -> dict[str, float]:
        """Of guessing in proportion to the classes; or for accuracy, of always naming the largest."""
        shares = np.bincount(self.truth, minlength=len(self.classes)) / len(self.truth)
        return as_json(
            matrix_scores(np.outer(shares, shares), positive) | {"accuracy": shares.max(), "auc": 0.5}
        )

    @cached_property
    def estimates(self) -> Estimates:
        return self._estimates(
            summarised(self._each, self.positive), summarised(self._each_drawn, self.positive), self.positive
        )

    def of_class(self, index: int) -> Estimates:
        """One class against the rest."""
        scores, draws = (
            {name: each[name][..., index] for name in (*OF_A_CLASS, "auc")}
            for each in (self._each, self._each_drawn)
        )
        return self._estimates(scores, draws, index)

    def _estimates(
        self, scores: dict[str, np.ndarray], draws: dict[str, np.ndarray], of: int | None
    ) -> Estimates:
        chance = self.chance(of)
        true, said = self.truth == of, self.likeliest == of
        among = {"sensitivity": true, "specificity": ~true, "precision": said, "f1": true | said}
        among = {name: rows for name, rows in among.items() if of is not None and rows.any()}
        intervals = {
            name: self.resampling.interval(
                float(score), draws[name], chance[name] or 0, among.get(name, slice(None))
            )
            for name, score in scores.items()
        }
        return Estimates(as_json(scores), intervals, draws)

    def pooled(self, unit: str) -> "Predictions":
        """A row for each patient or slide, with the number of its `images`. No label has a say in it.

        It takes the class that most of its images get, or of tied classes the more probable. Its label is
        missing where its images have several.
        """
        rows = np.flatnonzero(self.table[unit].notna())
        table, keys = self.table.iloc[rows], self.table[unit].to_numpy()[rows]
        votes = np.eye(len(self.classes))[self.likeliest[rows]] + 1e-6 * self.probabilities[rows]
        shares = pd.DataFrame(votes / (1 + 1e-6)).groupby(keys).mean()
        groups = table.groupby(keys)
        pooled = groups.first().assign(images=groups.size(), name=shares.index)
        pooled["label"] = pooled["label"].where(groups["label"].nunique() == 1)
        pooled = pooled.drop(columns=["copy", "digest"], errors="ignore").reset_index(drop=True)
        return replace(self, table=pooled, probabilities=shares.to_numpy())


def decided(probabilities: np.ndarray, threshold: float, target: int) -> np.ndarray:
    """`target` where it is more probable than `threshold`, and elsewhere the best other class."""
    others = np.where(np.arange(probabilities.shape[1]) == target, -1, probabilities).argmax(axis=1)
    return np.where(probabilities[:, target] > threshold, target, others)


def difference(first: Predictions, second: Predictions) -> tuple[Estimates, Predictions] | None:
    """Second minus first, on the images that both scored; and the second's predictions for those.

    None if they share no image, or label them differently.
    """
    tables = [each.table[["name", "label"]].drop_duplicates("name").reset_index() for each in (first, second)]
    shared = tables[0].merge(tables[1], on="name")
    if shared.empty or not shared["label_x"].equals(shared["label_y"]):
        return None
    before, after = first.take(shared["index_x"].to_numpy()), second.take(shared["index_y"].to_numpy())
    positive = after.classes[after.positive] if after.positive is not None else None
    before = replace(
        before,
        table=after.table,
        positive=before.classes.index(positive) if positive in before.classes else None,
    )
    return after.estimates.minus(before.estimates), after


def _auc(counts: np.ndarray) -> np.ndarray:
    """Along the last axis, for each rank in turn: the rows of the other classes, then those of the class."""
    rest, own = counts[..., 0::2], counts[..., 1::2]
    with np.errstate(invalid="ignore"):
        return (own * (rest.cumsum(-1) - rest / 2)).sum(-1) / (own.sum(-1) * rest.sum(-1))


def _mean(values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(known, values, 0).sum(-1) / known.sum(-1)
