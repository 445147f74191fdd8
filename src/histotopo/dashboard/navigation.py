"""The pages, and links between them. The URL holds what is being looked at."""

import re
from collections.abc import Iterable
from typing import Any

import streamlit as st
from streamlit.navigation.page import Page

from histotopo.dashboard.paths import APP_FOLDER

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
# What links carry to every page. They also carry the controls of the page that they lead to.
_CARRIED = ("dataset", "image", "borrowed", "box", "recipe", "run")
_OF_ONE_DATASET = (
    *("image", "borrowed", "beside", "overlay", "box", "crop", "bar"),
    *("run", "other", "cell", "lasso", "slide", "tile"),
)


def current_page() -> Page:
    pages = {
        name: st.Page(APP_FOLDER / "pages" / f"{name}.py", title=title, icon=icon, default=name == HOME)
        for name, (title, icon) in PAGES.items()
    }
    st.session_state.update({"pages": pages, "page-runs": st.session_state.get("page-runs", 0) + 1})
    page = st.navigation(list(pages.values()), position="hidden")
    name = next(name for name, each in pages.items() if each is page)
    st.session_state.update(page=name, arrived=name != st.session_state.get("page"))
    # Left alone, the tab's icon would be the page's, which is fetched from a font host.
    st.set_page_config(page_title=f"{page.title} · histotopo")
    return page


def link(page: str, label: str | None = None, **parameters: str | None) -> None:
    """A link that keeps the dataset and image. A parameter of None is dropped."""
    icon = None if label is None else ""
    st.page_link(
        st.session_state["pages"][page], label=label, icon=icon, query_params=_parameters(page, parameters)
    )


def go(page: str, **parameters: str | None) -> None:
    st.switch_page(st.session_state["pages"][page], query_params=_parameters(page, parameters))


def set_parameters(**parameters: str | None) -> None:
    """A parameter of None is dropped."""
    for name, value in parameters.items():
        if value is None:
            st.query_params.pop(name, None)
        else:
            st.query_params[name] = value


def set_dataset(id: str) -> None:
    set_parameters(dataset=id, **dict.fromkeys(_OF_ONE_DATASET))


def open_dataset(id: str, page: str = "datasets") -> None:
    go(page, dataset=id, **dict.fromkeys(_OF_ONE_DATASET))


def numbers(parameter: str, count: int) -> list[int] | None:
    """A parameter's whole numbers. Anything else in an edited link is dropped, with a message."""
    if (text := st.query_params.get(parameter)) is None:
        return None
    if re.fullmatch(r"\d{1,9}(_\d{1,9})*", text, re.ASCII) and text.count("_") == count - 1:
        return list(map(int, text.split("_")))
    st.toast(f"The {parameter} in this link could not be read, and was left out.")
    set_parameters(**{parameter: None})
    return None


def set_numbers(**parameters: Iterable[float]) -> None:
    set_parameters(
        **{name: "_".join(str(int(each)) for each in values) for name, values in parameters.items()}
    )


def remember(control: str) -> None:
    """Note that the current page has this control, and how the URL spells its value."""
    state = st.session_state
    state.setdefault("controls", {}).setdefault(state["page"], set()).add(control)
    spelt = state.setdefault("spelt", {})
    # On arrival, a control that the last page had too is missing from the URL until it is drawn.
    spelt[control] = st.query_params.get_all(control) or spelt.get(control, []) * state["arrived"]


def _parameters(page: str, changes: dict[str, str | None]) -> dict[str, Any]:
    state = st.session_state
    own, current = (state.get("controls", {}).get(each, set()) for each in (page, state["page"]))
    controls = {name: state["spelt"][name] for name in sorted(own - current)}  # the browser adds the current
    merged = {name: st.query_params.get(name) for name in _CARRIED} | controls | changes
    return {name: value for name, value in merged.items() if value}
