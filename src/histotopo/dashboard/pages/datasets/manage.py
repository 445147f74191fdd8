"""Dialogs that remove a dataset, clear the cache and write a report."""

import streamlit as st

from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import controls, job_panels, navigation
from histotopo.dashboard.widgets.dialogs import dialog
from histotopo.dashboard.widgets.text import plain
from histotopo.dashboard.widgets.view import View, forget_views
from histotopo.features.presets import all_methods
from histotopo.jobs.job import running_jobs
from histotopo.jobs.requests import REPORT, report_job
from histotopo.models.run_store import other_cohorts, runs_of
from histotopo.storage.cache import cache_bytes, clear_cache
from histotopo.words import plural
from histotopo.workspace.imports import delete_uploads, uploads_of
from histotopo.workspace.registry import DEMO_ID, Entry, remove_entry


@dialog("Remove this dataset?")
def remove_dataset(entry: Entry) -> None:
    forgotten = f", with its {plural(len(entry.decisions), 'decision')}" if entry.decisions else ""
    st.write(
        f"{plain(entry.name)} leaves the list{forgotten}. Its runs stay, and so do any files of your own."
    )
    delete = bool(uploads_of(entry)) and st.checkbox(
        "Also delete its files in the workspace, such as uploads"
    )
    if st.button("Remove", type="primary", key="confirm-remove"):
        access.require_owner()
        if delete:
            delete_uploads(entry)
        remove_entry(entry)
        navigation.open_dataset(DEMO_ID)


def cache_panel() -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"The cache holds {cache_bytes() / 1e6:,.1f} MB, for all datasets.", width="content")
        if st.button("Clear the cache", size="small"):
            _confirm_clear()


@dialog("Clear the cache?")
def _confirm_clear() -> None:
    st.write("Every dataset will need extracting again. Nothing else is lost.")
    if busy := bool(running_jobs()):
        st.warning("A job is using the cache. Cancel it, or wait for it.")
    if st.button("Clear", type="primary", disabled=busy):
        access.require_owner()
        clear_cache()
        forget_views()
        st.rerun()


def report_panel(view: View) -> None:
    access.require_owner()
    st.write(
        "One HTML file that opens with no server: the summary, audit, bands, map, runs and sample queries."
    )
    methods = all_methods()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        recipe = controls.choice("Recipe of its map and queries", "recipe", list(methods), width=220)
        contents = {
            "images": controls.toggle("Include images", "with_images"),
            "patients": controls.toggle("Include patient ids and file names", "with_ids"),
        }
    state = [
        view.dataset.version,
        view.entry.name,
        [
            (run.id, run.name, run.files, [each.key for each in other_cohorts(run)])
            for run in runs_of(view.entry)
        ],
    ]
    job = report_job(view.selection, state, methods[recipe], contents)
    if job.status().state == "done" and (written := job.files.folder / REPORT).exists():
        st.download_button(
            "Save the report",
            written.read_bytes,
            f"{view.entry.id}.html" if contents["patients"] else "report.html",
            "text/html",
            type="primary",
            on_click="ignore",
        )
    else:
        job_panels.offer(job, "Write the report")
