"""Whether a model is right as often as it says."""

import numpy as np
import pandas as pd

from histotopo.evaluation.classification import Predictions

_BINS = 10


def _claims(predictions: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """The probability of the positive class, or else of the likeliest; and whether that class is the true
    one."""
    named = predictions.likeliest if predictions.positive is None else predictions.positive
    return predictions.probabilities[np.arange(len(predictions.truth)), named], predictions.truth == named


def calibration(predictions: Predictions) -> pd.DataFrame:
    """For each tenth of probability that occurs: the mean `predicted`, the share `observed`, and the
    `images`."""
    said, right = _claims(predictions)
    groups = pd.DataFrame({"predicted": said, "observed": right}, dtype=float).groupby(
        np.minimum(said * _BINS, _BINS - 1).astype(int)
    )
    return groups.mean().assign(images=groups.size()).reset_index(drop=True)


def calibration_in_words(predictions: Predictions) -> str:
    sure, right = (
        predictions.probabilities.max(axis=1).mean(),
        (predictions.likeliest == predictions.truth).mean(),
    )
    return f"On average it is {sure:.0%} sure, and it is right for {right:.0%} of the images."
