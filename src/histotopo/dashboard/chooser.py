"""Choosing one image: from the gallery, at random, by upload, or from another dataset.

In the URL, `image` names one of this dataset's. Without it, `borrowed` names another dataset and one of its.
"""

import random
from collections.abc import Callable

import numpy as np
import pandas as pd
import streamlit as st

from histotopo.dashboard import access, gallery, navigation
from histotopo.dashboard.dialogs import dialog
from histotopo.dashboard.text import shown_errors
from histotopo.dashboard.view import View, listed
from histotopo.features.store import Features
from histotopo.images.decode import decode_upload
from histotopo.images.limits import MAX_UPLOAD_MB, SUFFIXES
from histotopo.images.thumbnail import thumbnail
from histotopo.search.query import Query, query_from_elsewhere, query_from_pixels, query_from_row


def choose_image(view: View, features: Features) -> Query:
    """Draws the buttons that choose. Until one is used, it is the dataset's first image."""
    return choose_optional_image(view, features) or query_from_row(features, 0)


def choose_optional_image(view: View, features: Features) -> Query | None:
    names = features.table["name"]
    with st.container(horizontal=True, gap="xsmall", width="content"):
        if st.button("Gallery", icon=":material/grid_view:"):
            pick_from_gallery(view, features, lambda name: navigation.set_parameters(image=name))
        st.button(
            "Random",
            icon=":material/casino:",
            on_click=lambda: navigation.set_parameters(image=random.choice(names.array)),
        )
        with st.popover("Upload", icon=":material/upload:"):
            st.file_uploader(
                "An image of your own. It is not stored.",
                SUFFIXES,
                key="uploader",
                max_upload_size=MAX_UPLOAD_MB,
                on_change=_keep_upload,
            )
    if "image" in st.query_params:
        row = row_named(features, st.query_params["image"])
        return None if row is None else query_from_row(features, row)
    return _borrowed_query(features) if "borrowed" in st.query_params else _uploaded_query(features)


def search_elsewhere(view: View, query: Query) -> None:
    """A control that takes the query, which is a dataset's image, to another dataset."""
    others = {entry.id: entry.name for entry in access.visible_entries() if entry.id != view.entry.id}
    borrowed = query.dataset_name and f"{view.entry.id}/{query.dataset_name}"
    if not (others and (borrowed := borrowed or st.query_params.get("borrowed"))):
        return

    def move() -> None:
        id, name, box = *borrowed.split("/", 1), st.query_params.get("box")
        chosen, st.session_state["elsewhere"] = st.session_state["elsewhere"], None
        navigation.set_dataset(chosen)
        home = chosen == id
        navigation.set_parameters(image=name if home else None, borrowed=None if home else borrowed, box=box)

    st.selectbox(
        "Look in another dataset",
        others,
        None,
        others.__getitem__,
        key="elsewhere",
        on_change=move,
        placeholder="Look in another dataset",
        label_visibility="collapsed",
        width=230,
    )


def _borrowed_query(features: Features) -> Query | None:
    id, _, name = st.query_params["borrowed"].partition("/")
    with shown_errors():
        for entry in access.visible_entries():
            if entry.id == id and len(found := (table := listed(entry.source).table)[table["name"] == name]):
                return query_from_elsewhere(features, found.iloc[0], entry.name)
        st.toast("The image in this link is from a dataset that is not here, so another is shown.")
        navigation.set_parameters(borrowed=None)
    return None


def _uploaded_query(features: Features) -> Query | None:
    if upload := st.session_state.get("upload"):
        with shown_errors():
            return query_from_pixels(features, decode_upload(*upload), upload[1])
    return None


def row_named(features: Features, name: str) -> int | None:
    rows = np.flatnonzero(features.table["name"] == name)
    if not len(rows):
        st.toast("The image in this link is not among the readable images of this dataset and magnification.")
    return int(rows[0]) if len(rows) else None


def query_tile(view: View, features: Features, query: Query) -> gallery.Tile:
    if query.pixels is None:
        return gallery.tiles(view, features.table.iloc[[query.row]].assign(named=True))[0]
    note = gallery.patient_title(query.patient) if query.patient else "patient unknown"
    return gallery.Tile(
        query.name,
        thumbnail(query.pixels),
        query.origin or "upload",
        notes=(note, query.name.rpartition("/")[2]),
    )


def show_query(view: View, features: Features, query: Query, on: str) -> gallery.Tile:
    """Its thumbnail, over links to the pages other than the one it is `on`."""
    tile = query_tile(view, features, query)
    with st.container(gap=None):
        tile.show()
        gallery.links(query.dataset_name, "query", omit=on)
    return tile


@dialog("Choose an image", "large")
def pick_from_gallery(view: View, features: Features, chosen: Callable[[str], None]) -> None:
    def choose(row: pd.Series, key: str) -> None:
        if st.button("Choose", key=f"choose-{key}", size="small"):
            chosen(row["name"])
            st.rerun()

    gallery.browse(view, features.table, "picker", choose)


def _keep_upload() -> None:
    """Kept apart from the uploader, which empties on another page."""
    file = st.session_state["uploader"]
    st.session_state["upload"] = file and (file.getvalue(), file.name)
    navigation.set_parameters(image=None, borrowed=None)
