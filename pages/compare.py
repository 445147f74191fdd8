"""Recipes against each other, and this dataset against the papers."""

import streamlit as st

from histotopo.dashboard import comparison
from histotopo.dashboard.controls import sections
from histotopo.dashboard.view import current_view

st.title("Compare")
view = current_view()
sections(
    "compared",
    {
        "Recipes": lambda: comparison.recipes(view),
        "The papers' tables": lambda: comparison.papers_tables(view),
    },
)
