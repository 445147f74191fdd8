"""THIR: the images whose Betti curves are nearest to a query's."""

import streamlit as st

from histotopo.dashboard import controls, gallery
from histotopo.dashboard.chooser import choose_image, query_tile
from histotopo.dashboard.controls import bound, chart
from histotopo.dashboard.extraction import require_features
from histotopo.dashboard.text import plain
from histotopo.dashboard.view import current_view
from histotopo.figures.curves import Line, vectors_figure
from histotopo.figures.style import ACCENT, UNLABELLED, plural
from histotopo.search.query import search

MOST_CURVES = 10

st.title("Search")
view = current_view()
main, side = st.columns([7, 2], gap="medium")

with side:
    k = st.slider("Results (K)", 1, 30, 5, **bound("k"))
    recipe = controls.recipe_controls("search", "thir")
    same_patient = view.dataset.table["patient"].count() > 0 and st.toggle(
        "Allow the query's own patient",
        help="One patient's images are alike, so they crowd out everyone else's and flatter the vote.",
        **bound("own-patient"),
    )

with main:
    features = require_features(view, recipe)
    query = choose_image(view, features)
    asked, found = st.columns([1, 5], gap="medium")
    with asked:
        st.markdown("**Query**")
        query_tile(view, features, query).show()
    with found:
        matches = search(features, query, recipe, k, same_patient)
        results = matches.table
        verdict = ""
        if matches.vote:
            label, votes = matches.vote
            mark = "" if query.label is None else " :green[✓]" if label == query.label else " :red[✗]"
            verdict = f" · vote: **{plain(label)}**, {votes} of {len(results)}{mark}"
        whose = "other patients' images" if matches.patient_left_out else "images"
        st.markdown(f"**Nearest** of {matches.candidates:,} {whose}{verdict}")
        wrong = results["label"].notna() & (results["label"] != query.label) & (query.label is not None)
        notes = [f"distance {distance:,.1f}" for distance in results["distance"]]
        gallery.grid(view, results.assign(note=notes, wrong=wrong), "result", columns=5)

    vectors = features.vectors(recipe)
    labels = results["label"].fillna(UNLABELLED)[:MOST_CURVES]
    others = [
        Line(f"{rank}. {label}", vectors[row], view.colours[label])
        for rank, (row, label) in enumerate(labels.items(), 1)
    ]
    chart(
        vectors_figure(Line("query", matches.vector, ACCENT), others, recipe),
        f"The thick line is the query and the thin ones its nearest {plural(len(others), 'result')}: the "
        "closer the "
        "curves, the smaller the distance. A red outline marks a result whose class is not the query's.",
        key="curves",
    )
