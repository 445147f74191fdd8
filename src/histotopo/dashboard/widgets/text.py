"""Users' text and users' errors on a page."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from histotopo.dashboard.server import access
from histotopo.errors import explain

_WORD_JOINER = "\u2060"
# For each option that the library's messages name, the control that stands for it on a page.
CONTROLS = {
    "backbone-options": "Backbone",
    "masks": "Masks",
    "cells": "Cells",
    "microns": "Microns a pixel",
    "embeddings": "Embeddings",
    "bits": "Bit depth",
    "columns": "Columns",
    "labels": "Label table",
    "levels": "Folder level",
    "magnification": "Magnification",
    "map": "Its classes",
    "whole-slides": "Whole slides",
    "scanned-at": "Scanned at",
    "weights": "File of weights",
}
_OPTION = re.compile(rf"(?:,? as in --|,? with --| \(--)({'|'.join(CONTROLS)})\b(?: [\w/=.]*\w|\))?")
_COMMAND = re.compile(r" or with: histotopo [\w -]+| `histotopo \w+` lists them\.")


def plain(text: object) -> str:
    """Text for anywhere that Streamlit reads Markdown, so that it shows as written.

    Backslashes stop Markdown itself. Links, emoji, icons and arrows are found after that, in the
    plain text, so an invisible joiner breaks those up.
    """
    broken = re.sub(
        r"(?<=[:@])(?=\S)|(?<=www)(?=\.)|(?<=[-<>~])(?=[->=])", _WORD_JOINER, " ".join(str(text).split("\n"))
    )
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", broken)


@contextmanager
def shown_errors() -> Iterator[None]:
    """Show a failure that the user can fix as a message, in place of the rest of the block."""
    try:
        yield
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        logging.getLogger("histotopo").debug("Shown to the user", exc_info=True)
        show_error(message)


def for_page(message: str) -> str:
    """One of the library's messages, with the page's controls in place of the command line's options.

    >>> for_page("Say what it was scanned at, as in --scanned-at 20")
    'Say what it was scanned at, under “Scanned at”'
    """
    return access.told(
        _COMMAND.sub("", _OPTION.sub(lambda match: f", under “{CONTROLS[match[1]]}”", message))
    )


def show_error(message: object) -> None:
    st.error(plain(for_page(str(message))), icon=":material/error:")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"
