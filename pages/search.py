"""THIR: the images whose Betti curves are nearest to a query's, and how often they share its class."""

import streamlit as st

from histotopo.dashboard.pages.search import every_query, one_query
from histotopo.dashboard.widgets import controls
from histotopo.dashboard.widgets.needs import require_features
from histotopo.dashboard.widgets.recipe_controls import choose_recipe
from histotopo.dashboard.widgets.text import shown_errors
from histotopo.dashboard.widgets.view import current_view
from histotopo.datasets.patients import patient_noun

IMAGE, REGION, EVALUATION = MODES = ("Whole image", "Region", "Evaluation")

with st.container(horizontal=True, vertical_alignment="center"):
    st.title("Search", width="content")
    mode = controls.header_switch("Mode", MODES)
view = current_view()
main, side = controls.main_and_side()

with side:
    k = controls.slider("Results (K)", "k", 1, 30, 5)
    patients, noun = view.dataset.table["patient"].nunique(), patient_noun(view.dataset.table)
    if mode == EVALUATION:
        split = controls.split_choice(view.dataset.table)
    elif same_patient := patients == 1:
        st.caption(f"All the images are of one {noun}, so none is left out.")
    else:
        about = (
            "The query's own patient and its copies are alike, so they crowd out others and flatter the vote."
        )
        same_patient = controls.toggle(
            f"Own {noun} too" if patients else "Its copies too", "own_patient", help=about
        )
    if mode != REGION:
        method = choose_recipe("thir")
    else:
        windows = one_query.choose_windows(view)

with main, shown_errors():
    if mode == REGION and view.selection.unit != "image":
        st.info("Regions are found in single images. Change the unit in the sidebar.")
    elif mode == IMAGE:
        one_query.of_image(view, require_features(view, method), method, k, same_patient)
    elif mode == REGION:
        one_query.of_region(view, windows, k, same_patient)
    else:
        every_query.show(view, require_features(view, method), method, split, k)
