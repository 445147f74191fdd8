"""Load what the first page needs while the browser is still loading Streamlit."""

from contextlib import suppress
from functools import cache
from threading import Thread, Timer

_FIRST_PAGE_SECONDS = 4  # what only later pages need waits this long
_SETTLED_SECONDS = 20


@cache
def warming() -> Thread:
    """Started by the first call. Pages join it first: two threads must not import one package at once."""
    thread = Thread(target=_load, daemon=True)
    thread.start()
    return thread


def _load() -> None:
    with suppress(Exception):  # the page meets the same failure, and can show it
        from histotopo.dashboard.pages import curves  # noqa: F401
        from histotopo.dashboard.widgets import sidebar  # noqa: F401
        from histotopo.dashboard.widgets.view import first_view
        from histotopo.features.store import features_of
        from histotopo.figures.style import figure
        from histotopo.topology.recipe import Recipe

        figure([{"type": "scatter"}], "", "", 100).to_json()
        features_of(first_view().dataset).load(Recipe(("gray",), (0,)))
    for seconds, work in ((_FIRST_PAGE_SECONDS, _start_numba), (_SETTLED_SECONDS, _compile_umap)):
        later = Timer(seconds, work)
        later.daemon = True
        later.start()


def _compile_umap() -> None:
    from histotopo.jobs.requests import compilation_job

    if (job := compilation_job()).status().state != "done":
        job.start()


def _start_numba() -> None:
    import numpy as np

    from histotopo.search.nearest import nearest

    nearest(np.zeros((1, 1), np.float32), np.zeros(1, np.float32), 1)
