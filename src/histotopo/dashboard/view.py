"""What a page is looking at: the dataset, magnification and task of the sidebar."""

import time
from _thread import LockType
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock

import streamlit as st
from cachetools import LRUCache, cached

from histotopo.dashboard import access, navigation
from histotopo.dashboard.sharing import SERVING
from histotopo.dashboard.text import show_error
from histotopo.datasets.dataset import ALL, Dataset
from histotopo.evaluation.splits import Split, check_split
from histotopo.features.extraction import as_read
from histotopo.features.store import Features, forget_loaded
from histotopo.figures.style import Colours, colours_for
from histotopo.workspace.registry import DEMO_ID, Entry, Selection, Source


@dataclass(eq=False)
class Part:
    """One selection of one listing. All visitors share it, until a file changes."""

    dataset: Dataset
    colours: Colours
    _splits: dict[str, Split] = field(default_factory=dict)

    @cached_property
    def features(self) -> Features:
        """Raises NotExtracted until every file has been read."""
        return Features(as_read(self.dataset))

    def planned_split(self, name: str) -> Split:
        if name not in self._splits:
            self._splits[name] = check_split(self.dataset.table, name)
        return self._splits[name]


@dataclass(eq=False)
class _Listing:
    dataset: Dataset
    fresh_until: float = 0
    parts: LRUCache[Selection, Part] = field(default_factory=lambda: LRUCache(16))


@dataclass(frozen=True)
class View:
    entry: Entry
    selection: Selection
    whole: Dataset  # every magnification
    part: Part

    @property
    def is_demo(self) -> bool:
        return self.entry.id == DEMO_ID

    @property
    def dataset(self) -> Dataset:
        return self.part.dataset

    @property
    def colours(self) -> Colours:
        return self.part.colours


_LISTINGS: LRUCache[Source, _Listing] = LRUCache(8)


def listed(source: Source) -> Dataset:
    return _listing(source).dataset


def open_view(entry: Entry, magnification: str | None, task: str | None, where: tuple[str, ...] = ()) -> View:
    listing, selection = _listing(entry.source), Selection(entry.source, magnification, task, where)
    with _lock_for(entry.source):
        if selection not in listing.parts:
            # Colours come from the whole dataset, so that a class keeps its own at every magnification.
            colours = colours_for(listing.dataset.select(task=task).classes)
            listing.parts[selection] = Part(selection.of(listing.dataset), colours)
        return View(entry, selection, listing.dataset, listing.parts[selection])


def magnification_choices(whole: Dataset) -> list[str]:
    several = len(whole.magnifications) + whole.table["magnification"].hasnans > 1
    return whole.magnifications + [ALL] * several


def first_view() -> View:
    """What a visitor sees before choosing anything."""
    entry = SERVING.entries()[0]
    whole = listed(entry.source)
    offered = magnification_choices(whole)
    return open_view(
        entry, SERVING.first_magnification(offered) if offered else None, next(iter(whole.tasks), None)
    )


def current_view() -> View:
    """The sidebar's choice. If its dataset cannot be opened, the page ends with the reason."""
    view = st.session_state["view"]
    if isinstance(view, View):
        return view
    show_error(st.session_state["problem"])
    if access.is_owner():
        navigation.link("datasets", "Fix or remove it on the Datasets page")
    st.stop()


def forget_views() -> None:
    _LISTINGS.clear()
    forget_loaded()


@cached(LRUCache(64), lock=Lock())
def _lock_for(source: Source) -> LockType:
    return Lock()


def _listing(source: Source) -> _Listing:
    """The folder is listed again every second or so; a large one less often, to keep pages quick."""
    with _lock_for(source):
        known = _LISTINGS.get(source)
        if known and time.monotonic() < known.fresh_until:
            return known
        began = time.monotonic()
        dataset = source.open()
        if not (
            known and known.dataset.skipped == dataset.skipped and known.dataset.table.equals(dataset.table)
        ):
            known = _LISTINGS[source] = _Listing(dataset)
        known.fresh_until = time.monotonic() + min(60, max(1, 50 * (time.monotonic() - began)))
        return known
