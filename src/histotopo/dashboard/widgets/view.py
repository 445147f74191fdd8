"""What a page is looking at: a listed dataset, and the part of it that the sidebar has chosen."""

import time
from _thread import LockType
from contextlib import suppress
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

import streamlit as st
from cachetools import LRUCache, cached

from histotopo.dashboard.server import access
from histotopo.dashboard.server.sharing import SERVING
from histotopo.dashboard.widgets import address, controls, navigation
from histotopo.dashboard.widgets.text import show_error
from histotopo.datasets.dataset import ALL, Dataset
from histotopo.datasets.opening import open_source
from histotopo.datasets.selection import Selection, Source
from histotopo.evaluation.splits import Split, make_split
from histotopo.features.extraction import NotExtracted
from histotopo.features.store import features_of, forget_loaded
from histotopo.figures.style import Colours, colours_for
from histotopo.workspace.registry import DEMO_ID, Entry


@dataclass(frozen=True)
class View:
    entry: Entry
    dataset: Dataset  # which all visitors share, until a file changes
    whole: Dataset  # every magnification, unfiltered

    @property
    def is_demo(self) -> bool:
        return self.entry.id == DEMO_ID

    @property
    def selection(self) -> Selection:
        return self.dataset.selection

    @property
    def colours(self) -> Colours:
        """From the whole dataset, so that a class keeps its own at every magnification."""
        return colours_for(self.whole.classes)

    @property
    def in_links(self) -> dict[str, Any]:
        """The address's fields that lead to this view."""
        chosen = self.selection
        return {
            "magnification": chosen.magnification,
            "task": chosen.task,
            "only": chosen.where,
            "unit": None if chosen.unit == "image" else chosen.unit,
        }

    def planned_split(self, name: str) -> Split:
        """As far as the labels alone tell. Images can be pooled only once they have been read."""
        table, memo = self.dataset.table, self.dataset.memo
        if self.selection.unit != "image":
            with suppress(NotExtracted):
                table = features_of(self.dataset).table
        if (key := f"split {name} of {len(table)} rows") not in memo:
            memo[key] = make_split(table, name)
        return memo[key]


# For each source: its dataset, and until when that counts as fresh.
_LISTED: LRUCache[Source, tuple[Dataset, float]] = LRUCache(8)


def listed(source: Source) -> Dataset:
    """The folder is listed again every second or so; a large one less often, to keep pages quick."""
    with _lock_for(source):
        known, fresh_until = _LISTED.get(source, (None, 0))
        if known is None or time.monotonic() > fresh_until:
            began = time.monotonic()
            dataset = open_source(source)
            if known is None or not dataset.reads_as(known):
                known = dataset
            _LISTED[source] = known, time.monotonic() + min(60, max(1, 50 * (time.monotonic() - began)))
        return known


def part(selection: Selection) -> Dataset:
    everything = listed(selection.source)
    with _lock_for(selection.source):
        parts = everything.memo.setdefault("parts", LRUCache(16))
        if selection not in parts:
            parts[selection] = everything.chosen_as(selection)
        return parts[selection]


def open_view(entry: Entry, selection: Selection) -> View:
    return View(entry, part(selection), part(replace(selection, magnification=None, where=(), unit="image")))


def magnification_choices(whole: Dataset) -> list[str]:
    several = len(whole.magnifications) + whole.table["magnification"].hasnans > 1
    return [*whole.magnifications, ALL] if several else whole.magnifications


def first_view() -> View:
    """What a visitor sees before choosing anything."""
    entry = SERVING.entries()[0]
    whole = listed(entry.source)
    offered = magnification_choices(whole)
    power = SERVING.first_magnification(offered) if offered else None
    return open_view(entry, replace(entry.selection, magnification=power, task=next(iter(whole.tasks), None)))


def current_view() -> View:
    """The sidebar's choice. If its dataset cannot be opened, the page ends with the reason."""
    view = st.session_state["view"]
    if isinstance(view, View):
        return view
    show_error(st.session_state["problem"])
    if address.current().only:
        controls.setter("Clear the filter", {"only": ()})
    elif access.is_owner() and st.session_state["page"] != "datasets":
        navigation.link("datasets", "Fix or remove it on the Datasets page")
    st.stop()


def forget_views() -> None:
    _LISTED.clear()
    forget_loaded()


@cached(LRUCache(64), lock=Lock())
def _lock_for(source: Source) -> LockType:
    return Lock()
