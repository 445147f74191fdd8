"""A query and what it finds: whole images, or regions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from histotopo.dashboard import answers, gallery, navigation, scores
from histotopo.dashboard.charts import chart
from histotopo.dashboard.chooser import choose_image, query_tile, search_elsewhere, show_query
from histotopo.dashboard.controls import bound
from histotopo.dashboard.extraction import cached_features, extraction_panel, require_regions
from histotopo.dashboard.text import plain
from histotopo.dashboard.view import View
from histotopo.evaluation.choosing import in_words
from histotopo.features.extraction import NotExtracted
from histotopo.features.methods import Blend, Method, recipes_of
from histotopo.features.presets import describe
from histotopo.features.store import Features
from histotopo.figures.curves import Line, stretches_of, vectors_figure
from histotopo.figures.documents import RED_OUTLINE
from histotopo.figures.pictures import box_figure
from histotopo.figures.style import ACCENT, PALETTE, plural
from histotopo.images.thumbnail import boxed, thumbnail
from histotopo.search.cautions import cautions, magnification_caution
from histotopo.search.query import Matches, Query, rank_slides, search
from histotopo.search.regions import require_window, search_regions
from histotopo.topology.windows import WINDOWS, Windows, snapped

_MOST_CURVES = 10


def of_image(view: View, features: Features, method: Method, k: int, same_patient: bool) -> None:
    header, query = _choose_query(view, features)
    asked, found = st.columns([1, 5], gap="small")
    with asked:
        st.markdown("**Query**")
        tiles = [show_query(view, features, query, on="search")]
    with found:
        matches = search(features, query, method, k, same_patient)
        whose = "other patients' images" if matches.patient_left_out else "images"
        among = f"of {matches.candidates:,} {whose}"
        st.markdown(f"**Nearest** {among}{_verdict(matches)}")
        channels = [channel for recipe in recipes_of(method) for channel in recipe.channels]
        tiles += _results(view, query, matches.table, {"channel": next(iter(channels), None)})
    if caution := cautions(features, matches, method, same_patient):
        st.warning(plain(caution))
    with header:
        words = [f"The nearest {among}, by the recipe {describe(method)}.", caution]
        if matches.vote:
            words.insert(1, f"Their vote: {matches.vote[0]}, {matches.vote[1]} of {len(matches.table)}.")
        answers.save_button(view, query, tiles, words)
    if isinstance(method, Blend):
        st.caption(f"Weights: {in_words(dict(zip(method.names, matches.weights, strict=True)))}.")
    _curves(view, features, method, matches)
    if "slide" in features.table:
        st.markdown("**Slides**, by their nearest tiles")
        slides = rank_slides(features, query, method, k, same_patient)
        scores.show_table(slides.rename(columns=str.capitalize))


def choose_windows(view: View) -> Windows:
    """Of the sizes that some image can hold."""
    features = cached_features(view)
    room = features.sizes.min(axis=1).max() if features else max(WINDOWS)
    offered = [side for side in WINDOWS if side <= room] or [min(WINDOWS)]
    default = min(Windows.side, offered[-1])
    return Windows(
        st.segmented_control("Window, in pixels", offered, default=default, required=True, **bound("window"))
    )


def of_region(view: View, windows: Windows, k: int, same_patient: bool) -> None:
    features = require_regions(view, windows)
    header, query = _choose_query(view, features)
    pixels = query.read(features)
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
    if caution := magnification_caution(features, query):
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
        answers.save_button(view, query, tiles, words)


def _choose_query(view: View, features: Features) -> tuple[DeltaGenerator, Query]:
    """The row of buttons, which gets one more once there is an answer; and the query."""
    with (header := st.container(horizontal=True, gap="xsmall")):
        query = choose_image(view, features)
        search_elsewhere(view, query)
    return header, query


def _choose_box(pixels: np.ndarray, windows: Windows, about: str) -> tuple[int, int]:
    height, width = pixels.shape[:2]
    x, y = navigation.numbers("box", 2) or (width // 2, height // 2)
    corner = snapped(x, y, width, height, windows.side)
    key = f"region-{x}-{y}"  # a new key clears the box that was drawn, and leaves the one that it snapped to

    def keep_box() -> None:
        for box in st.session_state[key].selection.box[-1:]:
            navigation.set_numbers(box=[max(0, sum(box[axis]) / 2) for axis in "xy"])

    picture, beside = st.columns([3, 2], vertical_alignment="center")
    figure = box_figure(thumbnail(pixels, 900), width, height, corner, windows.side)
    picture.plotly_chart(
        figure, key=key, on_select=keep_box, selection_mode="box", config={"displayModeBar": False}
    )
    beside.markdown(f"Query: {about}")
    beside.caption("Drag a box over a region. It snaps to the window's size.")
    return corner


def _verdict(matches: Matches) -> str:
    if not matches.vote:
        return ""
    (label, votes), own = matches.vote, matches.query.label
    tied = (matches.table["label"].value_counts() == votes).sum() > 1
    mark = "" if own is None else " :green[✓]" if label == own else " :red[✗]"
    return f" · vote: **{plain(label)}**, {votes} of {len(matches.table)}{' (a tie)' * int(tied)}{mark}"


def _results(
    view: View,
    query: Query,
    results: pd.DataFrame,
    why: dict[str, str | None],
    corner: tuple[int, int] | None = None,
) -> list[gallery.Tile]:
    """`why` is what the Inspector should start on."""

    def links(row: pd.Series, key: str) -> None:
        pair, box = why | {"image": query.dataset_name, "beside": row["name"]}, None
        if corner:
            box = f"{row['left'] + row['side'] // 2}_{row['top'] + row['side'] // 2}"
            pair["crop"] = "_".join(map(str, (row["side"], *corner, row["left"], row["top"])))
        gallery.links(row["name"], key, why=pair, box=box)

    wrong = query.mismatches(results["label"])
    notes = [
        "the query's own image" if row == query.row else f"distance {distance:,.{1 if distance > 10 else 3}f}"
        for row, distance in results["distance"].items()
    ]
    return gallery.grid(view, results.assign(note=notes, wrong=wrong, named=True), "result", 5, links)


def _curves(view: View, features: Features, method: Method, matches: Matches) -> None:
    vectors, others = features.vectors(method), []
    for rank, (row, label) in enumerate(matches.table["label"][:_MOST_CURVES].items(), 1):
        name, colour = (
            (f"result {rank}", PALETTE[rank - 1])
            if pd.isna(label)
            else (f"{rank}. {label}", view.colours[label])
        )
        others.append(Line(name, vectors[row], colour))
    stretches = stretches_of(method, features.widths(method))
    chart(
        vectors_figure(Line("query", matches.vector, ACCENT), others, stretches, 270),
        "curves",
        f"The thick line is the query and the thin ones its nearest {plural(len(others), 'result')}: the "
        f"closer the curves, the smaller the distance. {RED_OUTLINE}",
    )
