"""Choosing one image: from the gallery, at random, by upload, or from another dataset."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from PIL import Image

from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import address, controls, gallery
from histotopo.dashboard.widgets.dialogs import dialog
from histotopo.dashboard.widgets.view import View, part
from histotopo.datasets.side_inputs import SIDE
from histotopo.datasets.tiles import central
from histotopo.errors import InputError
from histotopo.features.store import Features
from histotopo.images.decode import decode_upload
from histotopo.images.limits import MAX_PIXELS, MAX_UPLOAD_MB, SUFFIXES
from histotopo.images.thumbnail import thumbnail
from histotopo.search.query import (
    Query,
    query_from_elsewhere,
    query_from_outside,
    query_from_row,
    with_patient,
)
from histotopo.topology.sample import MASK, Sample

_KEPT_UPLOADS = 3  # so that Back finds the one before


def show_image(name: str | None, **more: Any) -> None:
    address.change(**address.NO_IMAGE | {"image": name} | more)


def _first_row(table: pd.DataFrame) -> int:
    """A slide's first tile is at its edge, and mostly glass."""
    if "x" not in table or "images" in table:
        return 0
    return central(table, np.flatnonzero(table["slide"] == table["slide"].iloc[0]))


def _another(table: pd.DataFrame) -> str:
    """Never the one that is shown, or the click would seem lost."""
    names = table["name"]
    shown = address.current().image or names.iloc[_first_row(table)]
    return next((name for name in names.sample(min(2, len(names))) if name != shown), names.iloc[0])


def choose_image(view: View, features: Features) -> Query:
    """Draws the buttons that choose. Until one is used, it is the dataset's first image."""
    return choose_optional_image(view, features) or query_from_row(features, _first_row(features.table))


def choose_optional_image(view: View, features: Features, **also: Any) -> Query | None:
    """`also` are changes that go with any choice. An upload that cannot be read ends the page with the
    reason."""
    with st.container(horizontal=True, gap="xsmall", width="content"):
        if st.button("Gallery", icon=":material/grid_view:"):
            pick_from_gallery(view, features, lambda name: show_image(name, **also))
        st.button(
            "Random",
            icon=":material/casino:",
            on_click=lambda: show_image(_another(features.table), **also),
        )
        with st.popover("Upload", icon=":material/upload:"):
            st.file_uploader(
                "An image of your own. It is not stored.",
                SUFFIXES,
                key="uploader",
                max_upload_size=MAX_UPLOAD_MB,
                on_change=lambda: _keep_upload(also),
            )
            if view.dataset.in_microns:
                about = "It is resized to the scale of the dataset's images."
                controls.number("Its microns a pixel", "microns", 0.05, 10.0, _microns(features), help=about)
    state = address.current()
    if state.image is not None:
        row = row_named(features, state.image)
        return None if row is None else query_from_row(features, row)
    query = (
        _borrowed_query(features, state.borrowed)
        if state.borrowed
        else _uploaded_query(view, features, state.upload)
    )
    if query and query.origin and features.table["patient"].count():
        controls.toggle("Equal patient ids are one person", "same_ids")
    if query is None or query.patient or not features.table["patient"].count():
        return query
    about = "If this image's patient is in the dataset, name them, so that their images can be left out."
    whose = controls.optional_choice(
        "Its patient",
        "whose",
        list(features.dataset.counts("patient")),
        "Its patient",
        help=about,
        width=170,
        label_visibility="collapsed",
    )
    return with_patient(features, query, whose)


def search_elsewhere(view: View, query: Query) -> None:
    """A control that takes the query, which is a dataset's image, to another dataset."""
    others = {entry.id: entry.name for entry in access.visible_entries() if entry.id != view.entry.id}
    borrowed = query.dataset_name and f"{view.entry.id}/{query.dataset_name}"
    if not (others and (borrowed := borrowed or address.current().borrowed)):
        return

    def move() -> None:
        id, _, name = borrowed.partition("/")
        chosen, st.session_state["elsewhere"] = st.session_state["elsewhere"], None
        image = {"image": name} if chosen == id else {"borrowed": borrowed}
        address.change(**address.NEW_DATASET | image | {"dataset": chosen, "box": address.current().box})

    st.selectbox(
        "Look in another dataset",
        others,
        None,
        others.__getitem__,
        key="elsewhere",
        on_change=move,
        placeholder="Look in another dataset",
        label_visibility="collapsed",
        width=220,
    )


