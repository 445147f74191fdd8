"""Per class, the median Betti curve and its band."""

from dataclasses import replace

import streamlit as st

from histotopo.dashboard.pages import curves
from histotopo.dashboard.widgets import controls, recipe_controls
from histotopo.dashboard.widgets.needs import require_features
from histotopo.dashboard.widgets.view import current_view
from histotopo.figures.style import DIMENSIONS
from histotopo.topology.recipe import CHANNELS

st.title("Betti curves")
view = current_view()
main, side = controls.main_and_side()

with main, st.container(horizontal=True):
    base = recipe_controls.choose_filtration()
    dimension = controls.switch("Count", "count", DIMENSIONS)

owner = "curves" if base.filtration == "intensity" else f"curves-{base.filtration}"
with side:
    curve = recipe_controls.sampling(base, owner)
    share = controls.slider(
        "Band", "band", 0, 100, 40, step=5, format="%d%%", help="The central share of each class."
    )
    classes = curves.choose_classes(view)
    by_patient = False
    if view.dataset.table["patient"].count():
        about = "By patients, someone with many images counts no more than someone with few."
        by_patient = (
            controls.switch("Weigh equally", "weigh", ["Images", "Patients"], help=about) == "Patients"
        )
    with st.expander("More"):
        for field in ("superlevel", "grid", "scaling", "trim"):
            if recipe_controls.applies(field, base):
                curve[field] = recipe_controls.field_choice(
                    field, getattr(base, field), owner, without="both"
                )
        if recipe_controls.applies("scales", base):
            curve["scales"] = (recipe_controls.smoothing(owner, base.scales[0]),)
        curve["lifespan"] = recipe_controls.least_lifespan(base.lifespan, owner)
        by = curves.choose_column(view)
        every_channel = base.channels[0] in CHANNELS and controls.toggle(
            "Show every channel too", "all_channels"
        )

shown = curves.Shown(view, replace(base, dimensions=(dimension,), **curve), classes, share / 100, by_patient)
with main:
    features = require_features(view, shown.recipe)
    curves.main_figure(shown, by)
    curves.overlays(view, features)
if every_channel:
    curves.small_multiples(shown)
