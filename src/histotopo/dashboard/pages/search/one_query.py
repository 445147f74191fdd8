"""A query and what it finds: whole images, or regions."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from histotopo.api.searching import MOST_CURVES, find_similar
from histotopo.dashboard.pages.search.saved_answer import save_button
from histotopo.dashboard.widgets import address, controls, gallery, score_panels
from histotopo.dashboard.widgets.charts import chart
from histotopo.dashboard.widgets.chooser import choose_image, query_tile, search_elsewhere, show_query
from histotopo.dashboard.widgets.cleaning import Origin
from histotopo.dashboard.widgets.needs import cached_features, extraction_panel, require_regions
from histotopo.dashboard.widgets.text import plain
from histotopo.dashboard.widgets.view import View
from histotopo.datasets.patients import patient_noun
from histotopo.features.extraction import NotExtracted
from histotopo.features.methods import recipes_of
from histotopo.features.presets import describe
from histotopo.features.store import Features
from histotopo.features.windows import WINDOWS, Windows, snapped
from histotopo.figures.documents import RED_OUTLINE
from histotopo.figures.pictures import box_figure
from histotopo.images.thumbnail import boxed, thumbnail
from histotopo.search.cautions import cautions
from histotopo.search.query import Matches, Query
from histotopo.search.regions import require_window, search_regions
from histotopo.topology.blocks import Method
from histotopo.words import plural, shares_in_words


def of_image(view: View, features: Features, method: Method, k: int, same_patient: bool) -> None:
    header, query = _choose_query(view, features)
    similar = find_similar(view.dataset, query, method, k, same_patient=same_patient)
    matches, warning = similar.matches, similar.warning
    with st.container():
        if warning:
            st.warning(plain(warning))
    asked, found = st.columns([1, 5], gap="small")
    with asked:
        st.markdown("**Query**")
        tiles = [show_query(view, features, query, on="search")]
    with found:
        whose = f"other {patient_noun(features.table)}s' images" if matches.patient_left_out else "images"
        whose = whose if features.unit == "image" else f"other {features.unit}s"
        among = f"of {matches.candidates:,} {whose}"
        st.markdown(f"**Nearest** {among}{_vote(matches)}")
        channels = [channel for recipe in recipes_of(method) for channel in recipe.channels]
        tiles += _results(view, query, matches.table, {"channel": next(iter(channels), None)})
    with header:
        words = [f"The nearest {among}, by the recipe {describe(method)}.", warning]
        if matches.vote:
            words.insert(1, f"Their vote: {matches.vote[0]}, {matches.vote[1]} of {len(matches.table)}.")
        save_button(view, query, tiles, words)
    if similar.weights:
        st.caption(f"Weights: {shares_in_words(similar.weights)}.")
    reading = (
        "The thick line is the query and the thin ones its nearest "
        f"{plural(min(MOST_CURVES, len(matches.table)), 'result')}: "
        f"the closer the curves, the smaller the distance. {RED_OUTLINE}"
    )
    chart(similar.plot(view.colours, height=270), "curves", reading)
    if "slide" in features.dataset.columns and features.unit == "image":
        st.markdown("**Slides**, by their nearest tiles")
        score_panels.show_table(similar.slides().rename(columns=str.capitalize))
    own = features.table.iloc[[] if query.row is None else [query.row]]
    gallery.clean_button(view, pd.concat([own, matches.table]), "results", Origin("a search's results", True))


def choose_windows(view: View) -> Windows:
    """Of the sizes that some image can hold."""
    features = cached_features(view)
    room = features.sizes.min(axis=1).max() if features else max(WINDOWS)
    offered = [side for side in WINDOWS if side <= room] or [min(WINDOWS)]
    default = min(Windows.side, offered[-1])
    return Windows(controls.switch("Window, in pixels", "window", offered, default))


def of_region(view: View, windows: Windows, k: int, same_patient: bool) -> None:
    features = require_regions(view, windows)
    header, query = _choose_query(view, features)
    pixels = query.read(features).rgb
    require_window(pixels, windows)
    tile = query_tile(view, features, query)
    corner = _choose_box(
        pixels, windows, " · ".join([f"**{plain(tile.label)}**", *map(plain, filter(None, tile.notes))])
    )
    try:
        results = search_regions(features, query, corner, windows, k, same_patient)
    except NotExtracted:  # the index is read only now, so only now can damage to it show
        extraction_panel(view, windows=windows)
        return
    if caution := cautions(features, query):
        st.warning(plain(caution))
    st.markdown("**Nearest regions**, the best of each image")
    jpeg = boxed(thumbnail(pixels), np.array(corner), windows.side, pixels.shape[1])
    tiles = [replace(tile, jpeg=jpeg), *_results(view, query, results, {}, corner)]
    if any(each.wrong for each in tiles):
        st.caption(RED_OUTLINE)
    with header:
        words = [
            f"The regions of {windows.side} pixels that are nearest to the one in the green box.",
            caution,
        ]
        save_button(view, query, tiles, words)


def _choose_query(view: View, features: Features) -> tuple[DeltaGenerator, Query]:
    """The row of buttons, which gets one more once there is an answer; and the query."""
    with (header := st.container(horizontal=True, gap="xsmall")):
        query = choose_image(view, features)
        search_elsewhere(view, query)
    return header, query


def _choose_box(pixels: np.ndarray, windows: Windows, about: str) -> tuple[int, int]:
    height, width = pixels.shape[:2]
    x, y = box if len(box := address.current().box or ()) == 2 else (width // 2, height // 2)
    corner = snapped(x, y, width, height, windows.side)
    key = f"region-{x}-{y}"  # a new key clears the box that was drawn, and leaves the one that it snapped to

    def keep_box() -> None:
        for box in st.session_state[key].selection.box[-1:]:
            address.change(box=tuple(max(0, int(sum(box[axis]) / 2)) for axis in "xy"))

    picture, beside = st.columns([3, 2], vertical_alignment="center")
    figure = box_figure(thumbnail(pixels, 900), width, height, corner, windows.side)
    picture.plotly_chart(
        figure, key=key, on_select=keep_box, selection_mode="box", config={"displayModeBar": False}
    )
    beside.markdown(f"Query: {about}")
    beside.caption("Drag a box over a region. It snaps to the window's size.")
    return corner


def _vote(matches: Matches) -> str:
    if not matches.vote:
        return ""
    (label, votes), own = matches.vote, matches.query.label
    tied = (matches.table["label"].value_counts() == votes).sum() > 1
    mark = "" if own is None else " :green[✓]" if label == own else " :red[✗]"
    return f" · vote: **{plain(label)}**, {votes} of {len(matches.table)}{' (a tie)' if tied else ''}{mark}"


def _results(
    view: View,
    query: Query,
    results: pd.DataFrame,
    why: dict[str, Any],
    corner: tuple[int, int] | None = None,
) -> list[gallery.Tile]:
    """`why` is what the Inspector should start on."""

    def links(row: pd.Series, key: str) -> None:
        image = gallery.leading_to(view, row["name"])
        pair = why | {
            "image": query.dataset_name,
            "beside": row["name"],
            "crop": None,
            "bar": None,
            "zoom": None,
        }
        if corner:
            image["box"] = int(row["left"] + row["side"] // 2), int(row["top"] + row["side"] // 2)
            pair["crop"] = tuple(map(int, (row["side"], *corner, row["left"], row["top"])))
        gallery.links(image, key, why=None if "images" in row else pair, inside=gallery.inside_of(view, row))

    wrong = query.mismatches(results["label"])
    notes = [
        "the query's own image" if row == query.row else f"distance {distance:,.{1 if distance > 10 else 3}f}"
        for row, distance in results["distance"].items()
    ]
    return gallery.grid(view, results.assign(note=notes, wrong=wrong, named=True), "result", 5, links)
