"""Choose a model, a recipe and a split, and train."""

from typing import Any

import streamlit as st

from histotopo.dashboard.pages import train
from histotopo.dashboard.widgets import controls, recipe_controls
from histotopo.dashboard.widgets.run_choice import choose_positive
from histotopo.dashboard.widgets.text import shown_errors
from histotopo.dashboard.widgets.view import current_view
from histotopo.features.presets import AUTO
from histotopo.models.settings import ABOUT, BACKBONES, BEST_FEATURES, BRANCHES, MODELS, Training, usual_model

st.title("Train")
view = current_view()
main, side = controls.main_and_side()
chosen: dict[str, Any] = {}

with main:
    model = controls.switch("Model", "model", MODELS, usual_model(view.selection.unit))
    st.caption(ABOUT[model])
    with st.container(horizontal=True):
        split = controls.split_choice(view.dataset.table, width=220)
        if model == "topoc-1":
            chosen["features"] = controls.choice(
                "Best features", "features", BEST_FEATURES, Training.features, width=130
            )
        if model == "topoc-cnn":
            chosen["backbone"] = controls.choice("Backbone", "network", BACKBONES, width=160)
            about = "0 is Vanilla-CNN."
            chosen["branch"] = controls.choice(
                "Topological branch", "branch", BRANCHES, Training.branch, help=about, width=160
            )
            chosen["epochs"] = controls.number("Epochs", "epochs", 1, 1000, Training.epochs, width=100)
        chosen["seed"] = controls.number("Seed", "seed", 0, 2**31 - 1, 0, width=100)
        if len(view.dataset.classes) == 2:
            chosen["positive"] = choose_positive(view.dataset.classes, width=170)
with side:
    method = (
        recipe_controls.choose_backbone(AUTO, "auto", view.selection.unit == "image")
        if model == "auto"
        else recipe_controls.choose_recipe("topoc")
    )
    if model == "topoc-cnn":
        chosen["checkpoint"] = recipe_controls.weights_file("network")

with main:
    with st.container(), shown_errors():
        train.start_or_watch(view, Training(model, method, split, unit=view.selection.unit, **chosen))
    train.earlier_runs(view)
    train.import_button()
