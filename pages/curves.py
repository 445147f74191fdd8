"""Per class, the median Betti curve and its band."""

from typing import Any

import streamlit as st

from histotopo.dashboard import bands, recipes
from histotopo.dashboard.controls import bound, switch
from histotopo.dashboard.extraction import require_features
from histotopo.dashboard.view import current_view
from histotopo.figures.style import DIMENSIONS
from histotopo.topology.recipe import Recipe

st.title("Betti curves")
view = current_view()
main, side = st.columns([7, 2], gap="medium")
below = st.container()

with main, st.container(horizontal=True):
    channel = recipes.choose_channel()
    dimension = st.segmented_control(
        "Count", DIMENSIONS, default=0, required=True, format_func=DIMENSIONS.__getitem__, **bound("count")
    )

with side:
    sliders = st.container()
    classes = bands.choose_classes(view)
    by_patient = False
    if view.dataset.table["patient"].count():
        about = "By patients, someone with many images counts no more than someone with few."
        by_patient = switch("Weigh equally", "weigh", ["Images", "Patients"], help=about) == "Patients"
    with st.expander("More"):
        more: dict[str, Any] = {
            field: recipes.field_choice(field, getattr(Recipe, field), "curves", without="both")
            for field in ("superlevel", "grid", "scaling")
        }
        more |= {"scales": (recipes.smoothing("curves"),), "lifespan": recipes.least_lifespan(1, "curves")}
        every_channel = st.toggle("Show every channel too", **bound("all-channels"))

with main:
    recipe = Recipe((channel,), (dimension,), **more)
    features = require_features(view, recipe)
    bands.live(bands.Bands(view, recipe, classes, by_patient), sliders, below if every_channel else None)
    bands.overlays(view, features)
