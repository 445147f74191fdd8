"""A query and what it finds: whole images, or regions."""

import pandas as pd
import streamlit as st

from histotopo.dashboard import gallery, navigation, scores
from histotopo.dashboard.chooser import choose_image, search_elsewhere, show_query
from histotopo.dashboard.controls import chart
from histotopo.dashboard.extraction import extraction_panel, require_regions
from histotopo.dashboard.text import plain
from histotopo.dashboard.view import View
from histotopo.evaluation.choosing import in_words
from histotopo.features.extraction import NotExtracted
from histotopo.features.methods import Blend, Method
from histotopo.features.store import Features
from histotopo.figures.curves import Line, stretches_of, vectors_figure
from histotopo.figures.pictures import box_figure
from histotopo.figures.style import ACCENT, UNLABELLED, plural
from histotopo.images.thumbnail import thumbnail
from histotopo.search.query import Query, rank_slides, search
from histotopo.search.regions import require_window, search_regions
from histotopo.topology.windows import Windows, snapped

_MOST_CURVES = 10


def of_image(view: View, features: Features, method: Method, k: int, same_patient: bool) -> None:
    query = _choose_query(view, features)
    asked, found = st.columns([1, 5], gap="small")
    with asked:
        st.markdown("**Query**")
        show_query(view, features, query, on="search")
    with found:
        matches = search(features, query, method, k, same_patient)
        results, verdict = matches.table, ""
        if matches.vote:
            label, votes = matches.vote
            mark = "" if query.label is None else " :green[✓]" if label == query.label else " :red[✗]"
            verdict = f" · vote: **{plain(label)}**, {votes} of {len(results)}{mark}"
        whose = "other patients' images" if matches.patient_left_out else "images"
        st.markdown(f"**Nearest** of {matches.candidates:,} {whose}{verdict}")
        _results(view, query, results)
    if isinstance(method, Blend):
        st.caption(f"Weights: {in_words(dict(zip(method.names, matches.weights, strict=True)))}.")
    vectors, labels = features.vectors(method), results["label"].fillna(UNLABELLED)[:_MOST_CURVES]
    others = [
        Line(f"{rank}. {label}", vectors[row], view.colours[label])
        for rank, (row, label) in enumerate(labels.items(), 1)
    ]
    chart(
        vectors_figure(
            Line("query", matches.vector, ACCENT), others, stretches_of(method, features.widths(method)), 270
        ),
        "curves",
        f"The thick line is the query and the thin ones its nearest {plural(len(others), 'result')}: the "
        "closer the curves, the smaller the distance. A red outline marks a result of another class.",
    )
    if "slide" in features.table:
        st.markdown("**Slides**, by their nearest tiles")
        scores.show_table(
            rank_slides(features, query, method, k, same_patient).rename(columns=str.capitalize)
        )


def of_region(view: View, windows: Windows, k: int, same_patient: bool) -> None:
    features = require_regions(view, windows)
    query = _choose_query(view, features)
    pixels = query.read(features)
    require_window(pixels, windows)
    height, width = pixels.shape[:2]

    def keep_box() -> None:
        for box in st.session_state[f"chart-{key}"].selection.box[-1:]:
            navigation.set_numbers(box=[max(0, sum(box[axis]) / 2) for axis in "xy"])

    x, y = navigation.numbers("box", 2) or (width // 2, height // 2)
    corner = snapped(x, y, width, height, windows.side)
    key = f"region-{x}-{y}"  # a new key clears the box that was drawn, and leaves the one that it snapped to
    figure = box_figure(thumbnail(pixels, 900), width, height, corner, windows.side)
    st.plotly_chart(
        figure, key=f"chart-{key}", on_select=keep_box, selection_mode="box", config={"displayModeBar": False}
    )
    st.markdown("**Nearest regions**, one an image. :gray[Drag a box above: it snaps to the window's size.]")
    try:
        _results(view, query, search_regions(features, query, corner, windows, k, same_patient), corner)
    except NotExtracted:  # the index is read only now, so only now can damage to it show
        extraction_panel(view, windows=windows)


def _choose_query(view: View, features: Features) -> Query:
    with st.container(horizontal=True, gap="xsmall"):
        query = choose_image(view, features)
        search_elsewhere(view, query)
    return query


def _results(view: View, query: Query, results: pd.DataFrame, corner: tuple[int, int] | None = None) -> None:
    def links(row: pd.Series, key: str) -> None:
        why = {"image": query.dataset_name, "beside": row["name"]}
        box = f"{row['left'] + row['side'] // 2}_{row['top'] + row['side'] // 2}" if "side" in row else None
        if corner:
            why["crop"] = "_".join(map(str, (row["side"], *corner, row["left"], row["top"])))
        gallery.links(row["name"], key, why=why, box=box)

    wrong = results["label"].notna() & (results["label"] != query.label) & (query.label is not None)
    notes = [f"distance {distance:,.{1 if distance > 10 else 3}f}" for distance in results["distance"]]
    gallery.grid(view, results.assign(note=notes, wrong=wrong), "result", 5, links)