def _borrowed_query(features: Features, borrowed: str) -> Query | None:
    id, _, name = borrowed.partition("/")
    for entry in access.visible_entries():
        if entry.id == id and len(found := (table := part(entry.selection).table)[table["name"] == name]):
            return query_from_elsewhere(features, found, entry.name, bool(address.current().same_ids))
    st.toast("The image in this link is from a dataset that is not here, so another is shown.")
    return None


def _uploaded_query(view: View, features: Features, id: str | None) -> Query | None:
    if id is None:
        return None
    if (upload := st.session_state.get("uploads", {}).get(id)) is None:
        st.toast("The image in this link was an upload, which is never stored. So another is shown.")
        return None
    data, name = upload
    side: dict[str, Any] = {}
    rgb = decode_upload(data, name, view.selection.source.bits)
    if view.dataset.in_microns:
        side["microns"] = usual = _microns(features)
        rgb = _rescaled(rgb, float(np.clip(address.current().microns or usual, 0.05, 10)) / usual)
    if MASK in view.dataset.side_inputs:
        st.caption("An upload has no mask, so all of it counts.")
        side[MASK] = np.ones(rgb.shape[:2], bool)
    return query_from_outside(features, Sample(rgb, side), name)


def _rescaled(rgb: np.ndarray, factor: float) -> np.ndarray:
    height, width = (max(1, round(side * factor)) for side in rgb.shape[:2])
    if height * width > MAX_PIXELS:
        raise InputError(f"At that scale it would have {width:,} × {height:,} pixels. Crop it first.")
    return np.asarray(Image.fromarray(rgb).resize((width, height), Image.Resampling.BICUBIC))


def _microns(features: Features) -> float:
    return float(features.table[f"{SIDE}microns"].iloc[0])


def row_named(features: Features, name: str) -> int | None:
    rows = np.flatnonzero(features.dataset.table["name"] == name)
    if not len(rows):
        st.toast("The image in this link is not among those in view. It may be filtered out, or left out.")
    return features.row_of(int(rows[0])) if len(rows) else None


def query_tile(view: View, features: Features, query: Query) -> gallery.Tile:
    if query.sample is None:
        return gallery.tiles(view, features.table.iloc[[query.row]].assign(named=True))[0]
    note = gallery.patient_title(query.patient, features.table) if query.patient else "patient unknown"
    notes = note, query.name.rpartition("/")[2]
    return gallery.Tile(query.name, thumbnail(query.sample.rgb), query.origin or "upload", notes=notes)


def show_query(view: View, features: Features, query: Query, on: str) -> gallery.Tile:
    """Its thumbnail, over links to the pages other than the one it is `on`."""
    tile = query_tile(view, features, query)
    with st.container(gap=None):
        tile.show()
        gallery.links({} if query.sample else {"image": query.name}, "query", omit=on)
    return tile


@dialog("Choose an image", "large")
def pick_from_gallery(view: View, features: Features, chosen: Callable[[str], None]) -> None:
    def choose(row: pd.Series, key: str) -> None:
        if st.button("Choose", key=f"choose-{row['name']}", size="small"):
            chosen(row["name"])
            st.rerun()

    gallery.paged(view, gallery.filtered(features.table, in_address=False), "picker", choose)


def _keep_upload(also: dict[str, Any]) -> None:
    """Kept apart from the uploader, which empties on another page."""
    if file := st.session_state["uploader"]:
        earlier = list(st.session_state.get("uploads", {}).items())[1 - _KEPT_UPLOADS :]
        st.session_state["uploads"] = dict(earlier) | {file.file_id[:8]: (file.getvalue(), file.name)}
    show_image(None, upload=file and file.file_id[:8], **also)
