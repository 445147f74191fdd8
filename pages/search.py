"""THIR: the images whose Betti curves are nearest to a query's, and how often they share its class."""

import streamlit as st

from histotopo.dashboard import evaluation, matches
from histotopo.dashboard.controls import bound, header_switch, split_choice
from histotopo.dashboard.extraction import require_features
from histotopo.dashboard.recipes import choose_recipe
from histotopo.dashboard.view import current_view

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
            st.caption("All the images are of one patient, so none is left out.")
    if mode != REGION:
        method = choose_recipe("thir")
    else:
        windows = matches.choose_windows(view)

with main:
    if mode == IMAGE:
        matches.of_image(view, require_features(view, method), method, k, same_patient)
    elif mode == REGION:
        matches.of_region(view, windows, k, same_patient)
    else:
        evaluation.show(view, require_features(view, method), method, split, k)
