"""Load what the first page needs while the browser is still loading Streamlit."""

from contextlib import suppress
from functools import cache
from threading import Thread

from histotopo.dashboard.sharing import SERVING


@cache
def warming() -> Thread:
    """Started by the first call. Pages join it first: two threads must not import one package at once."""
    thread = Thread(target=_load, daemon=True)
    thread.start()
    return thread


def _load() -> None:
    with suppress(Exception):  # the page meets the same failure, and can show it
        from histotopo.dashboard import recipes, sidebar  # noqa: F401
        from histotopo.dashboard.view import listed, open_view
        from histotopo.figures.style import figure
        from histotopo.topology.recipe import Recipe
        from histotopo.workspace.registry import demo_entry, list_entries

        figure([{"type": "scatter"}], "", "", 100).to_json()
        entry = next((each for each in list_entries() if each.id in SERVING.datasets[:1]), demo_entry())
        whole = listed(entry.source)
        view = open_view(
            entry,
            SERVING.magnification or next(iter(whole.magnifications), None),
            next(iter(whole.tasks), None),
        )
        view.part.features.load(Recipe(("gray",), (0,)))
