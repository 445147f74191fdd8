"""The owner's controls for choosing a folder of the host, a label table, and its columns."""

from pathlib import Path

import streamlit as st

from histotopo.dashboard.server import access
from histotopo.dashboard.widgets.text import plain
from histotopo.datasets import columns, sheets
from histotopo.datasets.dataset import natural_order
from histotopo.datasets.selection import Source, folder_path
from histotopo.images.limits import SUFFIXES
from histotopo.words import plural
from histotopo.workspace.imports import is_upload, store_table

ON_THE_HOST = "On the computer that runs histotopo. It is only ever read."
COPY_NOTICE = (
    "An uploaded table is a copy. Later edits to your own file do not reach it, until you upload it again."
)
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


def choose_table(label: str, current: str | None, key: str) -> str | None:
    """The path of a table: typed, or that of an upload's copy."""
    access.require_owner()
    copied = current if is_upload(current) else None
    about = "The path of a CSV, TSV or Excel file"
    typed = st.text_input(
        label, "" if copied else current or "", placeholder=about, key=f"{key}-table"
    ).strip()
    file = st.file_uploader(
        "Or upload a table to replace it" if copied else "Or upload the table",
        sheets.SUFFIXES,
        key=f"{key}-table-file",
        max_upload_size=sheets.MAX_BYTES // 2**20,
    )
    if file:
        st.caption(COPY_NOTICE)
        return str(store_table(file.name, file.getvalue()))
    if copied and not typed:
        return (
            copied
            if st.checkbox(f"Keep the uploaded copy of {plain(Path(copied).name)}", True, key=f"{key}-keep")
            else None
        )
    return typed or None


def choose_columns(table: str, named: str | None) -> tuple[str | None, bool]:
    """As --columns takes them, if the user changed any; and whether they are clear now."""
    try:
        read = columns.read_table(folder_path(table), named)
        header, found, doubt = list(read.rows.columns), read.columns, None
    except columns.UnclearColumns as error:
        header, found, doubt = error.header, error.found, error
    chosen = {}
    st.caption("Columns")
    with st.container(horizontal=True):
        for role in columns.ROLES:
            # One that is in doubt starts empty, so that "(none)" is an answer too.
            index = (
                header.index(found[role]) + 1
                if role in found
                else None
                if doubt and role in doubt.roles
                else 0
            )
            key = f"column-{role}-{table}"
            chosen[role] = st.selectbox(
                role.capitalize(), [_NONE, *header], index, key=key, placeholder="Choose", width=125
            )
    if None in chosen.values() or chosen["file"] == _NONE:
        st.warning(
            f"{plain(doubt.problem if doubt else 'One column has to name the files.')} Choose the columns "
            "above."
        )
        return named, False
    picked = {role: name for role, name in chosen.items() if name != _NONE}
    if picked == found and not doubt:
        return named, True
    return ",".join(f"{role}={picked.get(role, '')}" for role in columns.ROLES), True


def choose_tiling(source: Source) -> tuple[int | None, float | None, int | None, float | None]:
    """The tiles' size and magnification, their cap, and what the slides were scanned at; None for a
    default."""
    with st.container(horizontal=True):
        side = st.number_input("Tile size", 32, 2048, source.size, 32, placeholder="224")
        power = st.number_input(
            "Tile magnification",
            1.0,
            100.0,
            source.power and float(source.power),
            5.0,
            "%g",
            placeholder="20",
            help="20x is 0.5 microns a pixel.",
        )
    with st.container(horizontal=True):
        cap = st.number_input("Limit of tiles per slide", 1, None, source.cap, placeholder="All")
        powers = sorted({10, 20, 40, source.scanned_at or 20})
        scanned = st.selectbox(
            "Scanned at",
            powers,
            powers.index(source.scanned_at) if source.scanned_at else None,
            "{:g}x".format,
            placeholder="As the slide states",
            help="For slides that state no scale.",
        )
    return side, power, cap, scanned
