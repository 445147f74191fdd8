"""Leaving images out and relabelling them, from wherever they are shown; and undoing that."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import streamlit as st

from histotopo.dashboard.server import access
from histotopo.dashboard.widgets.text import plain, shown_errors
from histotopo.dashboard.widgets.view import View, part
from histotopo.datasets.decisions import Decision
from histotopo.words import plural
from histotopo.workspace.registry import Entry, change_entry


@dataclass(frozen=True)
class Origin:
    """Where some images are being shown."""

    words: str
    shows_predictions: bool = False


def decide(view: View, names: list[str], origin: Origin, label: str | None = None) -> None:
    task = view.selection.task if label else None
    decision = Decision(tuple(names), label, origin.words, origin.shows_predictions, task)
    change_decisions(view.entry, lambda decisions: (*decisions, decision))


def change_decisions(entry: Entry, change: Callable[[tuple[Decision, ...]], tuple[Decision, ...]]) -> None:
    access.require_owner()

    def changed(stored: Entry) -> Entry:
        stored = replace(stored, decisions=change(stored.decisions))
        part(stored.selection)  # decisions that leave no image are refused
        return stored

    change_entry(entry.id, changed)


def in_words(decision: Decision) -> str:
    images = plural(len(decision.names), "image")
    return f"Left out {images}" if decision.label is None else f"Relabelled {images} as {decision.label}"


def undo_button(entry: Entry, decision: Decision, key: str) -> None:
    def undo() -> None:
        with shown_errors():
            change_decisions(entry, lambda decisions: tuple(each for each in decisions if each != decision))

    st.button("Undo", key=f"undo-{key}-{abs(hash(decision))}", on_click=undo, size="small")


def latest_decision(entry: Entry) -> None:
    if entry.decisions:
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            earlier = (
                f", after {plural(len(entry.decisions) - 1, 'other decision')}" if entry.decisions[1:] else ""
            )
            st.caption(plain(f"{in_words(entry.decisions[-1])}{earlier}."), width="stretch")
            if access.is_owner():
                undo_button(entry, entry.decisions[-1], "latest")
