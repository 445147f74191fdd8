"""The lasso on the map: its outline in the address, and the images inside it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import streamlit as st

from histotopo.api.exploring import Map
from histotopo.dashboard.widgets import address, controls, gallery
from histotopo.dashboard.widgets.charts import chart
from histotopo.dashboard.widgets.cleaning import Origin
from histotopo.dashboard.widgets.text import plain
from histotopo.dashboard.widgets.view import View
from histotopo.datasets.patients import patient_noun
from histotopo.features.bands import class_bands
from histotopo.features.methods import recipes_of
from histotopo.figures.curves import bands_figure
from histotopo.figures.style import ACCENT, MOST_CLASSES, NEUTRAL, UNLABELLED
from histotopo.search.layout import inside
from histotopo.topology.blocks import Method
from histotopo.words import plural

_MOST_CORNERS = 40
_UNITS = 10_000  # in the address, positions on the map are whole numbers of these


@dataclass(frozen=True, eq=False)
class Lasso:
    layout: int  # the id of the one that it was drawn on
    corners: np.ndarray
    within: np.ndarray  # for each point


def from_address(layouts: dict[int, Map]) -> Lasso | None:
    """A lasso keeps its images when the map changes from the layout that it was drawn on."""
    numbers = address.current().lasso
    if not numbers or numbers[0] not in layouts or len(numbers) % 2 == 0 or len(numbers) < 7:
        return None
    corners = np.reshape(numbers[1:], (-1, 2)) / _UNITS - 1
    return Lasso(numbers[0], corners, inside(layouts[numbers[0]].layout, corners))


def for_address(layout: int, selection: Any) -> tuple[int, ...] | None:
    """Of the chart's selection."""
    outlines = [np.c_[each["x"], each["y"]] for each in selection.lasso]
    outlines += [np.c_[np.repeat(box["x"], 2), np.take(box["y"], [0, 1, 1, 0])] for box in selection.box]
    if not outlines:
        return None
    corners = outlines[-1][:: -(-len(outlines[-1]) // _MOST_CORNERS)]
    return layout, *np.rint((corners.clip(-1, 2) + 1) * _UNITS).astype(int).ravel().tolist()


def images(view: View, shown: Map, within: np.ndarray, origin: Origin) -> None:
    chosen = shown.rows[within]
    with st.container(horizontal=True, vertical_alignment="center"):
        people = chosen["patient"].nunique()
        whose = f", of {plural(people, patient_noun(chosen))}" if people else ""
        st.markdown(f"**{plural(len(chosen), 'image')}** in the lasso{whose}", width="stretch")
        controls.setter("Clear", {"lasso": None}, size="small")
    counts = chosen["label"].fillna(UNLABELLED).value_counts()[:MOST_CLASSES]
    st.caption(" · ".join(f"{plain(label)} {count:,}" for label, count in counts.items()))
    gallery.gallery(view, chosen.sample(frac=1, random_state=0), "lasso", origin, 3, lines=2)


def against_the_rest(shown: Map, method: Method, within: np.ndarray) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        controls.csv_button("The selection", lambda: shown.table[within], "selection")
        recipes = [recipe for recipe in recipes_of(method) if recipe.summary == "betti"]
        if not recipes or not within.any():
            return
        curves = {curve.name.replace("_", " "): curve for curve in recipes[0].curves}
        name = controls.choice("Curve", "curve", list(curves), label_visibility="collapsed", width=240)
    recipe = recipes[0].only(curves[name])
    values = shown.features.compact(recipe)[shown.rows.index]
    sides = shown.rows.assign(label=np.where(within, "in the lasso", "the rest"))
    colours = {"in the lasso": ACCENT, "the rest": NEUTRAL}
    figure = bands_figure(
        class_bands(values, sides, list(colours), noun=patient_noun(sides)),
        recipe,
        colours,
        height=300,
        in_microns=shown.features.dataset.in_microns,
    )
    chart(
        figure,
        "selection-bands",
        "What sets the selection apart, on one curve.",
        facts={"Band": "the central 40%"},
    )
