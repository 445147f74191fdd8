"""Recipes against each other, and this dataset against the papers."""

import streamlit as st

from histotopo.dashboard.pages import compare
from histotopo.dashboard.widgets.controls import sections
from histotopo.dashboard.widgets.view import current_view

st.title("Compare")
view = current_view()
sections(
    "compared",
    {
        "Recipes": lambda: compare.recipes(view),
        "The papers' tables": lambda: compare.papers_tables(view),
    },
)
