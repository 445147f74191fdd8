"""Scores on a page, the same for models and for search."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from histotopo.dashboard.widgets import address, controls
from histotopo.dashboard.widgets.charts import clickable
from histotopo.dashboard.widgets.text import for_page, plain
from histotopo.evaluation.scores import Scores
from histotopo.figures.scores import confusion_figure
from histotopo.words import number, span


def headline(scores: Scores, names: Sequence[str]) -> None:
    """Each score over its interval, chance, and the best control; then what a reader has to know of them."""
    if warning := scores.cleaning_warning:
        st.warning(plain(warning))
    with st.container(horizontal=True):
        for name in names:
            interval, chance = scores.intervals[name], scores.chances[name]
            beside = [f"Chance {number(chance)}"]
            if scores.controls:
                best = max(scores.controls, key=lambda title: scores.controls[title][name] or 0)
                beside.append(f"{plain(best.lower())} {number(scores.controls[best][name])}")
            badge = ""
            if interval and interval[0] <= chance:
                badge = (
                    ":red-badge[below chance] " if interval[1] < chance else ":orange-badge[may be chance] "
                )
            with st.container(gap=None):
                st.markdown(
                    f"{scores.titles[name]} **{number(scores.estimates[name])}** :gray[({span(interval)})]"
                )
                st.caption(badge + " · ".join(beside))
    if verdict := scores.verdict:
        st.markdown(plain(verdict))
    st.caption(plain(for_page(" ".join(each for each in scores.sentences if each != verdict))))


def confusion_panel(
    matrix: np.ndarray, classes: Sequence[str], guess: str, height: int = 370
) -> tuple[int, ...] | None:
    """Returns the true and the guessed class of the cell that is open."""
    cell = address.current().cell
    cell = cell if cell and len(cell) == 2 and set(cell) <= set(range(len(classes))) else None
    drawn = st.container()
    shares = controls.toggle("As shares of each true class", "shares")
    with drawn:
        clickable(
            confusion_figure(matrix, classes, shares, guess, cell, height),
            "confusion",
            "The diagonal is right, and the rest are mistakes. Click a cell to see its images.",
            lambda point: address.change(cell=(int(point["y"]), int(point["x"]))),
        )
    return cell


def show_table(table: pd.DataFrame, **options: Any) -> Any:
    """Fractions get three places. A grid's cells are never read as Markdown."""
    formats = {name: st.column_config.NumberColumn(format="%.3f") for name in table.select_dtypes("float")}
    return st.dataframe(table, hide_index=True, column_config=formats, placeholder="–", **options)
