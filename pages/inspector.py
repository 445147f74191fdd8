"""One image's topology, drawn on its tissue."""

from dataclasses import replace

import streamlit as st

from histotopo.dashboard.pages.inspector import panels, viewer
from histotopo.dashboard.widgets import address, controls, gallery, navigation, recipe_controls
from histotopo.dashboard.widgets.chooser import choose_image, pick_from_gallery, row_named
from histotopo.dashboard.widgets.cleaning import Origin
from histotopo.dashboard.widgets.needs import require_features
from histotopo.dashboard.widgets.text import plain
from histotopo.dashboard.widgets.view import current_view
from histotopo.features.controls import Control
from histotopo.models.evidence import Evidence
from histotopo.search.query import query_from_row
from histotopo.topology.recipe import Filtration

header = st.container(horizontal=True, vertical_alignment="center")
header.title("Inspector", width="content")
view, state = current_view(), address.current()
features = require_features(view, Control("colour"))
with header:
    images = [choose_image(view, features)]
    if state.crop:
        controls.setter("Whole images", {"crop": None}, icon=":material/zoom_out_map:")
    elif state.beside:
        controls.setter("Close the second", {"beside": None}, icon=":material/close:")
    elif st.button("Side by side", icon=":material/compare:"):
        pick_from_gallery(view, features, lambda name: address.change(beside=name))
if state.beside and (row := row_named(features, state.beside)) is not None:
    images.append(query_from_row(features, row))

main, side = st.columns([9, 5] if len(images) == 1 else [2, 1], gap="medium")
with main, st.container(horizontal=True):
    base = recipe_controls.choose_filtration()
    filtration = Filtration(base.channels[0], kind=base.filtration)
    if recipe_controls.applies("scales", base):
        superlevel = recipe_controls.field_choice("superlevel", False, "inspector", without="both", width=180)
        filtration = replace(
            filtration,
            superlevel=superlevel,
            scale=recipe_controls.smoothing("inspector", base.scales[0], width=110),
        )
panes = [panels.pane_of(view, features, image, filtration, slot) for slot, image in enumerate(images)]
bar = panels.chosen_bar(panes[0])

explained: list[Evidence | None] = []
with side:
    if len(panes) > 1:
        panels.agreement(features, *panes)
        st.caption("The right image's curves are dashed. What follows is of the left.")
    controls.sections(
        "inspect",
        {
            "Persistence": lambda: panels.bars(panes[0]),
            "Prediction": lambda: explained.append(panels.reasons(view, panes[0], images[0].digest)),
        },
    )
    with st.container(horizontal=True):
        if bar:
            controls.setter("Clear the outline", {"bar": None}, size="small")
        navigation.link("search", "Back to its search" if len(panes) > 1 else "Search with it")
        navigation.link("map", "Find it on the map", lasso=None)
        if images[0].row is not None:
            origin = Origin(
                "the Inspector",
                state.inspect == "Prediction" or state.cell is not None or state.result == "Mistakes",
            )
            gallery.clean_button(view, features.table.iloc[[images[0].row]], "inspected", origin)


with main:
    evidence = next(iter(explained), None)
    viewer.show(panes, bar, evidence)
    st.caption(
        plain(evidence.sentence)
        if evidence
        else "Drag the threshold. Blues and greens are the separate patches so far, "
        "and orange the holes in them. "
        "Scroll to zoom."
    )
