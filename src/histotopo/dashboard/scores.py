"""Scores on a page, the same for models and for search."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from histotopo.dashboard import navigation
from histotopo.dashboard.charts import clickable
from histotopo.dashboard.controls import bound
from histotopo.dashboard.text import plain
from histotopo.evaluation.choosing import in_words
from histotopo.evaluation.intervals import number, span
from histotopo.figures.scores import confusion_figure


def headline(
    scores: dict[str, Any], titles: Mapping[str, str], chance: dict[str, float], controls: dict[str, Any]
) -> None:
    """Each score over its interval, chance, and the best control."""
    for cell, (name, title) in zip(st.columns(len(titles)), titles.items(), strict=True):
        best = max(controls, key=lambda control: controls[control][name] or 0)
        interval = scores["intervals"][name]
        warning = " :orange-badge[may be chance]" * bool(interval and interval[0] <= chance[name])
        with cell, st.container(gap=None):
            st.markdown(f"{title} **{number(scores[name])}** :gray[({span(interval)})]{warning}")
            st.caption(f"Chance {number(chance[name])} · {best.lower()} {number(controls[best][name])}")


def basis(
    description: str, resampled: str, notes: Sequence[str], weights: dict[str, float] | None = None
) -> None:
    """What a reader has to know of the scores."""
    words = [f"Split: {description}. In brackets, 95% intervals from resampling {resampled}."]
    if weights:
        words.append(f"Weights: {in_words(weights)}.")
    st.caption(plain(" ".join([*words, *notes])))


def confusion_panel(
    matrix: np.ndarray, classes: Sequence[str], guess: str, height: int = 370
) -> list[int] | None:
    """Returns the true and the guessed class of the cell that is open."""
    cell = navigation.numbers("cell", 2)
    cell = cell if cell and max(cell) < len(classes) else None
    drawn = st.container()
    shares = st.toggle("As shares of each true class", **bound("shares"))
    with drawn:
        clickable(
            confusion_figure(matrix, classes, shares, guess, cell, height),
            "confusion",
            "The diagonal is right, and the rest are mistakes. Click a cell to see its images.",
            lambda point: navigation.set_numbers(cell=(point["y"], point["x"])),
        )
    return cell


def show_table(table: pd.DataFrame, **options: Any) -> Any:
    """Fractions get three places. A grid's cells are never read as Markdown."""
    formats = {name: st.column_config.NumberColumn(format="%.3f") for name in table.select_dtypes("float")}
    return st.dataframe(table, hide_index=True, column_config=formats, placeholder="–", **options)


def by_group(groups: dict[str, dict[str, Any]], name: str, titles: Mapping[str, str]) -> pd.DataFrame:
    table = pd.DataFrame.from_dict(groups, orient="index").rename(
        columns=lambda each: titles.get(each, each.capitalize())
    )
    return table.rename_axis(name).reset_index()
