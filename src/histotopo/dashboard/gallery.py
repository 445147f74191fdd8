"""Thumbnails. Each one leads to the pages that work on one image."""

import base64
import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
import streamlit as st

from histotopo.dashboard import navigation
from histotopo.dashboard.view import View
from histotopo.features.previews import thumbnails
from histotopo.figures.style import NEUTRAL, UNLABELLED

COLUMNS = 6
_LINKS = {"search": "Search"}

Action = Callable[[pd.Series, str], None]  # draws under a tile, given its row and a key


@dataclass(frozen=True)
class Tile:
    name: str
    jpeg: bytes | None
    label: str
    colour: str = NEUTRAL
    notes: Sequence[str] = ()
    wrong: bool = False

    def show(self) -> None:
        # Inline, because a file under /media can be fetched by any visitor who has its address.
        name = html.escape(self.name)
        picture = '<div class="missing">cannot be read</div>'
        if self.jpeg:
            picture = (
                f'<img alt="{name}" src="data:image/jpeg;base64,{base64.b64encode(self.jpeg).decode()}">'
            )
        dot = f'<span class="dot" style="background:{self.colour}"></span>'
        label = f"<div>{dot}<b>{html.escape(self.label)}</b>{' ✗' * self.wrong}</div>"
        notes = "".join(f'<div class="note">{html.escape(note)}</div>' for note in self.notes if note)
        st.html(
            f'<figure class="tile{" wrong" * self.wrong}" title="{name}">{picture}{label}{notes}</figure>'
        )


def tiles(view: View, rows: pd.DataFrame) -> list[Tile]:
    """`rows` are the dataset's, with an optional text column `note` and true-or-false column `wrong`."""
    made = []
    for row, jpeg in zip(
        rows.fillna({"label": UNLABELLED}).to_dict("records"), thumbnails(rows), strict=True
    ):
        who = row["name"].rpartition("/")[2] if pd.isna(row["patient"]) else _patient(row["patient"])
        colour = view.colours.get(row["label"], NEUTRAL)
        made.append(
            Tile(row["name"], jpeg, row["label"], colour, (who, row.get("note", "")), bool(row.get("wrong")))
        )
    return made


def links(row: pd.Series, key: str) -> None:
    with st.container(horizontal=True, gap="xsmall", key=f"links-{key}"):
        for page, label in _LINKS.items():
            navigation.link(page, label, image=row["name"])


def grid(view: View, rows: pd.DataFrame, key: str, columns: int = COLUMNS, action: Action = links) -> None:
    for index, tile in enumerate(tiles(view, rows)):
        if index % columns == 0:
            cells = st.columns(columns)
        with cells[index % columns], st.container(gap=None):
            tile.show()
            action(rows.iloc[index], f"{key}-{index}")


def gallery(view: View, rows: pd.DataFrame, key: str, columns: int = COLUMNS, action: Action = links) -> None:
    """A grid of any number of images, a page at a time."""
    if rows.empty:
        st.caption("No images match.")
        return
    size = 3 * columns
    pages = -(-len(rows) // size)
    body = st.container()
    # Another set of rows gets another key, and so starts on its first page.
    page = st.pagination(pages, key=f"{key}-page-{len(rows)}-{rows.index[0]}") if pages > 1 else 1
    with body:
        grid(view, rows.iloc[(page - 1) * size : page * size], key, columns, action)


def browse(view: View, table: pd.DataFrame, key: str, action: Action = links) -> None:
    """A gallery with filters."""
    with st.container(horizontal=True):
        for column, title in (("label", "Class"), ("patient", "Patient")):
            if table[column].count():
                options = sorted(table[column].dropna().unique())
                chosen = st.selectbox(
                    title, options, index=None, placeholder="Any", key=f"{key}-{column}", width=220
                )
                table = table if chosen is None else table[table[column] == chosen]
        if text := st.text_input("File name contains", key=f"{key}-name", width=220).strip():
            table = table[table["name"].str.contains(text, case=False, regex=False)]
    # Taking the classes in turn puts them all on the first page.
    turn = table.groupby("label", dropna=False).cumcount()
    gallery(view, table.loc[turn.sort_values(kind="stable").index], key, action=action)


def _patient(patient: str) -> str:
    return patient if patient.lower().startswith("patient") else f"patient {patient}"
