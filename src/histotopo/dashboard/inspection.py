"""What the Inspector shows around the viewer: two images' likeness, the bars, and a model's reasons."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from histotopo.dashboard import navigation, runs
from histotopo.dashboard.charts import clickable
from histotopo.dashboard.chooser import query_tile
from histotopo.dashboard.controls import bound
from histotopo.dashboard.recipes import least_lifespan, set_field
from histotopo.dashboard.text import plain
from histotopo.dashboard.view import View
from histotopo.dashboard.viewer import Pane
from histotopo.features.extraction import NotExtracted
from histotopo.features.methods import blocks_of
from histotopo.features.store import Features
from histotopo.figures.bars import barcode_figure, diagram_figure
from histotopo.figures.curves import stretches_of
from histotopo.figures.scores import along_curves_figure
from histotopo.figures.style import DIMENSIONS
from histotopo.models.results import HELD_OUT, NEW, SEEN
from histotopo.search.likeness import likeness_in_words
from histotopo.search.query import Query
from histotopo.topology.counts import image_counts
from histotopo.topology.recipe import Filtration, Recipe
from histotopo.topology.vectors import grid_level

_ENOUGH_IMAGES = 1000
_STANDING = {
    HELD_OUT: "By the model that did not train on this image.",
    SEEN: "This image was **seen in training**, so the prediction proves nothing.",
    NEW: "The image is new to this run, so this is the model of all its rows.",
}


def pane_of(view: View, features: Features, image: Query, filtration: Filtration, slot: int) -> Pane:
    """Kept with the visitor, never shared: it may be an upload."""
    crop = navigation.numbers("crop", 5)  # a side, then a corner for each of two images
    key, kept = (
        (image.name, image.digest, image.label, image.patient, filtration, crop),
        st.session_state.setdefault("panes", {}),
    )
    if kept.get(slot, [None])[0] != key:
        pixels = image.read(features)
        if crop:
            side, x, y = crop[0], *crop[1 + 2 * slot : 3 + 2 * slot]
            pixels = region if (region := pixels[y : y + side, x : x + side]).size else pixels
        tile = query_tile(view, features, image)
        kept[slot] = key, Pane(" · ".join(filter(None, (tile.label, *tile.notes))), pixels, filtration)
    return kept[slot][1]


def likeness(features: Features, left: Pane, right: Pane) -> None:
    """What the two images share on the channel in view, beside the dataset's if that is extracted."""
    sweep = left.filtration
    recipe = Recipe(
        (sweep.channel,), superlevel=sweep.superlevel, scales=(sweep.scale,), resolution=256, scaling="area"
    )
    dataset = None
    with suppress(NotExtracted):
        dataset = features.sample(recipe, _ENOUGH_IMAGES).reshape(-1, 2, 256)
    words = likeness_in_words(left.curves_per_area, right.curves_per_area, dataset)
    st.markdown(f"**On the {sweep.channel} channel.** {words}")


def chosen_bar(pane: Pane) -> list[int] | None:
    """The one in the URL, if this image has it."""
    bar = navigation.numbers("bar", 3)
    return bar if bar and bar[0] < 2 and (pane.bars[bar[0]] == bar[1:]).all(axis=1).any() else None


def bars(pane: Pane) -> None:
    def choose(point: dict[str, Any]) -> None:
        if bar := point.get("customdata"):
            dimension, birth, death = bar.values() if isinstance(bar, dict) else bar
            navigation.set_numbers(
                bar=(dimension, birth, death), threshold=[birth if dimension else death - 1]
            )

    drawn = st.container()
    lifespan = least_lifespan(8, "bars")
    kept = [ends[ends[:, 1] - ends[:, 0] >= lifespan] for ends in pane.bars]

    def table() -> pd.DataFrame:
        rows = [(DIMENSIONS[dimension], *bar) for dimension, ends in enumerate(kept) for bar in ends.tolist()]
        return pd.DataFrame(rows, columns=["Count", "Birth", "Death"])

    with drawn:
        if st.toggle("As a barcode", **bound("barcode")):
            reading = "A bar spans the thresholds at which one patch or hole exists. Click to outline it."
            clickable(barcode_figure(kept), "barcode", reading, choose, table=table)
        else:
            reading = "A point is one patch or hole; the higher, the longer it lasts. Click to outline it."
            clickable(diagram_figure(kept), "diagram", reading, choose, table=table)


def reasons(view: View, pane: Pane) -> None:
    if "crop" in st.query_params:
        st.caption("Predictions are of whole images.")
        return
    if not (found := runs.runs_of(view.entry, "topoc-1")):
        st.caption("Train TopOC-1 on this dataset, and its reasons for this image appear here.")
        navigation.link("train")
        return
    model = runs.choose_run(found)
    verdict, contributions = model.explain(pane.pixels)
    method, widths = model.settings.method, model.run.record["data"]["widths"]
    st.markdown(
        f"**{plain(verdict.label)}**, probability {verdict.probabilities[verdict.label]:.2f}. "
        f"{_STANDING[verdict.standing]}"
    )

    def move_there(point: dict[str, Any]) -> None:
        index = int(np.searchsorted(np.cumsum(widths), point["x"], "right"))
        recipe = blocks_of(method)[index]
        if isinstance(recipe, Recipe) and recipe.summary == "betti":
            place, step = divmod(int(point["x"]) - sum(widths[:index]), recipe.resolution)
            curve = recipe.curves[place]
            level = grid_level(image_counts(pane.pixels, [curve.filtration])[0], recipe, curve, step)
            st.session_state.update(
                {"channel": curve.filtration.channel, "inspector-smoothing": curve.filtration.scale}
            )
            set_field("superlevel", curve.filtration.superlevel, "inspector")
            navigation.set_numbers(threshold=[level])

    figure = along_curves_figure(contributions, stretches_of(method, widths), "Push toward that class", 330)
    clickable(
        figure,
        "contributions",
        "Bars above zero speak for the prediction. Click one to see its threshold.",
        move_there,
    )
