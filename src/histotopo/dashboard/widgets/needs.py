"""Get a page its features, or offer to extract them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import job_panels
from histotopo.dashboard.widgets.view import View
from histotopo.features.extraction import NotExtracted, extract
from histotopo.features.measures import measures_of
from histotopo.features.methods import backbone_of
from histotopo.features.presets import USUAL
from histotopo.features.store import Features, features_of
from histotopo.features.windows import Windows
from histotopo.jobs.requests import extraction_job
from histotopo.topology.blocks import Measure, Method
from histotopo.topology.recipe import CHANNELS, Recipe
from histotopo.words import plural


def cached_features(view: View, method: Method | None = None) -> Features | None:
    try:
        return features_of(view.dataset).load(method) if method else features_of(view.dataset)
    except NotExtracted:
        return None


def features_if_ready(view: View, method: Method) -> Features | None:
    found = partial(cached_features, view, method)
    return found() or (None if backbone_of(method) else _for_the_demo(view, measures_of(method), found))


def require_features(view: View, method: Method) -> Features:
    """The features for a recipe. If the cache lacks them, the page ends with the way to get them."""
    if features := features_if_ready(view, method):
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
    if job := job_panels.running_for("extract", view.entry.source.path):
        job_panels.offer(job, "Extract")
        return
    methods: list[Method] = list(USUAL)
    if isinstance(method, Recipe) and len(method.curves) == 1 and method.summary == "betti":
        # The usual channels and both counts, so that trying another does not need another job.
        usual = Recipe.channels if method.channels[0] in CHANNELS else ()
        method = replace(method, channels=tuple(dict.fromkeys(usual + method.channels)), dimensions=(0, 1))
    if method:
        methods.append(method)
    st.write(
        f"This counts the patches and holes of {plural(len(view.dataset), 'image')}, once."
        + (" You can leave the page meanwhile." if access.is_owner() else "")
    )
    if method and backbone_of(method):
        st.caption("It fetches the backbone's weights from the model hub, unless you have them already.")
    job_panels.offer(extraction_job(view.selection, methods, windows), "Extract")
