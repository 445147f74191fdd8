"""The Betti curves page's figures, and the sliders that retune them."""

from dataclasses import dataclass, replace

import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from histotopo.dashboard import gallery, recipes
from histotopo.dashboard.charts import chart
from histotopo.dashboard.chooser import pick_from_gallery
from histotopo.dashboard.controls import bound, clear_button
from histotopo.dashboard.extraction import require_features
from histotopo.dashboard.text import shown_errors
from histotopo.dashboard.view import View
from histotopo.features.bands import class_bands
from histotopo.features.store import Features
from histotopo.figures.curves import MOST_CLASSES, Line, bands_figure
from histotopo.figures.style import DIMENSIONS, UNLABELLED
from histotopo.topology.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Bands:
    view: View
    recipe: Recipe  # of one curve
    classes: list[str]
    by_patient: bool

    def figure(self, share: float, height: int) -> go.Figure:
        features, colours = require_features(self.view, self.recipe), self.view.colours
        curves, table = features.vectors(self.recipe), features.table.fillna({"label": UNLABELLED})
        singles = [
            Line(name.rpartition("/")[2], curves[row], colours[label])
            for row, name, label in _overlaid(table)[["name", "label"]].itertuples()
        ]
        bands = class_bands(curves, table, self.classes, share, self.by_patient)
        return bands_figure(bands, self.recipe, colours, singles, height)


def choose_classes(view: View) -> list[str]:
    offered = list(dict.fromkeys(view.dataset.classes + [UNLABELLED] * view.dataset.table["label"].hasnans))
    everything = "All classes" if len(offered) <= MOST_CLASSES else f"The first {MOST_CLASSES}"
    chosen = st.multiselect("Classes", offered, placeholder=everything, **bound("classes"))
    return chosen or offered[:MOST_CLASSES]


@st.fragment
def live(shown: Bands, sliders: DeltaGenerator, every_channel: DeltaGenerator | None) -> None:
    """The main figure. A slider runs only this part of the page again."""
    with sliders:
        recipe = replace(shown.recipe, **recipes.sampling(Recipe(), "curves"))
        about = "The central share of each class."
        share = st.slider("Band", 0, 100, 40, 5, "%d%%", help=about, **bound("band")) / 100
    pixels = "bright" if recipe.superlevel else "dark"
    counted = "holes that they enclose" if recipe.dimensions[0] else "separate patches that they form"
    reading = (
        f"From left to right, ever more of the image is filled in, {pixels} pixels first; the curve counts "
        f"the {counted}. A line is a class's median and its band the central {share:.0%}: where bands "
        "part, the classes differ."
    )
    with shown_errors():
        chart(replace(shown, recipe=recipe).figure(share, 440), "bands", reading)
        if every_channel:
            with every_channel:
                _small_multiples(replace(shown, recipe=recipe), share)


def overlays(view: View, features: Features) -> None:
    """The single images that are laid over the bands, and the buttons that add and clear them."""
    overlaid = _overlaid(features.table)

    def add(name: str) -> None:
        st.query_params["overlay"] = [*overlaid["name"], name]

    with st.container(horizontal=True):
        if st.button("Lay an image over it", icon=":material/add:"):
            pick_from_gallery(view, features, add)
        if len(overlaid):
            clear_button("Clear images", "overlay")
    gallery.grid(view, overlaid, "overlay")


def _overlaid(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["name"].isin(st.query_params.get_all("overlay"))]


def _small_multiples(shown: Bands, share: float) -> None:
    for dimension in DIMENSIONS:
        for cell, channel in zip(st.columns(4), Recipe.channels, strict=True):
            recipe = replace(shown.recipe, channels=(channel,), dimensions=(dimension,))
            with cell:
                figure = replace(shown, recipe=recipe).figure(share, 250)
                chart(figure.update_layout(showlegend=False, margin_t=20), f"bands-{recipe.curves[0].name}")
