"""The pages, and links between them. A link carries the whole address."""

from typing import Any

import streamlit as st
from streamlit.navigation.page import Page

from histotopo.dashboard.server.paths import APP_FOLDER
from histotopo.dashboard.widgets import address

# In the order of the work. Each name is a script in pages/.
PAGES = {
    "datasets": ("Datasets", ":material/folder_open:"),
    "slides": ("Slides", ":material/grid_on:"),
    "curves": ("Betti curves", ":material/ssid_chart:"),
    "map": ("Map", ":material/scatter_plot:"),
    "inspector": ("Inspector", ":material/biotech:"),
    "search": ("Search", ":material/image_search:"),
    "train": ("Train", ":material/model_training:"),
    "results": ("Results", ":material/fact_check:"),
    "compare": ("Compare", ":material/balance:"),
}
HOME = "curves"


def current_page() -> Page:
    pages = {
        name: st.Page(APP_FOLDER / "pages" / f"{name}.py", title=title, icon=icon, default=name == HOME)
        for name, (title, icon) in PAGES.items()
    }
    page = st.navigation(list(pages.values()), position="hidden")
    name = next(name for name, each in pages.items() if each is page)
    st.session_state.update(
        {"pages": pages, "page": name, "page-runs": st.session_state.get("page-runs", 0) + 1}
    )
    # Left alone, the tab's icon would be the page's, which is fetched from a font host.
    st.set_page_config(page_title=f"{page.title} · histotopo")
    return page


def link(page: str, label: str | None = None, /, **changes: Any) -> None:
    link_to(page, address.current().changed(changes).parameters(), label)


def link_to(page: str, parameters: address.Parameters, label: str | None = None) -> None:
    icon = None if label is None else ""
    st.page_link(st.session_state["pages"][page], label=label, icon=icon, query_params=parameters)


def go(page: str, /, **changes: Any) -> None:
    address.change(**changes)
    if page == st.session_state["page"]:
        st.rerun()
    st.switch_page(st.session_state["pages"][page], query_params=address.current().parameters())


def open_dataset(id: str, page: str = "datasets") -> None:
    go(page, **address.NEW_DATASET, dataset=id)
