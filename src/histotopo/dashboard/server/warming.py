"""Load what the first page needs while the browser is still loading Streamlit."""

import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from threading import Thread, Timer

_FIRST_PAGE_SECONDS = 4  # what only later pages need waits this long
_SETTLED_SECONDS = 20
_COMPILE = (
    "import os; getattr(os, 'nice', int)(19); "
    "from histotopo.search.layout import compile_umap; compile_umap()"
)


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
    """That takes a minute after each installation, so it is done before anyone opens the Map."""
    import numpy as np

    from histotopo.storage.cached_arrays import CachedArrays

    def compiled() -> dict[str, np.ndarray]:
        subprocess.run([sys.executable, "-P", "-c", _COMPILE], check=True, capture_output=True)
        return {}

    with suppress(Exception):  # the Map's own job meets the same failure, and can show it
        installed = Path(str(getattr(find_spec("umap"), "origin", ""))).stat().st_ctime_ns
        CachedArrays("compiled1", installed, version("numba")).ensure(compiled)


def _start_numba() -> None:
    import numpy as np

    from histotopo.search.nearest import nearest

    nearest(np.zeros((1, 1), np.float32), np.zeros(1, np.float32), 1)
