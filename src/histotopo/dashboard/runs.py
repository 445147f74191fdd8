"""Choosing and managing a dataset's runs."""

from datetime import datetime
from typing import Any

import streamlit as st

from histotopo.dashboard import access, navigation
from histotopo.dashboard.controls import carried_choice
from histotopo.dashboard.dialogs import dialog
from histotopo.dashboard.extraction import cached_features
from histotopo.dashboard.text import plain
from histotopo.dashboard.view import View, open_view
from histotopo.errors import InputError
from histotopo.features.store import Features
from histotopo.models.results import Trained, trained
from histotopo.workspace.registry import MAX_NAME, Entry
from histotopo.workspace.runs import Run, delete_run, list_runs


def runs_of(entry: Entry, model: str | None = None) -> list[Run]:
    return [
        run for run in own_runs(entry, list_runs()[0]) if model in (None, run.record["settings"]["model"])
    ]


def own_runs(entry: Entry, runs: list[Run]) -> list[Run]:
    return [run for run in runs if entry.owns(run.selection.source)]


def title_of(run: Run) -> str:
    selection, made = run.selection, datetime.fromisoformat(run.record["created"]).astimezone()
    parts = (
        run.name,
        f"{run.record['split']['name']} split",
        selection.magnification,
        (seed := run.record["settings"]["seed"]) and f"seed {seed}",
        *selection.where,
        f"{made:%d %b %H:%M:%S}",
    )
    return " · ".join(filter(None, parts))


def choose_run(runs: list[Run], **options: Any) -> Trained:
    by_id = {run.id: run for run in runs}
    return trained(
        by_id[carried_choice("Run", "run", {id: title_of(run) for id, run in by_id.items()}, **options)]
    )


def images_of(entry: Entry, run: Run) -> tuple[View, Features] | None:
    """The run's images as they are now, if they can be found and are extracted."""
    selection = run.selection
    try:
        view = open_view(entry, selection.magnification, selection.task, selection.where)
    except InputError:
        return None
    return (view, features) if (features := cached_features(view)) else None


@dialog("Rename or delete this run")
def edit_run(run: Run) -> None:
    access.require_owner()
    name = st.text_input("Name", run.name, max_chars=MAX_NAME)
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        save, delete = st.button("Save", type="primary"), st.button("Delete it and its models")
    if save:
        run.rename(name)
    if delete:
        delete_run(run.id)
        navigation.set_parameters(run=None)
    if save or delete:
        st.rerun()


def damaged_runs(problems: dict[str, str]) -> None:
    if not access.is_owner():
        return
    for id, problem in problems.items():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(plain(problem))
            st.button("Delete", key=f"delete-{id}", on_click=delete_run, args=(id,))
