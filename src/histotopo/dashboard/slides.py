"""A slide, with a value laid over each of its tiles."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from histotopo.dashboard import access, gallery, jobs, navigation, recipes, runs
from histotopo.dashboard.charts import clickable
from histotopo.dashboard.chooser import choose_image, query_tile
from histotopo.dashboard.controls import bound, carried_choice
from histotopo.dashboard.extraction import require_features
from histotopo.dashboard.view import View
from histotopo.datasets.tiles import THUMBNAIL, read_slide
from histotopo.features.methods import Control
from histotopo.figures.pictures import heat_figure
from histotopo.figures.style import DIMENSIONS, WRONG
from histotopo.images.thumbnail import BOX_COLOUR
from histotopo.jobs.requests import verdicts_job
from histotopo.search.query import distances_to
from histotopo.slides.geojson import tile_geojson
from histotopo.topology.recipe import Recipe
from histotopo.workspace.runs import list_runs

_SIMILARITY = "Similarity to a query"

Heat = tuple[pd.DataFrame, str] | None  # the slide's tiles with a `value`, and what that is


def heat_map(view: View) -> None:
    main, side = st.columns([7, 2], gap="medium")
    with side:
        name = carried_choice("Slide", "slide", {each: each for each in view.dataset.counts("slide")})
        shows = {
            "A Betti number": _betti,
            "A run's prediction": _prediction,
            _SIMILARITY: _similarity,
        }
        chosen = st.selectbox("Show", shows, **bound("heat"))
    heat = shows[chosen](view, name, main, side)
    if heat is None:
        return
    tiles, title = heat
    folder = Path(tiles["path"].iloc[0]).parent
    slide = read_slide(folder)
    with side:
        opacity = st.slider("Overlay", 0.0, 1.0, 0.4, 0.1, **bound("opacity"))
        st.download_button(
            "GeoJSON for QuPath",
            lambda: tile_geojson(tiles, slide.span, title),
            f"{name}.geojson",
            on_click="ignore",
            icon=":material/download:",
        )
    places = tiles[["x", "y"]].to_numpy()

    def choose(point: dict[str, Any]) -> None:
        nearest = np.abs(places + slide.span / 2 - [point["x"], point["y"]]).sum(axis=1).argmin()
        navigation.set_parameters(tile=tiles["name"].iloc[nearest])

    def find_similar() -> None:
        navigation.set_parameters(image=clicked)
        st.session_state["heat"] = _SIMILARITY

    clicked = st.query_params.get("tile", "")
    outlined = {clicked: BOX_COLOUR}
    if chosen == _SIMILARITY:
        outlined[st.query_params.get("image", "")] = WRONG
    picture, beside = main.columns([4, 1])
    with picture:
        figure = heat_figure((folder / THUMBNAIL).read_bytes(), slide, tiles, title, opacity, outlined)
        reading = "Each square is a tile, and yellow is high. Click one to open it; scroll to zoom."
        clickable(
            figure,
            "slide",
            reading,
            choose,
            table=lambda: tiles[["name", "x", "y", "value"]],
            config={"scrollZoom": True},
        )
    if len(opened := tiles[tiles["name"] == clicked]):
        with beside:
            st.markdown("**The green tile**")
            notes = [f"value {value:,.4g}" for value in opened["value"]]
            gallery.grid(view, opened.assign(note=notes, named=True), "tile", 1)
            st.button("Find tiles like it", on_click=find_similar, type="primary")


def _betti(view: View, slide: str, main: Any, side: Any) -> Heat:
    with side:
        channel = recipes.choose_channel()
        dimension = st.selectbox("Count", DIMENSIONS, format_func=DIMENSIONS.__getitem__, **bound("count"))
        threshold = st.slider("Threshold", 0, 255, 100, **bound("level"))
    recipe = Recipe(
        (channel,), (dimension,), resolution=2, threshold_range=recipes.usable_range(threshold, threshold)
    )
    with main:
        features = require_features(view, recipe)
    tiles = features.table.assign(value=features.vectors(recipe)[:, int(threshold == 255)])
    return tiles[tiles["slide"] == slide], f"{DIMENSIONS[dimension]} of {channel} at {threshold}"


def _prediction(view: View, slide: str, main: Any, side: Any) -> Heat:
    # Any dataset's run may be laid on a slide, but a guest gets only those that are shared.
    stored = list_runs()[0]
    found = [run for entry in access.visible_entries() for run in runs.own_runs(entry, stored)]
    if not found:
        main.info("Train a model on labelled tiles first. Its predictions can then be laid on any slide.")
        return None
    with side:
        model = runs.choose_run(found)
        target = st.selectbox("Probability of", model.classes, model.predictions.positive or 0, **bound("of"))
    with main:
        table = require_features(view, Control("colour")).table
        tiles = table[table["slide"] == slide]
        job = verdicts_job(view.selection, view.dataset.version, model.run.id, slide)
        if (verdicts := jobs.awaited(job, model.verdicts_result(tiles).get, "Predict")) is None:
            return None
        standings = pd.Series(verdicts["standing"]).value_counts()
        st.caption(
            "Tiles: " + ", ".join(f"{count:,} {standing}" for standing, count in standings.items()) + "."
        )
    probabilities = verdicts["probabilities"]
    predicted = np.take(model.classes, probabilities.argmax(axis=1))
    return tiles.assign(
        value=probabilities[:, model.classes.index(target)],
        predicted=predicted,
        standing=verdicts["standing"],
    ), f"Probability of {target}"


def _similarity(view: View, slide: str, main: Any, side: Any) -> Heat:
    with side:
        shown = st.container()
        method = recipes.choose_recipe("topoc")
    with main:
        features = require_features(view, method)
        if not (st.query_params.keys() & {"image", "borrowed"} or st.session_state.get("upload")):
            own = features.table["name"][features.table["slide"] == slide]
            navigation.set_parameters(image=st.query_params.get("tile") or next(iter(own), None))
        query = choose_image(view, features)
    with shown, st.container(gap="xxsmall", width=130):
        st.markdown("**Query**" + ", in red" * query.name.startswith(f"{slide}/"))
        query_tile(view, features, query).show()
    nearness = pd.Series(-distances_to(features, query, method)).rank(pct=True)
    tiles = features.table.assign(value=nearness)
    return tiles[tiles["slide"] == slide], "Similarity to the query, as a rank from 0 to 1"
