"""The lasso on the map: its outline in the URL, and the images inside it."""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from histotopo.dashboard import gallery, navigation
from histotopo.dashboard.charts import chart
from histotopo.dashboard.controls import csv_button
from histotopo.dashboard.text import plain
from histotopo.dashboard.view import View
from histotopo.features.bands import class_bands
from histotopo.features.methods import Method, recipes_of
from histotopo.figures.curves import MOST_CLASSES, bands_figure
from histotopo.figures.style import ACCENT, NEUTRAL, UNLABELLED, plural
from histotopo.search.layout import inside

COLUMNS = ["name", "label", "patient", "magnification", "map_x", "map_y"]  # that are saved
_MOST_CORNERS = 40
_UNITS = 10_000  # in a link, positions on the map are whole numbers of these


def outline(layout_id: str) -> np.ndarray:
    """(corners, 2), from the URL. A lasso belongs to one layout."""
    id, _, numbers = st.query_params.get("lasso", "").partition("_")
    if (
        id == layout_id
        and len(parts := numbers.split("_")) % 2 == 0
        and all(each.isdecimal() and len(each) < 7 for each in parts)
    ):
        return np.array(list(map(int, parts))).reshape(-1, 2) / _UNITS - 1
    if id:
        st.caption("The lasso in this link belongs to another layout, and is not shown on this one.")
    return np.empty((0, 2))


def keep(layout_id: str, selection: Any) -> None:
    """Put the chart's selection in the URL."""
    outlines = [np.c_[each["x"], each["y"]] for each in selection.lasso]
    outlines += [np.c_[np.repeat(box["x"], 2), np.take(box["y"], [0, 1, 1, 0])] for box in selection.box]
    text = None
    if outlines:
        corners = outlines[-1][:: -(-len(outlines[-1]) // _MOST_CORNERS)]
        text = "_".join(
            [layout_id, *map(str, np.rint((corners.clip(-1, 2) + 1) * _UNITS).astype(int).ravel())]
        )
    navigation.set_parameters(lasso=text)
    st.session_state["lasso-drawn"] = text, st.session_state["page-runs"]


def is_on_chart() -> bool:
    """Whether the browser still shows the lasso as it was drawn. A run of the whole page clears it."""
    return st.session_state.get("lasso-drawn") == (
        st.query_params.get("lasso"),
        st.session_state["page-runs"],
    )


def contents(
    view: View, method: Method, table: pd.DataFrame, polygon: np.ndarray, beside: DeltaGenerator
) -> None:
    """`table` holds the mapped rows."""
    within = inside(table[["map_x", "map_y"]].to_numpy(), polygon)
    chosen = table[within]
    with beside:
        counts = chosen["label"].fillna(UNLABELLED).value_counts()
        st.markdown(
            f"**{plural(len(chosen), 'image')}** in the lasso"
            + f", of {plural(chosen['patient'].nunique(), 'patient')}" * bool(chosen["patient"].count())
        )
        st.caption(" · ".join(f"{plain(label)} {count:,}" for label, count in counts[:MOST_CLASSES].items()))
        gallery.gallery(view, chosen.sample(frac=1, random_state=0), "lasso", 3, lines=2)
    with st.container(horizontal=True, vertical_alignment="center"):
        csv_button("The selection", lambda: chosen[COLUMNS], "selection")
        recipes = [recipe for recipe in recipes_of(method) if recipe.summary == "betti"]
        if not recipes or chosen.empty:
            return
        curves = {curve.name.replace("_", " "): curve for curve in recipes[0].curves}
        name = st.selectbox("Curve", curves, label_visibility="collapsed", width=240)
    recipe, first = recipes[0].only(curves[name]), list(curves).index(name) * recipes[0].resolution
    values = view.part.features.vectors(recipes[0])[table.index, first : first + recipe.resolution]
    sides = table.assign(label=np.where(within, "in the lasso", "the rest"))
    colours = {"in the lasso": ACCENT, "the rest": NEUTRAL}
    figure = bands_figure(class_bands(values, sides, list(colours)), recipe, colours, height=300)
    chart(figure, "selection-bands", "Where the two bands part is what sets the selection apart.")
