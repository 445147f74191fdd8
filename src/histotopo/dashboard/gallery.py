"""Thumbnails. Each one leads to the pages that work on one image."""

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from histotopo.dashboard import navigation
from histotopo.dashboard.view import View
from histotopo.features.previews import thumbnails
from histotopo.figures.style import NEUTRAL, UNLABELLED
from histotopo.images.thumbnail import boxed, data_url

COLUMNS = 6
_LINKS = {"inspector": "Inspect", "search": "Search", "map": "Map"}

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
            picture = f'<img alt="{name}" src="{data_url(self.jpeg)}">'
        dot = f'<span class="dot" style="background:{self.colour}"></span>'
        label = f"<div>{dot}<b>{html.escape(self.label)}</b>{' ✗' * self.wrong}</div>"
        notes = "".join(f'<div class="note">{html.escape(note)}</div>' for note in self.notes if note)
        st.html(
            f'<figure class="tile{" wrong" * self.wrong}" title="{name}">{picture}{label}{notes}</figure>'
        )


def tiles(view: View, rows: pd.DataFrame) -> list[Tile]:
    """`rows` are the dataset's. They may have a text column `note`; true-or-false columns `wrong` and
    `named`, which shows the file's name beside the patient; and for a region, `left`, `top` and `side`."""
    made, records = [], rows.fillna({"label": UNLABELLED}).to_dict("records")
    for row, jpeg in zip(records, thumbnails(rows), strict=True):
        notes = [] if pd.isna(row["patient"]) else [patient_title(row["patient"])]
        if row.get("named") or not notes:
            notes.append(_short_name(row))
        if jpeg and "side" in row:
            jpeg = boxed(jpeg, np.array([row["left"], row["top"]]), row["side"], row["width"])
        colour, wrong = view.colours.get(row["label"], NEUTRAL), bool(row.get("wrong"))
        made.append(Tile(row["name"], jpeg, row["label"], colour, (*notes, row.get("note", "")), wrong))
    return made


def links(
    name: str | None,
    key: str,
    omit: str = "",
    why: dict[str, str | None] | None = None,
    box: str | None = None,
) -> None:
    """For an image of the dataset or, without a name, the upload. `why` opens two in the Inspector."""
    with st.container(horizontal=True, gap="xsmall", key=f"links-{key}"):
        for page, label in _LINKS.items():
            if page != omit:
                navigation.link(page, label, image=name, box=box)
        if why:
            navigation.link("inspector", "Why?", **why)


def row_links(row: pd.Series, key: str) -> None:
    links(row["name"], key)


def cells(count: int, columns: int = COLUMNS) -> list[DeltaGenerator]:
    return [cell for _ in range(0, count, columns) for cell in st.columns(columns)][:count]


def grid(
    view: View, rows: pd.DataFrame, key: str, columns: int = COLUMNS, action: Action = row_links
) -> list[Tile]:
    shown = [] if rows.empty else tiles(view, rows)
    for index, (cell, tile) in enumerate(zip(cells(len(rows), columns), shown, strict=True)):
        with cell, st.container(gap=None):
            tile.show()
            action(rows.iloc[index], f"{key}-{index}")
    return shown


def gallery(
    view: View,
    rows: pd.DataFrame,
    key: str,
    columns: int = COLUMNS,
    action: Action = row_links,
    lines: int = 3,
) -> None:
    """A grid of any number of images, a page at a time."""
    if rows.empty:
        st.caption("No images match.")
        return
    size = lines * columns
    pages = -(-len(rows) // size)
    body = st.container()
    # Another set of rows gets another key, and so starts on its first page.
    page = st.pagination(pages, key=f"{key}-page-{len(rows)}-{rows.index[0]}") if pages > 1 else 1
    with body:
        grid(view, rows.iloc[(page - 1) * size : page * size], key, columns, action)


def browse(view: View, table: pd.DataFrame, key: str, action: Action = row_links) -> None:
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


def patient_title(patient: str) -> str:
    return patient if patient.lower().startswith("patient") else f"patient {patient}"


def _short_name(row: dict[str, Any]) -> str:
    return f"x {row['x']}, y {row['y']}" if "slide" in row else row["name"].rpartition("/")[2]
