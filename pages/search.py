"""THIR: the images whose Betti curves are nearest to a query's, and how often they share its class."""

import streamlit as st

from histotopo.dashboard import evaluation, matches
from histotopo.dashboard.controls import bound, header_switch, split_choice
from histotopo.dashboard.extraction import require_features
from histotopo.dashboard.recipes import choose_recipe
from histotopo.dashboard.view import current_view
from histotopo.topology.windows import WINDOWS, Windows

IMAGE, REGION, EVALUATION = MODES = ("Whole image", "Region", "Evaluation")

with st.container(horizontal=True, vertical_alignment="center"):
    st.title("Search", width="content")
    mode = header_switch("Mode", MODES)
view = current_view()
main, side = st.columns([7, 2], gap="medium")

with side:
    k = st.slider("Results (K)", 1, 30, 5, **bound("k"))
    if mode == EVALUATION:
        split = split_choice(view.dataset.table)
    else:
        about = "The query's patient's images are alike, so they crowd out others and flatter the vote."
        patients = view.dataset.table["patient"].nunique()
        same_patient = patients == 1 or (
            patients > 1 and st.toggle("Own patient too", help=about, **bound("own-patient"))
        )
        if patients == 1:
            st.caption("There is one patient, so the results are theirs too.")
    if mode != REGION:
        method = choose_recipe("thir")
    else:
        window = st.segmented_control(
            "Window, in pixels", WINDOWS, default=128, required=True, **bound("window")
        )

with main:
    if mode == IMAGE:
        matches.of_image(view, require_features(view, method), method, k, same_patient)
    elif mode == REGION:
        matches.of_region(view, Windows(window), k, same_patient)
    else:
        evaluation.show(view, require_features(view, method), method, split, k)
