"""95% intervals, by resampling patients. Images of one patient are not independent evidence."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from histotopo.evaluation.splits import codes

DRAWS = 1000

Statistic = Callable[[np.ndarray], dict[str, float]]  # of how many times each row was drawn


def units(table: pd.DataFrame) -> np.ndarray:
    """What is resampled: the patient, or where that is unknown, the image."""
    return codes(("patient " + table["patient"]).fillna("image " + table["name"]))


def resampled(table: pd.DataFrame) -> str:
    """In words, such as "23 patients"."""
    patients, images = table["patient"].nunique(), table["name"][table["patient"].isna()].nunique()
    return " and ".join(
        f"{count:,} {what}" for count, what in ((patients, "patients"), (images, "images")) if count
    )


def draws(unit: np.ndarray) -> Iterator[np.ndarray]:
    count, rng = unit.max() + 1, np.random.default_rng(0)
    for _ in range(DRAWS):
        yield np.bincount(rng.integers(count, size=count), minlength=count)[unit].astype(float)


def intervals(statistic: Statistic, unit: np.ndarray) -> dict[str, Any]:
    """For each score, [low, high]; or None with a single patient, or where the score is undefined."""
    bounds = pd.DataFrame(map(statistic, draws(unit))).quantile([0.025, 0.975])
    return {name: ends.tolist() if unit.max() and not ends.hasnans else None for name, ends in bounds.items()}


def mean_intervals(values: pd.DataFrame, unit: np.ndarray) -> dict[str, Any]:
    """Of each column's mean."""
    sums = values.assign(rows=1).groupby(unit).sum()
    matrix = sums.to_numpy(float)

    def means(weights: np.ndarray) -> dict[str, float]:
        *totals, rows = weights @ matrix
        return dict(zip(values.columns, np.divide(totals, rows), strict=True))

    return intervals(means, np.arange(len(sums)))


def number(score: float | None) -> str:
    return "–" if score is None else f"{score:.3f}"


def span(ends: list[float] | None) -> str:
    return "–" if ends is None else f"{ends[0]:.2f} to {ends[1]:.2f}"


def score_table(
    scores: dict[str, Any], titles: dict[str, str], chance: dict[str, float], controls: dict[str, Any]
) -> pd.DataFrame:
    """Each score as text, beside its interval, chance and the controls."""
    columns = {
        "Score": list(titles.values()),
        "Value": [number(scores[name]) for name in titles],
        "95% interval": [span(scores["intervals"][name]) for name in titles],
    }
    others = {
        title: [number(each[name]) for name in titles]
        for title, each in {"Chance": chance, **controls}.items()
    }
    return pd.DataFrame(columns | others)
