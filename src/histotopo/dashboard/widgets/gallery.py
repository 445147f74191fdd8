"""Thumbnails. Each one leads to the pages that work on one image."""

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import address, controls, navigation
from histotopo.dashboard.widgets.cleaning import Origin, decide
from histotopo.dashboard.widgets.dialogs import dialog
from histotopo.dashboard.widgets.run_choice import PREDICTION
from histotopo.dashboard.widgets.text import shown_errors
from histotopo.dashboard.widgets.view import View
from histotopo.datasets.dataset import natural_order
from histotopo.datasets.patients import patient_noun
from histotopo.errors import InputError
from histotopo.features.previews import thumbnails
from histotopo.figures.style import NEUTRAL, UNLABELLED
from histotopo.images.thumbnail import boxed, data_url
from histotopo.words import plural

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
        label = f"<div>{dot}<b>{html.escape(self.label)}</b>{' ✗' if self.wrong else ''}</div>"
        notes = "".join(f'<div class="note">{html.escape(note)}</div>' for note in self.notes if note)
        st.html(
            f'<figure class="tile{" wrong" if self.wrong else ""}" '
            f'title="{name}">{picture}{label}{notes}</figure>'
        )


def tiles(view: View, rows: pd.DataFrame) -> list[Tile]:
    """`rows` are the dataset's. They may have a text column `note`; true-or-false columns `wrong` and
    `named`, which shows the file's name beside the patient; and for a region, `left`, `top` and `side`."""
    colours = view.colours
    made, records = [], rows.fillna({"label": UNLABELLED}).to_dict("records")
    for row, jpeg in zip(records, thumbnails(rows), strict=True):
        notes = [] if pd.isna(row["patient"]) else [patient_title(row["patient"], view.dataset.table)]
        named = row.get("named") and "images" not in row
        if isinstance(slide := row.get("slide"), str) and slide != row["patient"] and not named:
            notes.append(slide)
        if "images" in row:
            notes.append(f"one of {plural(row['images'], 'image')}")
        elif named or not notes:
            notes.append(_short_name(row))
        if jpeg and "side" in row:
            jpeg = boxed(jpeg, np.array([row["left"], row["top"]]), row["side"], row["width"])
        colour, wrong = colours.get(row["label"], NEUTRAL), bool(row.get("wrong"))
        made.append(Tile(row["name"], jpeg, row["label"], colour, (*notes, row.get("note", "")), wrong))
    return made


def links(
    image: dict[str, Any],
    key: str,
    omit: str = "",
    why: dict[str, Any] | None = None,
    inside: tuple[str, str, dict[str, Any]] | None = None,
) -> None:
    """`image` is the changes that lead to it, and `why` those that open it beside another in the
    Inspector."""
    with st.container(horizontal=True, gap="xsmall", key=f"links-{key}"):
        for page, label in _LINKS.items():
            if page != omit:
                navigation.link(page, label, **image, lasso=None)
        if inside:
            navigation.link(inside[0], inside[1], **image | inside[2])
        if why:
            navigation.link("inspector", "Why?", **why)


def leading_to(view: View, name: str) -> dict[str, Any]:
    return address.NO_IMAGE | view.in_links | {"image": name}


def inside_of(view: View, row: pd.Series) -> tuple[str, str, dict[str, Any]] | None:
    """For a tile, a slide or a patient: the page that shows the rest, the link's label, and the changes."""
    if view.dataset.is_tiles and pd.notna(row.get("slide")):
        tile = None if "images" in row else row["name"]
        changes = {"slide": row["slide"], "slide_section": None, "field": None, "tile": tile}
        if "predicted" in row:
            changes |= {"heat": PREDICTION, "of": row["predicted"]}
        return "slides", "Slide", changes
    changes = {"section": None, "of_class": None, "contains": None, "of_patient": row["patient"]}
    return ("datasets", "Images", changes) if "images" in row else None


def cells(count: int, columns: int = COLUMNS) -> list[DeltaGenerator]:
    return [cell for _ in range(0, count, columns) for cell in st.columns(columns)][:count]


def grid(
    view: View, rows: pd.DataFrame, key: str, columns: int = COLUMNS, action: Action | None = None
) -> list[Tile]:
    shown = [] if rows.empty else tiles(view, rows)
    for index, (cell, tile) in enumerate(zip(cells(len(rows), columns), shown, strict=True)):
        with cell, st.container(gap=None):
            tile.show()
            if action:
                action(rows.iloc[index], f"{key}-{index}")
            else:
                links(leading_to(view, tile.name), f"{key}-{index}", inside=inside_of(view, rows.iloc[index]))
    return shown


