"""A slide, with a value laid over each of its tiles."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import address, controls, gallery, job_panels, recipe_controls
from histotopo.dashboard.widgets.charts import clickable
from histotopo.dashboard.widgets.chooser import choose_image, query_tile, show_image
from histotopo.dashboard.widgets.needs import require_features
from histotopo.dashboard.widgets.run_choice import choose_run
from histotopo.dashboard.widgets.view import View
from histotopo.datasets.tiles import THUMBNAIL, read_slide
from histotopo.features.controls import Control
from histotopo.figures.pictures import heat_figure
from histotopo.figures.style import DIMENSIONS, WRONG
from histotopo.images.thumbnail import BOX_COLOUR
from histotopo.jobs.requests import prediction_job
from histotopo.models.predicting import CANNOT_CHECK, UNFAMILIAR, slide_predictions
from histotopo.models.run_store import runs_of
from histotopo.search.query import distances_to
from histotopo.slides.geojson import tile_geojson
from histotopo.topology.recipe import Recipe

_SIMILARITY = "Similarity to a query"

Heat = tuple[pd.DataFrame, str] | None  # the slide's tiles with a `value`, and what that is


def heat_map(view: View) -> None:
    main, side = controls.main_and_side()
    with side:
        name = controls.choice("Slide", "slide", list(view.dataset.counts("slide")))
        shows = {
            "A Betti number": _betti,
            "A run's prediction": _prediction,
            _SIMILARITY: _similarity,
        }
        chosen = controls.choice("Show", "heat", list(shows))
    heat = shows[chosen](view, name, main, side)
    if heat is None:
        return
    tiles, title = heat
    folder = Path(tiles["path"].iloc[0]).parent
    slide = read_slide(folder)
    with side:
        opacity = controls.slider("Overlay", "opacity", 0.0, 1.0, 0.4, step=0.1)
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
        address.change(tile=tiles["name"].iloc[nearest])

    def find_similar() -> None:
        show_image(clicked, heat=_SIMILARITY)

    clicked = address.current().tile or ""
    outlined = {clicked: BOX_COLOUR}
    if chosen == _SIMILARITY:
        outlined[address.current().image or ""] = WRONG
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
        channel = recipe_controls.choose_channel()
        dimension = controls.choice("Count", "count", DIMENSIONS)
        threshold = controls.slider("Threshold", "level", 0, 255, 100)
    recipe = Recipe(
        (channel,),
        (dimension,),
        resolution=2,
        threshold_range=recipe_controls.usable_range(threshold, threshold),
    )
    with main:
        features = require_features(view, recipe)
    tiles = features.table.assign(value=features.vectors(recipe)[:, int(threshold == 255)])
    return tiles[tiles["slide"] == slide], f"{DIMENSIONS[dimension]} of {channel} at {threshold}"


def _prediction(view: View, slide: str, main: Any, side: Any) -> Heat:
    # Any dataset's run may be laid on a slide, but a guest gets only those that are shared.
    if not (found := runs_of(*access.visible_entries())):
        main.info("Train a model on labelled tiles first. Its predictions can then be laid on any slide.")
        return None
    with side:
        run = choose_run(found)
        target = controls.choice("Probability of", "of", run.classes, run.scores.positive)
    with main:
        stored = slide_predictions(run, require_features(view, Control("colour")).dataset, slide)
        job = prediction_job(view.selection, view.dataset.version, run.id, slide)
        if (predicted := job_panels.awaited(job, stored.get, "Predict")) is None:
            return None
        standings = predicted.table["standing"].value_counts()
        counts = ", ".join(f"{count:,} {standing}" for standing, count in standings.items())
        st.caption(f"Tiles: {counts}. " + ("Unfamiliar ones are hatched." if run.familiar else CANNOT_CHECK))
    tiles = predicted.table.assign(
        value=predicted.probabilities[:, run.classes.index(target)], predicted=predicted.labels()
    )
    return tiles.assign(
        value=tiles["value"].mask(tiles["standing"] == UNFAMILIAR)
    ), f"Probability of {target}"


def _similarity(view: View, slide: str, main: Any, side: Any) -> Heat:
    with side:
        shown = st.container()
        method = recipe_controls.choose_recipe("topoc")
    with main:
        features = require_features(view, method)
        query = choose_image(view, features)
    with shown, st.container(gap="xxsmall", width=130):
        st.markdown("**Query**" + ", in red" * query.name.startswith(f"{slide}/"))
        query_tile(view, features, query).show()
    nearness = pd.Series(-distances_to(features, query, method)).rank(pct=True)
    tiles = features.table.assign(value=nearness)
    return tiles[tiles["slide"] == slide], "Similarity to the query, as a rank from 0 to 1"
