"""The Train page's job, and its list of runs."""

import streamlit as st

from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import job_panels, navigation
from histotopo.dashboard.widgets.dialogs import dialog
from histotopo.dashboard.widgets.recipe_controls import weights_file
from histotopo.dashboard.widgets.run_choice import visible_runs
from histotopo.dashboard.widgets.text import plain
from histotopo.dashboard.widgets.view import View
from histotopo.figures.scores import loss_figure
from histotopo.jobs.job import Status
from histotopo.jobs.requests import training_job
from histotopo.models.run_file import SUFFIX, read_run_file
from histotopo.models.settings import Training
from histotopo.words import number

_MOST_RUNS = 8


def start_or_watch(view: View, settings: Training) -> None:
    if job := job_panels.running_for("train", view.entry.source.path):

        def draw_losses(status: Status) -> None:
            if status.step and any(status.step.losses.values()):
                figure = loss_figure(status.step.losses, job.request["settings"]["model"])
                st.plotly_chart(figure, config={"displayModeBar": False})

        job_panels.watch(job, extra=draw_losses)
        return
    basis = view.planned_split(settings.split or "").basis(view.dataset)
    st.caption(
        plain(" ".join([f"Split: {basis.description}.", *basis.sentences]))
        + " It extracts what it needs, on a GPU where there is one. You can leave the page meanwhile."
    )
    job_panels.offer(training_job(view.selection, settings), "Train", run=None)


def earlier_runs(view: View) -> None:
    if found := visible_runs(view.entry):
        st.subheader("Runs")
    for run in found[:_MOST_RUNS]:
        score = number(run.headline["balanced_accuracy"])
        mark = " :orange-badge[cleaned after predictions]" if run.selection.follows_predictions else ""
        label = f":primary[See its results] · Balanced accuracy **{score}**{mark} · {plain(run.title)}"
        navigation.link("results", label, run=run.id, cell=None, patient=None)


def import_button() -> None:
    if access.is_owner() and st.button("Import a run", icon=":material/upload:", size="small"):
        _import_run()


@dialog("Import a colleague's run")
def _import_run() -> None:
    access.require_owner()
    file = st.file_uploader("The file that Export made", SUFFIX)
    weights = weights_file("imported")
    if st.button("Import", type="primary", disabled=file is None) and file:
        navigation.go("results", run=read_run_file(file, weights=weights).id, result="Another cohort")
