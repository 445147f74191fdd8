"""Cut whole slides into tiles, and see the tiles' results on their slide."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from histotopo.dashboard.pages.slides import heat, tile_form
from histotopo.dashboard.server import access
from histotopo.dashboard.widgets.controls import sections

st.title("Slides")
view = st.session_state["view"]
drawers: dict[str, Callable[[], None]] = {}
if view and view.dataset.is_tiles:
    drawers["Slide view"] = partial(heat.heat_map, view)
if access.is_owner():
    drawers["Tile slides"] = tile_form.form
if drawers:
    sections("slide_section", drawers)
else:
    st.info("This dataset was not cut from slides, so there is none to show. Choose another in the sidebar.")
