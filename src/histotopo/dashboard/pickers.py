"""The owner's controls for choosing a folder of the host, a label table, and its columns."""

from pathlib import Path

import streamlit as st

from histotopo.dashboard import access
from histotopo.dashboard.text import plain
from histotopo.datasets import columns, sheets
from histotopo.datasets.dataset import folder_path, natural_order
from histotopo.figures.style import plural
from histotopo.images.limits import SUFFIXES
from histotopo.workspace.imports import store_table

ON_THE_HOST = "On the computer that runs histotopo. It is only ever read."
_NONE = "(none)"


def choose_folder(label: str, key: str) -> str:
    """A path, typed or found by browsing."""
    access.require_owner()
    typed, at = f"{key}-path", f"{key}-at"

    def enter() -> None:
        st.session_state[at] = (here / st.session_state[f"{key}-into"]).resolve()
        st.session_state[f"{key}-into"] = None

    with st.container(horizontal=True, vertical_alignment="bottom"):
        path = st.text_input(
            label, placeholder="Type a path and press Enter", help=ON_THE_HOST, key=typed
        ).strip()
        browsing = st.toggle("Browse", key=f"{key}-browsing")
    if browsing:
        here = st.session_state.get(at) or (
            folder_path(path) if path and folder_path(path).is_dir() else Path.home()
        )
        names = sorted((each.name for each in here.glob("[!.]*/")), key=natural_order)
        images = sum(each.name.lower().endswith(SUFFIXES) for each in here.glob("[!.]*"))
        st.caption(f"In {plain(here)}: {plural(len(names), 'folder')}, {plural(images, 'image')}.")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.selectbox(
                "Open a folder",
                names[:2000],
                None,
                placeholder="Open a folder",
                label_visibility="collapsed",
                key=f"{key}-into",
                on_change=enter,
            )
            st.button(
                "Up",
                icon=":material/arrow_upward:",
                on_click=st.session_state.update,
                args=({at: here.parent},),
            )
            st.button(
                "Use this folder",
                on_click=lambda: st.session_state.update({typed: str(here), f"{key}-browsing": False}),
            )
    return "" if browsing else path


def choose_table(current: str | None, key: str) -> str | None:
    typed = st.text_input(
        "Label table", current or "", placeholder="The path of a CSV, TSV or Excel file", key=f"{key}-table"
    )
    file = st.file_uploader(
        "Or upload the table",
        sheets.SUFFIXES,
        key=f"{key}-table-file",
        max_upload_size=sheets.MAX_BYTES // 2**20,
    )
    return str(store_table(file.name, file.getvalue())) if file else typed.strip() or None


def choose_columns(table: str, named: str | None) -> tuple[str | None, bool]:
    """As --columns takes them, if the user changed any; and whether they are clear now."""
    try:
        read = columns.read_table(folder_path(table), named)
        header, found, doubt = list(read.rows.columns), read.columns, None
    except columns.UnclearColumns as error:
        header, found, doubt = error.header, error.found, error.problem
    chosen = {}
    with st.container(horizontal=True):
        for role in columns.ROLES:
            index = header.index(found[role]) + 1 if role in found else 0
            chosen[role] = st.selectbox(
                role.capitalize(), [_NONE, *header], index, key=f"column-{role}-{table}", width=125
            )
    chosen = {role: name for role, name in chosen.items() if name != _NONE}
    if chosen == found or "file" not in chosen:
        if unclear := doubt or ("file" not in chosen and "One column has to name the files."):
            st.warning(f"{plain(unclear)} Choose the columns above.")
        return named, not unclear
    return ",".join(f"{role}={chosen.get(role, '')}" for role in columns.ROLES), True
