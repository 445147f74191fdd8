"""The model `auto`: a logistic regression on a blend's blocks, weighed on inner patient folds."""

import warnings

import numpy as np
import safetensors.numpy
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from histotopo.evaluation.block_weights import choose_weights
from histotopo.evaluation.splits import Fold, patient_folds
from histotopo.features.scaling import Scaling
from histotopo.models.settings import Details, Examples, Fitted, Inputs, OnLoss, Training

_C = 1.0  # on features whose total variance is 1; about 0.001 on as many as there are, standardised singly
_RIDGE = 10.0
_INNER_FOLDS = 4


def fit(examples: Examples, settings: Training, on_loss: OnLoss) -> Fitted:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    on_loss("CPU", [], 0)
    vectors, labels, method = examples.inputs.vectors, examples.labels, settings.method
    scaling = Scaling.fit(vectors, examples.inputs.widths)
    weights = np.array([part.weight for part in method.parts])
    if len(weights) > 1 and (folds := patient_folds(labels, examples.groups, settings.seed, _INNER_FOLDS)):
        weights = _weigh(examples, scaling, weights, folds)
    scaling = scaling.weighted(weights)
    # A class that training lacks is never predicted.
    slopes, intercepts = np.zeros((examples.classes, vectors.shape[1])), np.full(examples.classes, -np.inf)
    present = np.unique(labels)
    intercepts[present] = 0
    if len(present) > 1:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            regression = LogisticRegression(C=_C, class_weight="balanced", max_iter=300).fit(
                scaling(vectors), labels
            )
        fitted = present[-len(regression.coef_) :]
        slopes[fitted], intercepts[fitted] = regression.coef_ * scaling.factor, regression.intercept_
    model = safetensors.numpy.save({"centre": scaling.centre, "slopes": slopes, "intercepts": intercepts})
    return Fitted(model, Details("CPU", weights=(weights / weights.sum()).tolist()))


def predict(model: bytes, inputs: Inputs, settings: Training) -> np.ndarray:
    stored = safetensors.numpy.load(model)
    return softmax((inputs.vectors - stored["centre"]) @ stored["slopes"].T + stored["intercepts"], axis=1)


def _weigh(examples: Examples, scaling: Scaling, default: np.ndarray, folds: list[Fold]) -> np.ndarray:
    """Weights are tried with ridge regression, which solves each in milliseconds from one Gram
    matrix a fold."""
    points, labels = scaling(examples.inputs.vectors), examples.labels
    systems = []
    for train, test in folds:
        balance = _balance(labels[train]).astype(np.float32)[:, None]
        centre = (points[train] * balance).mean(axis=0)
        centred, present = points[train] - centre, np.unique(labels[train])
        targets = (labels[train, None] == present) * balance
        systems.append((centred.T @ (centred * balance), centred.T @ targets, points[test] - centre, present))
    scored = np.concatenate([fold.test for fold in folds])

    def correct(weights: np.ndarray) -> np.ndarray:
        stretch = scaling.stretch(weights)
        used = np.flatnonzero(stretch)
        guesses = []
        for gram, moments, asked, present in systems:
            system = gram[np.ix_(used, used)] + np.diag(_RIDGE / stretch[used] ** 2)
            slopes = cho_solve(cho_factor(system, check_finite=False), moments[used])
            guesses.append(present[(asked[:, used] @ slopes).argmax(axis=1)])
        return (np.concatenate(guesses) == labels[scored]) * _balance(labels[scored])

    return choose_weights(default.tolist(), correct, examples.groups[scored])


def _balance(labels: np.ndarray) -> np.ndarray:
    """Weights with a mean of 1 that give every class the same total."""
    _, which, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return len(labels) / len(sizes) / sizes[which]
