"""Every image as a point, with the images behind any point or lasso."""

import streamlit as st

from histotopo.dashboard import mapping
from histotopo.dashboard.chooser import choose_optional_image
from histotopo.dashboard.controls import bound, header_switch
from histotopo.dashboard.extraction import require_features
from histotopo.dashboard.recipes import choose_recipe
from histotopo.dashboard.view import current_view
from histotopo.features.methods import altered
from histotopo.search.layout import Umap
from histotopo.search.mixing import mixing_in_words

with st.container(horizontal=True, vertical_alignment="center"):
    st.title("Map", width="content")
    lasso = header_switch("Pointer", ["Lasso", "Click and pan"]) == "Lasso"
    use_umap = header_switch("Layout", ["UMAP", "PCA"]) == "UMAP"
    choosing = st.container(width="content")
view = current_view()
main, side = st.columns([7, 2], gap="medium")

with side:
    colouring = st.container()
    with st.expander("Layout"):
        about = "More shows the overall shape, fewer the detail."
        neighbours = st.slider("Neighbours", 3, 100, Umap.neighbours, help=about, **bound("neighbours"))
        distance = st.slider("Minimum distance", 0.0, 0.95, Umap.min_distance, 0.05, **bound("min-distance"))
        standardise = st.toggle(
            "Standardise",
            help="Give every threshold the same say, not the largest counts the most.",
            **bound("standardise"),
        )
    method = choose_recipe("topoc")
    if not method.standardise:
        method = altered(method, standardise=standardise)

with main:
    features = require_features(view, method)
    with colouring:
        values, colours = mapping.choose_colouring(view, features)
    with choosing:
        query = choose_optional_image(view, features)
    waiting, settings = st.container(), Umap(neighbours, distance) if use_umap else None
    shown = mapping.laid_out(view, features, method, settings)
    mapping.explore(shown, values, colours, query, lasso)
    with colouring:
        st.caption(mixing_in_words(features, method))
    if settings:  # last, so that the first picture does not share the cores with it
        with waiting:
            mapping.await_umap(shown, settings)
