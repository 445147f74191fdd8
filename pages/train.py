"""Choose a model, a recipe and a split, and train."""

from typing import Any

import streamlit as st

from histotopo.dashboard import jobs, navigation, recipes, runs
from histotopo.dashboard.controls import bound, split_choice
from histotopo.dashboard.text import plain, shown_errors
from histotopo.dashboard.view import current_view
from histotopo.evaluation.intervals import number
from histotopo.features.presets import AUTO
from histotopo.figures.scores import loss_figure
from histotopo.jobs.job import Status
from histotopo.jobs.requests import training_job
from histotopo.models.settings import ABOUT, BACKBONES, BEST_FEATURES, BRANCHES, MODELS, Training

st.title("Train")
view = current_view()
main, side = st.columns([7, 2], gap="medium")
chosen: dict[str, Any] = {}

with main:
    model = st.segmented_control(
        "Model", MODELS, default="topoc-1", required=True, format_func=MODELS.__getitem__, **bound("model")
    )
    st.caption(ABOUT[model])
    with st.container(horizontal=True):
        split = split_choice(view.dataset.table, width=240)
        if model == "topoc-1":
            chosen["features"] = st.selectbox(
                "Best features", BEST_FEATURES, 2, width=130, **bound("features")
            )
        if model == "topoc-cnn":
            chosen["backbone"] = st.selectbox(
                "Backbone", BACKBONES, format_func=BACKBONES.__getitem__, width=160, **bound("network")
            )
            chosen["branch"] = st.selectbox(
                "Topological branch", BRANCHES, 3, help="0 is Vanilla-CNN.", width=160, **bound("branch")
            )
            chosen["epochs"] = st.number_input(
                "Epochs", 1, 1000, Training.epochs, width=100, **bound("epochs")
            )
        chosen["seed"] = st.number_input("Seed", 0, 2**31 - 1, 0, width=100, **bound("seed"))
with side:
    method = recipes.choose_backbone(AUTO, "auto") if model == "auto" else recipes.choose_recipe("topoc")
    if model == "topoc-cnn":
        chosen["weights"] = recipes.weights_file("network")

with main, shown_errors():
    job = jobs.running_for("train", view.entry.source.path)
    if job:
        trains = job.request["settings"]["model"]

        def draw_losses(status: Status) -> None:
            if status.step and any(status.step.losses.values()):
                st.plotly_chart(loss_figure(status.step.losses, trains), config={"displayModeBar": False})

        jobs.watch(job, extra=draw_losses)
    else:
        planned = view.part.planned_split(split)
        st.caption(
            plain(" ".join([f"Split: {planned.description}.", *planned.notes]))
            + " It extracts what it needs, on a GPU where there is one. You can leave the page meanwhile."
        )
        jobs.offer(training_job(view.selection, Training(model, method, split, **chosen)), "Train")
    if found := runs.runs_of(view.entry):
        st.subheader("Runs")
    for run in found[:8]:
        score = number(run.record["scores"]["balanced_accuracy"])
        label = f"Balanced accuracy **{score}** · {plain(runs.title_of(run))} · :primary[See its results]"
        navigation.link("results", label, run=run.id)
