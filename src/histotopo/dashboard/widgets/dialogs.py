"""Dialogs that stay open when a job ends behind them."""

from collections.abc import Callable
from functools import wraps
from typing import Literal, ParamSpec

import streamlit as st

from histotopo.dashboard.widgets.text import shown_errors

P = ParamSpec("P")


def dialog(
    title: str, width: Literal["small", "medium", "large"] = "small"
) -> Callable[[Callable[P, None]], Callable[P, None]]:
    """`st.dialog`, with the user's mistakes shown inside it."""

    def decorate(draw: Callable[P, None]) -> Callable[P, None]:
        @wraps(draw)
        def opened(*arguments: P.args, **named: P.kwargs) -> None:
            st.session_state["dialog"] = st.session_state["page-runs"]
            with shown_errors():
                draw(*arguments, **named)

        return st.dialog(title, width=width, on_dismiss=_closed)(opened)

    return decorate


def _closed() -> None:
    st.session_state["dialog"] = None


def refresh_page() -> None:
    """Run the whole page again; but not while a dialog is open, since that would close it."""
    if st.session_state.get("dialog") != st.session_state["page-runs"]:
        st.rerun()
