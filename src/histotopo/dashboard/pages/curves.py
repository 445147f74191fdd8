"""The Betti curves page's figures."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from histotopo.api.exploring import bands, classes_with_unlabelled
from histotopo.dashboard.widgets import address, controls, gallery
from histotopo.dashboard.widgets.charts import chart
from histotopo.dashboard.widgets.chooser import pick_from_gallery
from histotopo.dashboard.widgets.needs import require_features
from histotopo.dashboard.widgets.view import View
from histotopo.features.store import Features
from histotopo.figures.curves import Line
from histotopo.figures.style import DIMENSIONS, MOST_CLASSES, UNLABELLED
from histotopo.topology.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Shown:
    view: View
    recipe: Recipe  # of one curve
    classes: list[str]
    share: float
    by_patient: bool

    def figure(self, height: int) -> go.Figure:
        features, colours = require_features(self.view, self.recipe), self.view.colours
        curves, overlaid = (
            features.vectors(self.recipe),
            _overlaid(features.table).fillna({"label": UNLABELLED}),
        )
        singles = [
            Line(name.rpartition("/")[2], curves[row], colours[label])
            for row, name, label in overlaid[["name", "label"]].itertuples()
        ]
        curve: dict[str, Any] = dict(vars(self.recipe))
        channel, dimension = curve.pop("channels")[0], curve.pop("dimensions")[0]
        classes = [name for name in self.classes if name in classes_with_unlabelled(features.dataset)]
        found = bands(
            self.view.dataset,
            channel,
            dimension,
            share=self.share,
            by_patient=self.by_patient,
            classes=classes,
            **curve,
        )
        return replace(found, colours=colours).plot(singles=singles, height=height)

    @property
    def facts(self) -> dict[str, str]:
        return {
            "Band": f"the central {self.share:.0%}"
            + (", patients weighed equally" if self.by_patient else "")
        }


def choose_classes(view: View) -> list[str]:
    offered = classes_with_unlabelled(view.dataset)
    everything = "All classes" if len(offered) <= MOST_CLASSES else f"The first {MOST_CLASSES}"
    return controls.several("Classes", "classes", offered, placeholder=everything) or offered[:MOST_CLASSES]


def main_figure(shown: Shown) -> None:
    pixels = "bright" if shown.recipe.superlevel else "dark"
    counted = "holes that they enclose" if shown.recipe.dimensions[0] else "separate patches that they form"
    reading = (
        f"From left to right, ever more of the image is filled in, {pixels} pixels first; the curve counts "
        f"the {counted}. A line is a class's median, and its band the central {shown.share:.0%}."
    )
    chart(shown.figure(440), "bands", reading, facts=shown.facts)


def overlays(view: View, features: Features) -> None:
    """The single images that are laid over the bands, and the buttons that add and clear them."""
    overlaid = _overlaid(features.table)
    with st.container(horizontal=True):
        if st.button("Lay an image over it", icon=":material/add:"):
            pick_from_gallery(view, features, lambda name: address.change(overlay=(*overlaid["name"], name)))
        if len(overlaid):
            controls.setter("Clear images", {"overlay": ()})
    gallery.grid(view, overlaid, "overlay")


def _overlaid(table: pd.DataFrame) -> pd.DataFrame:
    names = address.current().overlay
    return table[table["name"].isin(names)] if names else table[:0]


def small_multiples(shown: Shown) -> None:
    for dimension in DIMENSIONS:
        for cell, channel in zip(st.columns(4), Recipe.channels, strict=True):
            recipe = replace(shown.recipe, channels=(channel,), dimensions=(dimension,))
            with cell:
                figure = (
                    replace(shown, recipe=recipe).figure(250).update_layout(showlegend=False, margin_t=20)
                )
                chart(figure, f"bands-{recipe.curves[0].name}", facts=shown.facts)
