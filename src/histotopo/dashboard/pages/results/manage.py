"""Renaming and deleting runs."""

import streamlit as st

from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import address, controls
from histotopo.dashboard.widgets.dialogs import dialog
from histotopo.dashboard.widgets.text import plain
from histotopo.models.run import Run
from histotopo.models.run_file import SUFFIX, run_bytes
from histotopo.models.run_store import delete_run, rename_run
from histotopo.words import number
from histotopo.workspace.registry import MAX_NAME


@dialog("Rename or delete this run")
def edit_run(run: Run) -> None:
    access.require_owner()
    which = (
        f"trained on {run.created.astimezone():%d %b at %H:%M:%S}, with a balanced accuracy of "
        f"{number(run.headline['balanced_accuracy'])}"
    )
    st.caption(f"This run was {which}.")
    name = st.text_input("Name", run.name, max_chars=MAX_NAME)
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        save, asked = st.button("Save", type="primary"), st.button("Delete it and its models")
    if save:
        rename_run(run, name)
        st.rerun()
    if asked or st.session_state.get("confirm-delete"):
        st.warning(f"Delete {plain(run.name)}, {which}? That cannot be undone.")
        if st.button("Yes, delete it", key="confirm-delete"):
            delete_run(run.id)
            address.change(run=None)
            st.rerun()


def damaged_runs(problems: dict[str, str]) -> None:
    if not access.is_owner():
        return
    for id, problem in problems.items():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(plain(problem))
            with st.popover("Delete"):
                st.button(f"Yes, delete run {plain(id)}", key=f"delete-{id}", on_click=delete_run, args=(id,))


def hand_over(run: Run) -> None:
    st.caption("Written from this run's own settings. The button in the corner copies it.")
    st.code(run.methods, language=None, wrap_lines=True)
    if access.is_owner():
        with st.container(horizontal=True, vertical_alignment="center"):
            button, patients = (
                st.container(width="content"),
                controls.toggle("With patient ids and file names", "with_ids"),
            )
        button.download_button(
            "Export the run",
            lambda: run_bytes(run, patients),
            f"run-{run.id}{SUFFIX}",
            on_click="ignore",
            icon=":material/download:",
            help="One file that a colleague can import on the Train page, and predict with.",
        )