def gallery(
    view: View, rows: pd.DataFrame, key: str, origin: Origin, columns: int = COLUMNS, lines: int = 3
) -> None:
    """Any number of images, a page at a time. The owner can leave them out or relabel them."""
    if rows.empty:
        st.caption("No images match.")
        return
    size, body = lines * columns, st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        page = controls.pages(-(-len(rows) // size), key) if len(rows) > size else 1
        clean_button(view, rows, key, origin, (page - 1) * size)
    with body:
        grid(view, rows.iloc[(page - 1) * size : page * size], key, columns)


def paged(view: View, rows: pd.DataFrame, key: str, action: Action, first: int = 0, lines: int = 3) -> None:
    """The same in a dialog, which is no part of the address."""
    size, body, page = lines * COLUMNS, st.container(), 1
    if len(rows) > size:
        # Another set of rows gets another key, and so starts anew.
        page = st.pagination(
            -(-len(rows) // size), default=1 + first // size, key=f"{key}-{len(rows)}-{rows.index[0]}"
        )
    with body:
        grid(view, rows.iloc[(page - 1) * size : page * size], key, action=action)


def filtered(table: pd.DataFrame, in_address: bool = True) -> pd.DataFrame:
    """Controls that narrow a gallery, and the rows that they leave."""
    with st.container(horizontal=True):
        for column, title, field in (
            ("label", "Class", "of_class"),
            ("patient", patient_noun(table).capitalize(), "of_patient"),
        ):
            if options := sorted(table[column].dropna().unique(), key=natural_order):
                if in_address:
                    chosen = controls.optional_choice(title, field, options, "Any", width=220)
                else:
                    chosen = st.selectbox(title, options, index=None, placeholder="Any", width=220)
                table = table if chosen is None else table[table[column] == chosen]
        label = "File name contains"
        if (
            text := controls.typed_text(label, "contains", width=220)
            if in_address
            else st.text_input(label, width=220)
        ):
            table = table[table["name"].str.contains(text.strip(), case=False, regex=False)]
    # In their own order, the first tiles would be the top edge of one slide.
    labels = table["label"].sample(frac=1, random_state=0) if "x" in table else table["label"]
    # Taking the classes in turn puts them all on the first page.
    turn = labels.groupby(labels, dropna=False).cumcount()
    return table.loc[turn.sort_values(kind="stable").index]


def clean_button(view: View, rows: pd.DataFrame, key: str, origin: Origin, first: int = 0) -> None:
    if access.is_owner() and st.button(
        "Leave out or relabel", key=f"clean-{key}", icon=":material/rule:", size="small"
    ):
        st.session_state["ticked"] = set()
        _clean(view, rows.drop_duplicates("name"), origin, first)


@dialog("Leave out or relabel", "large")
def _clean(view: View, rows: pd.DataFrame, origin: Origin, first: int) -> None:
    ticked: set[str] = st.session_state["ticked"]
    words = "No file and no table is changed, and you can undo it."
    if origin.shows_predictions:
        words += " You are looking at predictions, so later scores will be marked as flattered."
    st.caption(words)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        relabel = (
            st.segmented_control("What to do", ["Leave out", "Relabel"], default="Leave out", required=True)
            == "Relabel"
        )
        label = (
            st.selectbox("New label", view.whole.classes, None, accept_new_options=True, width=200)
            if relabel
            else None
        )
        verb = "Relabel" if relabel else "Leave out"
        some = st.button(
            f"{verb} the {len(ticked):,} ticked" if ticked else f"{verb} those ticked",
            key="clean-ticked",
            type="primary",
        )
        every = st.button(f"{verb} all {len(rows):,}", key="clean-all")
    problem = st.container()

    def tick(row: pd.Series, key: str) -> None:
        name = row["name"]
        st.checkbox(
            "This one",
            name in ticked,
            key=f"tick-{name}",
            on_change=ticked.symmetric_difference_update,
            args=({name},),
        )

    paged(view, rows, "cleaning", tick, first, lines=2)
    if some or every:
        with problem, shown_errors():
            if relabel and not (label or "").strip():
                raise InputError("Choose or type the new label.")
            if not (names := rows["name"].tolist() if every else sorted(ticked)):
                raise InputError("Tick at least one image.")
            if "images" in rows:  # each row stands for all of a slide's or a patient's
                table, unit = view.dataset.table, view.selection.unit
                names = table["name"][table[unit].isin(rows[unit][rows["name"].isin(names)])].tolist()
            decide(view, names, origin, label and label.strip())
            st.rerun()


def patient_title(patient: str, table: pd.DataFrame) -> str:
    noun = patient_noun(table)
    return patient if patient.lower().startswith(noun) else f"{noun} {patient}"


def _short_name(row: dict[str, Any]) -> str:
    return f"x {row['x']}, y {row['y']}" if "x" in row else row["name"].rpartition("/")[2]
