"""Controls. Each shows one field of the address, and writes it when the user changes it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from histotopo.dashboard.widgets import address
from histotopo.dashboard.widgets.text import shown_errors
from histotopo.datasets.patients import patient_noun
from histotopo.evaluation.splits import available_splits, split_title
from histotopo.features.export import csv_bytes

T = TypeVar("T")
Changes = Mapping[str, Any]


def _bound(
    field: str, default: Any, fits: Callable[[Any], bool], shape: object = (), also: Changes | None = None
) -> dict[str, Any]:
    """A widget's `key` and `on_change`. One with another `shape`, such as other options, is another widget.

    So is one on another page: Streamlit makes it anew there, and would show its first option.
    `also` are the changes that go with any of its own.
    """
    place = st.session_state["page"], shape
    key, wanted = f"{field}-{abs(hash(str(place))):x}", address.current().get(field)
    if isinstance(default, list):  # of several choices, those that are still there stay
        value = [each for each in wanted or () if fits(each)] or default
    else:
        value = wanted if wanted is not None and fits(wanted) else default
    # Only when it differs: the browser would drop whatever the user is in the middle of typing.
    if key not in st.session_state or _plain(st.session_state[key]) != _plain(value):
        st.session_state[key] = value

    def write() -> None:
        chosen = _plain(st.session_state[key])
        address.change(**{**(also or {}), field: None if chosen == _plain(default) and not also else chosen})

    return {"key": key, "on_change": write}


def _plain(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _titles(options: Iterable[T]) -> dict[T, str]:
    return dict(options) if isinstance(options, Mapping) else {each: str(each) for each in options}


def choice(
    label: str,
    field: str,
    options: Iterable[T],
    default: T | None = None,
    also: Changes | None = None,
    **more: Any,
) -> T:
    """`options` can map each to its title. The default is the first. With `also`, even that is written."""
    titles = _titles(options)
    default = default if default in titles else next(iter(titles))
    bound = _bound(field, default, titles.__contains__, titles, also)
    return st.selectbox(label, titles, format_func=titles.__getitem__, **bound, **more)


def optional_choice(label: str, field: str, options: Iterable[T], nothing: str, **more: Any) -> T | None:
    titles = _titles(options)
    bound = _bound(field, None, titles.__contains__, titles)
    return st.selectbox(label, titles, None, titles.__getitem__, placeholder=nothing, **bound, **more)


def radio(label: str, field: str, titles: Mapping[T, str]) -> T:
    bound = _bound(field, next(iter(titles)), titles.__contains__, titles)
    return st.radio(label, titles, format_func=titles.__getitem__, **bound)


def switch(
    label: str,
    field: str,
    options: Iterable[T],
    default: T | None = None,
    also: Changes | None = None,
    **more: Any,
) -> T:
    """One of a few choices, all in sight."""
    titles = _titles(options)
    bound = _bound(
        field, default if default in titles else next(iter(titles)), titles.__contains__, titles, also
    )
    return st.segmented_control(label, titles, format_func=titles.__getitem__, required=True, **bound, **more)


def header_switch(label: str, options: Sequence[str]) -> str:
    """Beside a page's title, where its choices speak for themselves."""
    return switch(label, label.lower(), options, label_visibility="collapsed")


def several(label: str, field: str, options: Iterable[T], default: Sequence[T] = (), **more: Any) -> list[T]:
    """Clearing it brings the default back."""
    titles = _titles(options)
    # A list, as the widget has it. Streamlit would take the browser's echo of a tuple for the user's change.
    bound = _bound(field, list(default), titles.__contains__, titles)
    return list(st.multiselect(label, titles, format_func=titles.__getitem__, wrap=True, **bound, **more))


def slider(label: str, field: str, least: Any, most: Any, default: T, **more: Any) -> T:
    def fits(value: Any) -> bool:
        ends = value if isinstance(value, tuple) else (value, value)
        return len(ends) == 2 and least <= ends[0] <= ends[1] <= most

    return st.slider(
        label, least, most, default, **_bound(field, default, fits, (least, most, default)), **more
    )  # type: ignore[call-overload]


def number(label: str, field: str, least: Any, most: Any, default: T, **more: Any) -> T:
    return st.number_input(
        label, least, most, **_bound(field, default, lambda value: least <= value <= most), **more
    )


def toggle(label: str, field: str, default: bool = False, **more: Any) -> bool:
    return st.toggle(label, **_bound(field, default, lambda value: True), **more)


def typed_text(label: str, field: str, default: str = "", **more: Any) -> str:
    return st.text_input(label, **_bound(field, default, lambda value: True), **more).strip() or default


def pages(count: int, key: str) -> int:
    return st.pagination(count, **_bound("page", 1, lambda page: 1 <= page <= count, (key, count)))


def sections(field: str, drawers: Mapping[str, Callable[[], object]]) -> None:
    """Tabs, of which only the open one is drawn."""
    titles = list(drawers)
    for tab, draw in zip(
        st.tabs(titles, **_bound(field, titles[0], titles.__contains__, titles)),
        drawers.values(),
        strict=True,
    ):
        if tab.open:
            with tab, shown_errors():
                draw()


def main_and_side() -> tuple[DeltaGenerator, DeltaGenerator]:
    """The side keeps its width in a narrow window, so that its labels are never cut."""
    with st.container(horizontal=True, wrap=False, gap="medium", key="main-and-side"):
        return st.container(key="main"), st.container(width=215, key="side")


def split_choice(table: pd.DataFrame, **more: Any) -> str:
    about = (
        "Split by image, one patient's images are on both sides, and scores are flattered. "
        "With patients held out, they show what to expect of someone new. The dataset's own is its train and "
        "test folders, its table's split column, or BreaKHis's official folds."
    )
    titles = {name: split_title(name) for name in available_splits(table)}
    if "patient" in titles:
        titles["patient"] = f"{patient_noun(table).capitalize()}s held out"
    return choice("Split", "split", titles, help=about, **more)


def setter(label: str, changes: Changes, **more: Any) -> None:
    """A button that changes the address."""
    st.button(label, on_click=lambda: address.change(**changes), **more)


def csv_button(label: str, table: Callable[[], pd.DataFrame], name: str) -> None:
    """The table is made only when the button is pressed."""
    st.download_button(
        label,
        lambda: csv_bytes(table()),
        f"{name}.csv",
        "text/csv",
        key=f"csv-{name}",
        on_click="ignore",
        icon=":material/download:",
        size="small",
    )
