"""Dialogs that add, change and remove datasets, and clear the cache."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from histotopo.dashboard import navigation
from histotopo.dashboard.text import plain, shown_errors
from histotopo.dashboard.view import forget_views, listed
from histotopo.datasets import known
from histotopo.datasets.levels import ROLES, AmbiguousLevels, Level
from histotopo.figures.style import plural
from histotopo.jobs.job import running_jobs
from histotopo.workspace.cache import cache_bytes, clear_cache
from histotopo.workspace.registry import DEMO_ID, MAX_NAME, Entry, Source, add_entry, remove_entry, save_entry

_FOLDER_HELP = "A folder on the computer that runs histotopo. Its files are only ever read."


@st.dialog("Add a dataset", width="medium")
def add_dataset() -> None:
    path = st.text_input("Folder", placeholder="/data/BreaKHis_v1", help=_FOLDER_HELP)
    if not path.strip():
        st.caption(
            "BreaKHis, the UBC-OCEAN tiles, Kather 2016, a folder of class folders, or just a folder of "
            "images. Press Enter to look inside."
        )
        return
    with shown_errors():
        source = _describe(Source(path))
        name = st.text_input("Name", placeholder="The folder's name", max_chars=MAX_NAME)
        if st.button("Add", type="primary", disabled=source is None) and source:
            navigation.go("datasets", dataset=add_entry(source, name).id, image=None, run=None)


@st.dialog("Rename or change this dataset", width="medium")
def edit_dataset(entry: Entry) -> None:
    name = st.text_input("Name", entry.name, max_chars=MAX_NAME)
    path = st.text_input("Folder", entry.source.path, help=_FOLDER_HELP)
    with shown_errors():
        source = _describe(replace(entry.source, path=path))
        if st.button("Save", type="primary", disabled=source is None) and source:
            save_entry(replace(entry.moved(source), name=name))
            st.rerun()


@st.dialog("Remove this dataset?")
def remove_dataset(entry: Entry) -> None:
    st.write(f"{plain(entry.name)} leaves the list. Its folder and images stay as they are.")
    if st.button("Remove", type="primary", key="confirm-remove"):
        remove_entry(entry)
        navigation.go("datasets", dataset=DEMO_ID, image=None, run=None)


def cache_panel() -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"The cache holds {cache_bytes() / 1e6:,.1f} MB, for all datasets.", width="content")
        if st.button("Clear the cache", size="small"):
            _confirm_clear()


@st.dialog("Clear the cache?")
def _confirm_clear() -> None:
    st.write("Every dataset will need extracting again. Nothing else is lost.")
    if busy := bool(running_jobs()):
        st.warning("A job is using the cache. Cancel it, or wait for it.")
    if st.button("Clear", type="primary", disabled=busy):
        clear_cache()
        forget_views()
        st.rerun()


def _describe(source: Source) -> Source | None:
    """Show what was found, and let the user say what each folder level is. None until that is clear."""
    try:
        dataset = listed(source)
        levels = () if dataset.layout == known.BREAKHIS and source.levels is None else dataset.levels
    except AmbiguousLevels as error:
        st.warning("These folders could be read in more than one way. Say what each level is.")
        levels = error.levels
    roles = _choose_roles(levels, source.path)
    if None in roles:
        return None
    if roles != [level.role for level in levels]:
        source = replace(source, levels="/".join(map(str, roles)))
    dataset = listed(source)
    patients = dataset.table["patient"].nunique()
    found = [plural(len(dataset), "image"), plural(len(dataset.classes), "class", "classes")]
    st.success(
        f"{dataset.layout}: {', '.join(found)}, "
        f"{plural(patients, 'patient') if patients else 'patients unknown'}."
    )
    return source


def _choose_roles(levels: Sequence[Level], path: str) -> list[str | None]:
    return [
        st.selectbox(
            f"Folder level {depth}: {plain(level.examples)}",
            ROLES,
            ROLES.index(level.role) if level.role else None,
            placeholder="What are these?",
            key=f"level-{depth}-{path}",
        )
        for depth, level in enumerate(levels, 1)
    ]
