"""The pages, and links between them. The URL holds what is being looked at."""

import streamlit as st
from streamlit.navigation.page import Page

from histotopo.dashboard.paths import APP_FOLDER

# In the order of the work. Each name is a script in pages/.
PAGES = {
    "datasets": ("Datasets", ":material/folder_open:"),
    "curves": ("Betti curves", ":material/ssid_chart:"),
    "search": ("Search", ":material/image_search:"),
}
HOME = "curves"
# Streamlit keeps the parameters of bound controls across pages; links carry these.
_CARRIED = ("dataset", "image")


def current_page() -> Page:
    pages = {
        name: st.Page(APP_FOLDER / "pages" / f"{name}.py", title=title, icon=icon, default=name == HOME)
        for name, (title, icon) in PAGES.items()
    }
    st.session_state["pages"] = pages
    page = st.navigation(list(pages.values()), position="hidden")
    # Left alone, the tab's icon would be the page's, which is fetched from a font host.
    st.set_page_config(page_title=f"{page.title} · histotopo")
    return page


def link(page: str, label: str | None = None, **parameters: str | None) -> None:
    """A link that keeps the dataset and image. A parameter of None is dropped."""
    icon = None if label is None else ""
    st.page_link(
        st.session_state["pages"][page], label=label, icon=icon, query_params=_parameters(parameters)
    )


def go(page: str, **parameters: str | None) -> None:
    st.switch_page(st.session_state["pages"][page], query_params=_parameters(parameters))


def set_parameters(**parameters: str | None) -> None:
    """Change the URL in one step of the browser's history. A parameter of None is dropped."""
    st.query_params.update({name: value for name, value in parameters.items() if value is not None})
    for name, value in parameters.items():
        if value is None:
            st.query_params.pop(name, None)


def _parameters(changes: dict[str, str | None]) -> dict[str, str]:
    merged = {name: st.query_params.get(name) for name in _CARRIED} | changes
    return {name: value for name, value in merged.items() if value is not None}
