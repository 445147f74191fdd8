"""The viewers that draw on a canvas."""

from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st


def viewer(module: str, key: str, **options: Any) -> None:
    """Show the one whose viewer.html and viewer.js lie beside a module's file."""
    html, script = _files(Path(module).parent)
    st.components.v2.component(f"{key}_canvas", html=html, js=script)(key=key, **options)


@cache
def _files(folder: Path) -> tuple[str, str]:
    shared = Path(__file__).with_suffix(".js").read_text("utf-8")
    return (folder / "viewer.html").read_text("utf-8"), shared + (folder / "viewer.js").read_text("utf-8")
