"""A query and its results as one HTML file, for a colleague who has no way to the server."""

from collections.abc import Sequence

import streamlit as st

from histotopo.dashboard.server import access
from histotopo.dashboard.widgets.gallery import Tile
from histotopo.dashboard.widgets.view import View
from histotopo.figures.documents import RED_OUTLINE, document, paragraph, picture_row
from histotopo.search.query import Query


def save_button(view: View, query: Query, tiles: Sequence[Tile], words: Sequence[str]) -> None:
    """`tiles` starts with the query's."""
    # A saved file has an address for a while, and a guest's upload must have none.
    private = query.is_upload and not access.is_owner()
    about = "One file with the pictures, labels, patient ids and file names."

    def written() -> bytes:
        cards = [(tile.jpeg, tile.label, tile.notes, tile.wrong) for tile in tiles]
        title = f"What looks like {query.name.rpartition('/')[2]} in {view.entry.name}"
        text = " ".join([*words, RED_OUTLINE if any(tile.wrong for tile in tiles) else ""])
        parts = [picture_row(cards[:1]), paragraph(text), picture_row(cards[1:])]
        return document(title, parts).encode()

    st.download_button(
        "Save this answer",
        bytes if private else written,
        "answer.html",
        "text/html",
        help="A guest's upload is never put in a file." if private else about,
        disabled=private,
        on_click="ignore",
        icon=":material/download:",
    )
