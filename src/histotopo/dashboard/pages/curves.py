"""The Betti curves page's figures."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from histotopo.api.concluding import differences
from histotopo.api.exploring import bands, classes_with_unlabelled
from histotopo.dashboard.widgets import address, controls, gallery
from histotopo.dashboard.widgets.charts import chart
from histotopo.dashboard.widgets.chooser import pick_from_gallery
from histotopo.dashboard.widgets.needs import features_if_ready, require_features
from histotopo.dashboard.widgets.text import plain, shown_errors
from histotopo.dashboard.widgets.view import View, part
from histotopo.errors import InputError
from histotopo.features.presets import TOPOC
from histotopo.features.store import Features, features_of
from histotopo.figures.curves import Line, with_ranges
from histotopo.figures.style import DIMENSIONS, MOST_CLASSES, UNLABELLED
from histotopo.studies.differences import TESTED, Differences, key_of
from histotopo.topology.recipe import Curve, Recipe

_STEPS = {
    "intensity": "ever more of the image is filled in, {pixels} pixels first",
    "contrast": "ever more is filled in, first the spots that are {pixels} beside their surroundings",
    "edges": "ever more of the image is filled in, {slope} areas first",
    "shape": "the shapes grow from their cores, past their outlines at 0",
    "cells": "discs grow about the cells' centres",
}
_TESTED_AT_ONCE = 1000  # images
_HOW_TESTED = (
    "One test of all the curves of the recipe topoc, whatever the controls say, with patients as the unit."
)
_EXPLORATORY = "Every setting that you try is another test, so a small p here is only a hint."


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
            features.compact(self.recipe),
            _overlaid(features.table).fillna({"label": UNLABELLED}),
        )
        singles = [
            Line(name.rpartition("/")[2], curves[row], colours[label])
            for row, name, label in overlaid[["name", "label"]].itertuples()
        ]
        curve: dict[str, Any] = dict(vars(self.recipe))
        channel, dimension = curve.pop("channels")[0], curve.pop("dimensions")[0]
        classes = [name for name in self.classes if name in classes_with_unlabelled(features.rows)]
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


def choose_column(view: View) -> str:
    """The one whose groups, or numbers, are tested."""
    dataset = view.dataset
    offered = [name for name in dataset.extras if name != "label"]
    return (
        controls.choice("Test against", "by", {"label": "Class"} | {name: name for name in offered})
        if offered
        else "label"
    )


def main_figure(shown: Shown, by: str) -> None:
    """The bands, under `topoc`'s test. Until that has been worked out, they are drawn without it."""
    lead, drawn, figure = st.container(), st.empty(), shown.figure(400)
    pixels = "bright" if shown.recipe.superlevel else "dark"
    counted = "holes that they enclose" if shown.recipe.dimensions[0] else "separate patches that they form"
    step = _STEPS[shown.recipe.filtration].format(
        pixels=pixels, slope="steep" if shown.recipe.superlevel else "smooth"
    )
    reading = (
        f"From left to right, {step}; the curve counts "
        f"the {counted}. A line is a class's median, and its band the central {shown.share:.0%}."
    )
    features = features_of(shown.view.dataset)
    if len(features.rows.classes) < 2 and by == "label":
        chart(figure, "bands", reading, facts=shown.facts)
        return
    if len(features.table) > _TESTED_AT_ONCE and not (TESTED and key_of(features, TOPOC) in TESTED):
        drawn.plotly_chart(figure, config={"displayModeBar": False})

    def draw(test: Differences | None) -> None:
        ranges = [each for each in test.ranges if each["curve"] == own.name] if test else []
        with drawn:
            what = "the classes differ" if by == "label" else f"the curves differ by {plain(by)}"
            shading = f" Gray marks where {what}." if ranges else ""
            chart(with_ranges(figure, shown.recipe, ranges), "bands", reading + shading, facts=shown.facts)

    own, classes = shown.recipe.curves[0], shown.view.dataset.classes
    chosen = [name for name in shown.classes if name in classes]
    only = chosen if len(chosen) < len(classes) else []
    # A curve of topoc, for all the classes, is shaded by topoc's test wherever the sliders stand.
    of_topoc = by == "label" and not only and own in TOPOC.curves
    of_topoc = of_topoc and shown.recipe.untuned() == TOPOC.only(own).untuned()

    def explore() -> Differences | None:
        with lead:
            return _exploratory_test(shown, by, only)

    with lead:
        leading = _leading_test(shown.view, own)
    if leading and leading.p is None:  # no test is possible, of any view
        draw(None)
    elif leading and of_topoc:
        draw(leading)
        if shown.recipe != TOPOC.only(own):
            explore()
    else:
        draw(explore())


def _leading_test(view: View, in_view: Curve) -> Differences | None:
    if len(view.dataset.classes) < 2:
        return None
    if extracted := features_if_ready(view, TOPOC):
        if len(extracted.rows.classes) < 2:
            return None
        with shown_errors():
            test = differences(extracted.dataset, TOPOC)
            mark = ":orange-badge[Flattered by cleaning] " * view.selection.follows_predictions
            st.markdown(mark + plain(test.sentence), help=plain(" ".join([_HOW_TESTED, *test.notes])))
            _link_to_largest(test, in_view)
            return test
    else:
        st.caption("The test of whether the classes differ needs the extraction on the Datasets page.")
    return None


def _exploratory_test(shown: Shown, by: str, classes: list[str]) -> Differences | None:
    dataset = shown.view.dataset
    if by == "label" and len(classes) == 1:
        return None
    if classes and by != "label":
        dataset, classes = part(dataset.select(where=[f"label={each}" for each in classes]).selection), []
    try:
        test = differences(dataset, shown.recipe, by=by, classes=classes)
    except InputError as error:
        st.caption(f"No test of this view: {plain(str(error))}")
        return None
    st.caption(f":orange-badge[Exploratory] For this view alone: {plain(test.sentence)}", help=_EXPLORATORY)
    return test


def _link_to_largest(test: Differences, in_view: Curve) -> None:
    """The sentence can name a curve that is not on the screen."""
    if (curve := test.curve) and test.ranges and curve.name != in_view.name:
        to = {"filtration": None, "channel": curve.filtration.channel, "count": curve.dimension}
        words = curve.name.replace("_", " ")
        controls.setter(f"Show {words}", to, type="tertiary", icon=":material/arrow_forward:")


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
