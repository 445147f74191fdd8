"""TopOC-1 against a plain XGBoost loop: python -m benchmarks.boosting SCRATCH DATASET...

Each dataset is a folder or a listed name. Both sides fit the same patient folds, twice each with 300 trees:
on all of `topoc`'s features, and then on the best 200. The plain loop has XGBoost's defaults otherwise.
"""

import sys
import time
from pathlib import Path

import numpy as np
from xgboost import XGBClassifier

import histotopo as ht
from benchmarks.measure import report, use_workspace
from histotopo.evaluation.splits import make_split
from histotopo.features.presets import TOPOC
from histotopo.features.store import load_features
from histotopo.models.settings import Training
from histotopo.models.trial import Trial
from histotopo.progress import silent


def plain(trial: Trial) -> np.ndarray:
    vectors, split, found = trial.features.vectors(TOPOC), trial.split, []
    for train, test in split.folds:
        present, labels = np.unique(split.labels[train], return_inverse=True)
        model = XGBClassifier(
            n_estimators=300, max_depth=5, learning_rate=0.05, subsample=0.9, colsample_bytree=0.9
        )
        best = np.argsort(-model.fit(vectors[train], labels).feature_importances_)[:200]
        found.append(np.zeros((len(test), len(split.classes))))
        found[-1][:, present] = model.fit(vectors[train][:, best], labels).predict_proba(
            vectors[test][:, best]
        )
    return np.concatenate(found)


def ours(trial: Trial) -> np.ndarray:
    return np.concatenate([probabilities for _, probabilities in trial.fits(silent)])


def main(scratch: str, *datasets: str) -> None:
    use_workspace(Path(scratch))
    for name in datasets:
        features = load_features(ht.open_dataset(name), TOPOC)
        trial, cells = Trial(features, Training(), make_split(features.with_copies)), []
        for side in (plain, ours):
            began = time.perf_counter()
            score = trial.predictions(side(trial)).scores()["balanced_accuracy"]
            cells.append((time.perf_counter() - began, score))
        report(
            name,
            *(f"{seconds:.1f} s, {score:.3f}" for seconds, score in cells),
            f"{cells[0][0] / cells[1][0]:.1f}x",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
