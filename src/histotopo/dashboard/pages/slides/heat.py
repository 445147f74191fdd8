"""A slide, with a value laid over each of its tiles."""

from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from histotopo.api.heat import Heat, betti_heat, betti_recipe, run_heat
from histotopo.dashboard.pages.slides import viewer
from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import address, controls, gallery, job_panels, recipe_controls
from histotopo.dashboard.widgets.charts import save_button
from histotopo.dashboard.widgets.chooser import choose_image, query_tile, show_image
from histotopo.dashboard.widgets.needs import cached_features, require_features
from histotopo.dashboard.widgets.run_choice import PREDICTION, choose_run, visible_runs
from histotopo.dashboard.widgets.text import plain, shown_errors
from histotopo.dashboard.widgets.view import View, part
from histotopo.datasets.dataset import Dataset
from histotopo.features.measures import measures_of
from histotopo.figures.pictures import heat_figure
from histotopo.figures.style import DIMENSIONS, WRONG
from histotopo.images.thumbnail import BOX_COLOUR
from histotopo.jobs.requests import prediction_job
from histotopo.models.predicting import CANNOT_CHECK, UNFAMILIAR, Predicted, SlidePredictions
from histotopo.search.query import distances_to
from histotopo.topology.recipe import CHANNELS

_SIMILARITY = "Similarity to a query"
_HIGHEST = 2


def heat_map(view: View) -> None:
    main, side = controls.main_and_side()
    with side:
        name = controls.choice(
            "Slide", "slide", list(view.dataset.counts("slide")), also={"field": None, "tile": None}
        )
        if address.current().slide not in (None, name):
            main.warning(f"The slide in this link is filtered out, or left out. This is {plain(name)}.")
        shows = {"A Betti number": _betti, PREDICTION: _prediction, _SIMILARITY: _similarity}
        chosen = controls.choice("Show", "heat", list(shows))
    tiles = part(
        replace(
            view.selection,
            where=(
                *(each for each in view.selection.where if not each.startswith("slide=")),
                f"slide={name}",
            ),
        )
    )
    if (heat := shows[chosen](view, tiles, main, side)) is None:
        return
    with side:
        scene = viewer.Scene(
            view.dataset.slides[name],
            heat,
            controls.slider("Overlay", "opacity", 0.0, 1.0, 0.4, step=0.1),
            view.colours,
        )
        sweeping = controls.toggle("Patches and holes, close up", "patches")
        with st.container(horizontal=True, gap="xsmall"):
            st.download_button(
                "GeoJSON for QuPath",
                lambda: heat.geojson(scene.slide),
                f"{name}.geojson",
                on_click="ignore",
                type="tertiary",
                icon=":material/download:",
            )
            save_button(
                lambda: heat_figure(
                    scene.thumbnail, scene.slide, heat.tiles, heat.title, scene.opacity, heat.ends
                ),
                "slide",
                lambda: heat.tiles[["name", "x", "y", "value"]],
            )
    with main:
        _explore(view, scene, sweeping, chosen == _SIMILARITY)


@st.fragment  # a move then runs only this
def _explore(view: View, scene: viewer.Scene, sweeping: bool, of_query: bool) -> None:
    with address.page_run(), shown_errors():
        state, tiles = address.current(), scene.heat.tiles
        outlined = {state.tile or "": BOX_COLOUR} | ({state.image or "": WRONG} if of_query else {})
        picture, beside = st.columns([9, 2])
        with picture:
            channel: Any = state.channel if state.channel in CHANNELS else "gray"
            viewer.show(scene, outlined, channel if sweeping else None)
            st.caption(
                "Each square is a tile, and yellow is high. Scroll to zoom, "
                "drag to move, and click a tile to open it."
            )
        with beside:
            opened = tiles[tiles["name"] == state.tile]
            st.markdown("**The chosen tile**" if len(opened) else "**The highest tiles**")
            shown = opened if len(opened) else tiles.dropna(subset="value").nlargest(_HIGHEST, "value")
            shown = shown.assign(note=[f"value {value:,.4g}" for value in shown["value"]], named=True)

            def actions(row: pd.Series, key: str) -> None:
                controls.setter("Zoom in", scene.close_up(row["name"]), key=f"zoom-{key}", size="small")
                if len(opened):
                    gallery.links(gallery.leading_to(view, row["name"]), key)

            gallery.grid(view, shown, "tile", 1, actions)
            if len(opened) and st.button("Find tiles like it", type="primary"):
                show_image(state.tile, heat=_SIMILARITY)
                st.rerun()


def _betti(view: View, tiles: Dataset, main: Any, side: Any) -> Heat | None:
    with side:
        channel = recipe_controls.choose_channel()
        dimension = controls.choice("Count", "count", DIMENSIONS)
        threshold = controls.slider("Threshold", "level", 0, 255, 100)
    with main:
        if not cached_features(
            replace(view, dataset=tiles), recipe := betti_recipe(channel, dimension, threshold)
        ):
            require_features(view, recipe)
    return betti_heat(tiles, channel, dimension, threshold)


def _prediction(view: View, tiles: Dataset, main: Any, side: Any) -> Heat | None:
    # Any dataset's run may be laid on a slide, but a guest gets only those that are shared.
    if not (found := visible_runs(*access.visible_entries())):
        main.info("Train a model on labelled tiles first. Its predictions can then be laid on any slide.")
        return None
    with side:
        run = choose_run(found)
        target = controls.choice("For the class", "of", run.classes, run.scores.positive)
    with main:
        cached = (read := cached_features(view)) is not None and read.has(measures_of(*run.settings.methods))
        slide = tiles.table["slide"].iloc[0]
        job = prediction_job(view.selection, view.dataset.version, run.id, slide, cached)
        if (predicted := job_panels.awaited(job, SlidePredictions(run, tiles).get, "Predict")) is None:
            return None
        if run.tiling not in ({}, view.dataset.tiling) and view.dataset.tiling:
            st.warning("The run was trained on tiles of another size or scale, so it may misjudge these.")
        standings = predicted.table["standing"].value_counts()
        counts = ", ".join(f"{count:,} {standing}" for standing, count in standings.items())
        if predicted.together is None:
            st.caption(
                f"Tiles: {counts}. " + ("Unfamiliar ones are hatched." if run.familiar else CANNOT_CHECK)
            )
        else:
            st.markdown(_verdict(predicted, target))
    return run_heat(run, tiles, target)


def _verdict(predicted: Predicted, target: str) -> str:
    assert predicted.together is not None
    standing, best = predicted.table["standing"].iloc[0], predicted.together.argmax()
    name, probability = plain(predicted.classes[best]), predicted.together[best]
    call = f"calls this slide **{name}**, probability {probability:.2f} ({standing})"
    call = "finds this slide unfamiliar, and gives it no class" if standing == UNFAMILIAR else call
    return f"The run {call}. Yellow tiles speak for {plain(target)}, and purple ones against."


def _similarity(view: View, tiles: Dataset, main: Any, side: Any) -> Heat | None:
    slide = tiles.table["slide"].iloc[0]
    with side:
        shown = st.container()
        method = recipe_controls.choose_recipe("topoc")
    with main:
        features = require_features(view, method)
        query = choose_image(view, features)
    with shown, st.container(gap="xxsmall", width=130):
        st.markdown("**Query**, in red" if query.name.startswith(f"{slide}/") else "**Query**")
        query_tile(view, features, query).show()
    ranked = features.table.assign(value=pd.Series(-distances_to(features, query, method)).rank(pct=True))
    return Heat(ranked[ranked["slide"] == slide], "Similarity to the query, as a rank")
