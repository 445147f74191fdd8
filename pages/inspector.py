"""One image's topology, drawn on its tissue."""

import streamlit as st

from histotopo.dashboard import inspection, navigation, recipes, viewer
from histotopo.dashboard.chooser import choose_image, pick_from_gallery, row_named
from histotopo.dashboard.controls import clear_button, sections
from histotopo.dashboard.extraction import require_features
from histotopo.dashboard.view import current_view
from histotopo.features.methods import Control
from histotopo.search.query import query_from_row
from histotopo.topology.recipe import Filtration

header = st.container(horizontal=True, vertical_alignment="center")
header.title("Inspector", width="content")
view = current_view()
features = require_features(view, Control("colour"))
with header:
    images = [choose_image(view, features)]
    if "crop" in st.query_params:
        clear_button("Whole images", "crop", icon=":material/zoom_out_map:")
    elif "beside" in st.query_params:
        clear_button("Close the second", "beside", icon=":material/close:")
    elif st.button("Side by side", icon=":material/compare:"):
        pick_from_gallery(view, features, lambda name: navigation.set_parameters(beside=name))
if "beside" in st.query_params and (row := row_named(features, st.query_params["beside"])) is not None:
    images.append(query_from_row(features, row))

main, side = st.columns([9, 5] if len(images) == 1 else [2, 1], gap="medium")
with main, st.container(horizontal=True):
    channel = recipes.choose_channel()
    with st.container(width=200):
        superlevel = recipes.field_choice("superlevel", False, "inspector", without="both")
    with st.container(width=150):
        filtration = Filtration(channel, superlevel=superlevel, scale=recipes.smoothing("inspector"))
panes = [inspection.pane_of(view, features, image, filtration, slot) for slot, image in enumerate(images)]
bar = inspection.chosen_bar(panes[0])

with main:
    viewer.show(panes, bar)
    st.caption(
        "Drag the threshold. Blues and greens are the separate patches so far, and orange the holes in "
        "them. Scroll to zoom."
    )
with side:
    if len(panes) > 1:
        inspection.likeness(features, *panes)
        st.caption("The right image's curves are dashed. What follows is of the left.")
    sections(
        "inspect",
        {
            "Persistence": lambda: inspection.bars(panes[0]),
            "Prediction": lambda: inspection.reasons(view, panes[0]),
        },
    )
    if bar:
        clear_button("Clear the outline", "bar", size="small")
    with st.container(horizontal=True):
        navigation.link("search", "Back to its search" if len(panes) > 1 else "Search with it")
        navigation.link("map", "Find it on the map")
