"""The model `auto`: a logistic regression on a blend's blocks, weighed on inner patient folds."""

import numpy as np
import safetensors.numpy
from scipy.special import softmax

from histotopo.evaluation.block_weights import choose_weights
from histotopo.evaluation.splits import Fold, patient_folds
from histotopo.features.scaling import Scaling
from histotopo.models.settings import Details, Examples, Fitted, Inputs, OnLoss, Training
from histotopo.progress import cores

_C = 1.0  # on features whose total variance is 1; about 0.001 on as many as there are, standardised singly
_RIDGE = 10.0
_INNER_FOLDS = 4
_DIRECTIONS = 32


def at_once(rows: int) -> int:
    """How many folds are fitted side by side."""
    return cores()


def fit(examples: Examples, settings: Training, on_loss: OnLoss) -> Fitted:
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
        regression = LogisticRegression(C=_C, class_weight="balanced", max_iter=1000).fit(
            scaling(vectors), labels
        )
        fitted = present[-len(regression.coef_) :]
        slopes[fitted], intercepts[fitted] = regression.coef_ * scaling.factor, regression.intercept_
    model = safetensors.numpy.save(
        {
            "centre": scaling.centre,
            "slopes": slopes,
            "intercepts": intercepts,
            "deviations": vectors.std(axis=0),
        }
    )
    return Fitted(model, Details("CPU", weights=(weights / weights.sum()).tolist()))


def predict(model: bytes, inputs: Inputs, settings: Training) -> np.ndarray:
    stored = safetensors.numpy.load(model)
    return softmax((inputs.vectors - stored["centre"]) @ stored["slopes"].T + stored["intercepts"], axis=1)


def contributions(model: bytes, vectors: np.ndarray, target: int) -> np.ndarray:
    """What each feature adds to the log-odds of one class against the others, beside an average image."""
    return (vectors - safetensors.numpy.load(model)["centre"]) * coefficients(model)[target]


def margins(model: bytes, vectors: np.ndarray, target: int) -> np.ndarray:
    return contributions(model, vectors, target).sum(axis=1)


def coefficients(model: bytes) -> np.ndarray:
    """(classes, features): each class against the mean of the others."""
    slopes = safetensors.numpy.load(model)["slopes"]
    return (slopes - slopes.mean(axis=0)) * len(slopes) / (len(slopes) - 1)


def standardised_coefficients(model: bytes) -> np.ndarray:
    """For a standard deviation of each feature; or for one unit, in format 1, which kept no deviations."""
    return coefficients(model) * safetensors.numpy.load(model).get("deviations", 1)


def _weigh(examples: Examples, scaling: Scaling, default: np.ndarray, folds: list[Fold]) -> np.ndarray:
    """Weights are tried with ridge regression on each block's main directions, which solves each in a
    fraction of a millisecond from one Gram matrix a fold."""
    blocks = np.split(scaling(examples.inputs.vectors), np.cumsum(scaling.widths)[:-1], axis=1)
    blocks = [block @ np.linalg.eigh(block.T @ block)[1][:, -_DIRECTIONS:] for block in blocks]
    points, labels, widths = np.hstack(blocks), examples.labels, [block.shape[1] for block in blocks]
    systems = []
    for train, test in folds:
        balance = _balance(labels[train]).astype(np.float32)[:, None]
        centre = (points[train] * balance).mean(axis=0)
        centred, present = points[train] - centre, np.unique(labels[train])
        targets = (labels[train, None] == present) * balance
        systems.append((centred.T @ (centred * balance), centred.T @ targets, points[test] - centre, present))
    scored = np.concatenate([fold.test for fold in folds])
    worth = _balance(labels[scored])

    def correct(weights: np.ndarray) -> np.ndarray:
        shares = np.repeat(weights / weights.sum(), widths).astype(np.float32)
        used = np.flatnonzero(shares)
        guesses = []
        for gram, moments, asked, present in systems:
            slopes = np.zeros_like(moments)
            slopes[used] = np.linalg.solve(
                gram[used][:, used] + np.diag(_RIDGE / shares[used]), moments[used]
            )
            guesses.append(present[(asked @ slopes).argmax(axis=1)])
        return (np.concatenate(guesses) == labels[scored]) * worth

    return choose_weights(default.tolist(), correct, examples.groups[scored])


def _balance(labels: np.ndarray) -> np.ndarray:
    """Weights with a mean of 1 that give every class the same total."""
    _, which, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return len(labels) / len(sizes) / sizes[which]
