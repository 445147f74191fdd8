"""How often the 95% intervals miss, on simulated cohorts: python -m benchmarks.coverage [SIMULATIONS]

Each patient has one label, 4 to 20 images, and a look of their own. The true score is chance where the
classes do not differ, and otherwise the mean score over all the simulations.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.measure import report
from histotopo.evaluation.classification import Predictions
from histotopo.evaluation.intervals import Estimates
from histotopo.evaluation.retrieval import Ranking
from histotopo.evaluation.splits import patient_folds

FEATURES = 12
CLASSES = ["a", "b"]


def cohort(rng: np.random.Generator, patients: int, gap: float, likeness: float):
    """`likeness` is the share of the variance that lies between patients."""
    owners = np.repeat(np.arange(patients), rng.integers(4, 21, patients))
    labels = rng.permutation(np.arange(patients) % 2)[owners]
    looks = rng.normal(0, likeness**0.5, (patients, FEATURES))[owners]
    vectors = (
        looks + rng.normal(0, (1 - likeness) ** 0.5, looks.shape) + gap * labels[:, None] / FEATURES**0.5
    )
    names = np.arange(len(owners)).astype(str)
    return (
        vectors,
        labels,
        pd.DataFrame({"name": names, "patient": owners, "label": np.take(CLASSES, labels)}),
    )


def model(vectors, labels, table, folds) -> Estimates:
    """A balanced ridge regression."""
    scores = np.zeros(len(labels))
    for train, test in folds:
        weights = 1 / np.bincount(labels[train])[labels[train]]
        centre = np.average(vectors[train], 0, weights)
        centred = vectors[train] - centre
        gram = centred.T @ (centred * weights[:, None]) + 4 * np.eye(vectors.shape[1])
        scores[test] = (vectors[test] - centre) @ np.linalg.solve(
            gram, centred.T @ (weights * (labels[train] - 0.5))
        )
    second = 1 / (1 + np.exp(-scores))
    return Predictions(table, np.c_[1 - second, second], CLASSES, 1).estimates


def search(vectors, labels, table) -> tuple[Estimates, float]:
    others = table["patient"].to_numpy()[:, None] != table["patient"].to_numpy()
    distances = np.where(others, (vectors**2).sum(axis=1) - 2 * vectors @ vectors.T, np.inf)
    nearest = np.argpartition(distances, 5, axis=1)[:, :5]
    candidates = others @ np.eye(2)[labels]
    chance = (candidates[np.arange(len(labels)), labels] / candidates.sum(axis=1)).mean()
    ranking = Ranking(table, labels, labels[nearest], candidates.astype(int), CLASSES)
    return Estimates.of_means(
        ranking.per_query(5)[["precision_at_k"]], ranking.resampling, {"precision_at_k": chance}
    ), chance


def simulate(
    patients: int, gap: float, likeness: float, simulations: int
) -> dict[str, tuple[float, float, float]]:
    """For each score: its true value, how often the interval missed it, and its width over a plain
    bootstrap's."""
    found: dict[str, list] = {}
    for seed in range(simulations):
        vectors, labels, table = cohort(np.random.default_rng([patients, seed]), patients, gap, likeness)
        folds = patient_folds(labels, table["patient"].to_numpy(), seed)
        whole, half = (model(each, labels, table, folds) for each in (vectors, vectors[:, : FEATURES // 2]))
        searched, chance = search(vectors, labels, table)
        gained = whole.draws["balanced_accuracy"] - half.draws["balanced_accuracy"]
        for title, estimates, name, draws, null in (
            ("Balanced accuracy", whole, "balanced_accuracy", None, 0.5),
            ("AUC", whole, "auc", None, 0.5),
            ("Sensitivity", whole, "sensitivity", None, 0.5),
            ("Precision@5", searched, "precision_at_k", None, chance),
            ("Difference", whole.minus(half), "balanced_accuracy", gained, 0),
        ):
            plain = np.ptp(np.nanquantile(estimates.draws[name] if draws is None else draws, [0.025, 0.975]))
            found.setdefault(title, []).append((estimates[name], *estimates.intervals[name], plain, null))
    summary = {}
    for title, rows in found.items():
        score, low, high, plain, null = np.transpose(rows)
        truth = score.mean() if gap else null
        assert (high > low).all()
        summary[title] = (
            np.mean(truth),
            ((truth < low) | (truth > high)).mean(),
            (high - low).mean() / plain.mean(),
        )
    return summary


def main(simulations: str = "500") -> None:
    print(
        "Patients, variance between patients; then for each score: truth, misses, and width ratio at chance"
    )
    for gap, likeness, patients in product((0, 2.1, 3, 4.2), (0.1, 0.5, 0.95), (10, 20, 60)):
        summary = simulate(patients, gap, likeness, int(simulations))
        cells = (
            f"{title} {truth:.2f}, {missed:.1%}" + ("" if gap else f", {ratio:.2f}")
            for title, (truth, missed, ratio) in summary.items()
        )
        report(patients, likeness, *cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
