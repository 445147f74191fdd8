"""Cut whole slides into tiles, and see the tiles' results on their slide."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from histotopo.dashboard import access, slides, tiling
from histotopo.dashboard.controls import sections

st.title("Slides")
view = st.session_state["view"]
drawers: dict[str, Callable[[], None]] = {}
if view and "slide" in view.dataset.table:
    drawers["Slide view"] = partial(slides.heat_map, view)
if access.is_owner():
    drawers["Tile slides"] = tiling.form
if drawers:
    sections("slide-view" if "Slide view" in drawers else "tiling", drawers)
else:
    st.info("This dataset was not cut from slides, so there is none to show. Choose another in the sidebar.")
