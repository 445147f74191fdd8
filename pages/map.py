"""Every image as a point, with the images behind any point or lasso."""

import streamlit as st

from histotopo.dashboard.pages.map import picture
from histotopo.dashboard.widgets import controls
from histotopo.dashboard.widgets.chooser import choose_optional_image
from histotopo.dashboard.widgets.needs import require_features
from histotopo.dashboard.widgets.recipe_controls import choose_recipe
from histotopo.dashboard.widgets.view import current_view
from histotopo.features.methods import altered
from histotopo.search.layout import Umap
from histotopo.search.neighbourhoods import neighbourhoods_in_words

with st.container(horizontal=True, vertical_alignment="center"):
    st.title("Map", width="content")
    lassoing = controls.header_switch("Pointer", ["Lasso", "Click and pan"]) == "Lasso"
    use_umap = controls.header_switch("Layout", ["UMAP", "PCA"]) == "UMAP"
    choosing = st.container(width="content", horizontal=True)
view = current_view()
main, side = controls.main_and_side()

with side:
    colouring_controls = st.container()
    with st.expander("Layout"):
        about = "More shows the overall shape, fewer the detail."
        neighbours = controls.slider("Neighbours", "neighbours", 3, 100, Umap.neighbours, help=about)
        distance = controls.slider(
            "Minimum distance", "min_distance", 0.0, 0.95, Umap.min_distance, step=0.05
        )
        about = "Give every threshold the same say, not the largest counts the most."
        standardise = controls.toggle("Standardise", "standardise", help=about)
    method = choose_recipe("topoc")
    if not method.standardise:
        method = altered(method, standardise=standardise)

with main:
    features, settings = require_features(view, method), Umap(neighbours, distance)
    with colouring_controls:
        colouring = picture.choose_colouring(view, features)
    with choosing:
        query = choose_optional_image(view, features, lasso=None)
    waiting, maps = st.container(), picture.layouts(view, features, method, settings)
    picture.explore(view, method, maps, list(maps)[-1 if use_umap else 0], colouring, query, lassoing)
    with colouring_controls:
        st.caption(neighbourhoods_in_words(features, method))
    if use_umap and len(maps) == 1:  # last, so that the first picture does not share the cores with it
        with waiting:
            picture.await_umap(view, features, method, settings)
