"""Get a page its features, or offer to extract them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from histotopo.dashboard import access, jobs
from histotopo.dashboard.view import View
from histotopo.features.extraction import NotExtracted, extract
from histotopo.features.measures import Measure, measures_of
from histotopo.features.methods import Method, backbone_of
from histotopo.features.presets import USUAL
from histotopo.features.store import Features
from histotopo.figures.style import plural
from histotopo.jobs.requests import extraction_job
from histotopo.topology.recipe import Recipe
from histotopo.topology.windows import Windows


def cached_features(view: View, method: Method | None = None) -> Features | None:
    try:
        return view.part.features.load(method) if method else view.part.features
    except NotExtracted:
        return None


def require_features(view: View, method: Method) -> Features:
    """The features for a recipe. If the cache lacks them, the page ends with the way to get them."""
    found = partial(cached_features, view, method)
    if features := found() or (not backbone_of(method) and _for_the_demo(view, measures_of(method), found)):
        return features
    with st.container(border=True):
        papers = (read := cached_features(view)) and read.has(measures_of(*USUAL))
        st.subheader(
            "These settings need an extraction of their own" if papers else "Extract the topology first"
        )
        extraction_panel(view, method)
    st.stop()


def require_regions(view: View, windows: Windows) -> Features:
    """The same, for the index of region search."""

    def found() -> Features | None:
        return features if (features := cached_features(view)) and features.has([windows]) else None

    if features := found() or _for_the_demo(view, [windows], found):
        return features
    with st.container(border=True):
        st.subheader(f"Index the regions of {windows.side} pixels first")
        extraction_panel(view, windows=windows)
    st.stop()


def _for_the_demo(
    view: View, measures: Sequence[Measure], found: Callable[[], Features | None]
) -> Features | None:
    """The demo is small enough to extract unasked."""
    if not (view.is_demo and access.is_owner()):
        return None
    with st.spinner("Extracting the demo's topology. The very first time, this also compiles the kernel."):
        extract(view.dataset, more=measures)
    return found()


def extraction_panel(view: View, method: Method | None = None, windows: Windows | None = None) -> None:
    """One job reads each image once, for all the papers' presets and for whatever else is given."""
    if job := jobs.running_for("extract", view.entry.source.path):
        jobs.watch(job)
        return
    methods: list[Method] = list(USUAL)
    if isinstance(method, Recipe) and len(method.curves) == 1 and method.summary == "betti":
        # The usual channels and both counts, so that trying another does not need another job.
        method = replace(
            method, channels=tuple(dict.fromkeys(Recipe.channels + method.channels)), dimensions=(0, 1)
        )
    if method:
        methods.append(method)
    st.write(
        f"This counts the patches and holes of {plural(len(view.dataset), 'image')}, once."
        + " You can leave the page meanwhile." * access.is_owner()
    )
    if method and backbone_of(method):
        st.caption("It fetches the backbone's weights from the model hub, unless you have them already.")
    jobs.offer(extraction_job(view.selection, methods, windows), "Extract")
