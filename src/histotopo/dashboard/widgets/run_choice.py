"""Choosing one of a dataset's runs."""

from typing import Any

import streamlit as st

from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import address, controls, navigation
from histotopo.dashboard.widgets.view import View
from histotopo.evaluation.positive import positive_class
from histotopo.models.run import Run
from histotopo.models.run_store import list_runs, runs_of
from histotopo.workspace.registry import Entry

PREDICTION = "A run's prediction"  # what the Slides page can show


def visible_runs(*entries: Entry) -> list[Run]:
    """The datasets' own; then for the owner, those that were imported, which belong to none."""
    return runs_of(*entries) + [run for run in list_runs()[0] if run.imported and access.is_owner()]


def choose_run(runs: list[Run], **options: Any) -> Run:
    """What is shown is written to the address, so that a run that finishes later cannot take its place."""
    by_id, wanted = {run.id: run for run in runs}, address.current().run
    if wanted not in by_id:
        if wanted is not None:
            st.toast("The run in this link is not here, so another is shown.", duration="long")
        address.change(run=runs[0].id)
    of_one_run = dict.fromkeys(("cell", "patient", "other", "of", "matches"))
    return by_id[
        controls.choice(
            "Run", "run", {id: run.title for id, run in by_id.items()}, also=of_one_run, **options
        )
    ]


def evidence_link(view: View | None, run: Run) -> None:
    """A run of slides or patients shows its reasons on the slides."""
    if view and view.dataset.is_tiles:
        to = {"run": run.id, "heat": PREDICTION, "slide_section": None}
        navigation.link("slides", "See which tiles spoke for a class", **to)


def choose_positive(classes: list[str], default: str | None = None, **options: Any) -> str | None:
    """The class that sensitivity is of. Unless one is given, it is guessed where the names leave no doubt."""
    index = positive_class(classes, default)
    about = "The class that sensitivity, specificity and the decision threshold are of."
    if index is not None:
        return controls.choice("Positive class", "positive", classes, classes[index], help=about, **options)
    return controls.optional_choice("Positive class", "positive", classes, "None", help=about, **options)
