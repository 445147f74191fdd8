"""One model on one split."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from threading import Lock
from typing import Any

import numpy as np

from histotopo.datasets.patients import STAND_IN
from histotopo.evaluation.classification import Predictions
from histotopo.evaluation.groups import independent_groups
from histotopo.evaluation.positive import positive_class
from histotopo.evaluation.splits import Split
from histotopo.features.measures import measures_of
from histotopo.features.store import Features
from histotopo.models.settings import Examples, Fitted, Inputs, Training
from histotopo.progress import Progress, Step, blas_threads, cores, silent, threaded
from histotopo.storage.cached_arrays import CachedArrays

IDENTITY = ["name", "digest", "copy", "label", "patient", STAND_IN, "magnification", "slide", "images"]
_MODULES = {"topoc-1": "boosting", "topoc-cnn": "cnn", "auto": "linear"}


def learner(settings: Training) -> Any:
    """The module with the model's `fit`, `predict` and `at_once`."""
    return import_module(
        f"histotopo.models.{_MODULES[settings.model] if settings.unit == 'image' else 'pooling'}"
    )


@dataclass(frozen=True, eq=False)
class Trial:
    features: Features
    settings: Training
    split: Split

    def fits(self, progress: Progress, refit: bool = False) -> Iterator[tuple[Fitted, np.ndarray]]:
        """Each fold's model with its probabilities for the fold's scored rows; then the refit on all rows."""
        features, settings, split = self.features, self.settings, self.split
        table, model = features.with_copies, learner(settings)
        inputs = Inputs.of(features, settings.method, features.median_area)
        work = [(f"Fold {number}", *fold) for number, fold in enumerate(split.folds, 1)]
        if refit:
            work.append(("All rows", split.rows, split.rows[:0]))
        groups, curves, shares, turn = independent_groups(table), {}, np.zeros(len(work)), Lock()
        together = min(model.at_once(len(split.folds[0].train)), len(work))

        def on_loss(index: int, device: str, losses: list[float], share: float) -> None:
            with turn:
                curves[work[index][0]], shares[index] = losses, share
                progress(Step(f"Training on the {device}", int(100 * shares.mean()), 100, dict(curves)))

        def fit(index: int) -> tuple[Fitted, np.ndarray]:
            _, train, test = work[index]
            threads = cores() // together
            examples = Examples(
                inputs.take(train), split.labels[train], groups[train], len(split.classes), threads
            )
            fitted = model.fit(examples, settings, partial(on_loss, index))
            shares[index] = 1
            return fitted, model.predict(fitted.model, inputs.take(test), settings) if len(
                test
            ) else np.empty(0)

        with blas_threads(cores() // together):
            yield from (
                threaded(fit, range(len(work)), together) if together > 1 else map(fit, range(len(work)))
            )

    def predictions(self, probabilities: np.ndarray) -> Predictions:
        split = self.split
        table = self.features.with_copies.filter(IDENTITY).iloc[split.scored].assign(fold=split.scored_fold)
        positive = positive_class(split.classes, self.settings.positive)
        return Predictions(table.reset_index(drop=True), probabilities, split.classes, positive)

    def held_out(self, progress: Progress = silent) -> Predictions:
        """Its predictions alone, through the cache. No model is kept."""
        settings = replace(self.settings, positive=None, split=None)
        keys = [each.key for each in measures_of(*settings.methods)]
        found = CachedArrays(
            "probabilities3", self.features.labelling, settings.to_json(), keys, self.split.fingerprint
        ).ensure(lambda: {"probabilities": np.concatenate([each for _, each in self.fits(progress)])})
        return self.predictions(found["probabilities"])
