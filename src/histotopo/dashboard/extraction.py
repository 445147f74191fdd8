"""Get a page its features, or offer to extract them."""

from dataclasses import replace

import streamlit as st

from histotopo.dashboard import jobs
from histotopo.dashboard.view import View
from histotopo.features.extraction import NotExtracted, extract
from histotopo.features.presets import PRESETS
from histotopo.features.store import Features
from histotopo.figures.style import plural
from histotopo.jobs.job import running_jobs
from histotopo.jobs.requests import extraction_job, selection_of
from histotopo.topology.recipe import Recipe


def cached_features(view: View, recipe: Recipe | None = None) -> Features | None:
    try:
        return view.part.features.load(recipe) if recipe else view.part.features
    except NotExtracted:
        return None


def require_features(view: View, recipe: Recipe) -> Features:
    """The features for a recipe. If the cache lacks them, the page ends with the way to get them."""
    if view.is_demo and cached_features(view, recipe) is None:
        with st.spinner(
            "Extracting the demo's topology. The very first time, this also compiles the kernel."
        ):
            extract(view.dataset, [recipe])
    if features := cached_features(view, recipe):
        return features
    with st.container(border=True):
        st.subheader("Extract the topology first")
        extraction_panel(view, recipe)
    st.stop()


def extraction_panel(view: View, recipe: Recipe | None = None) -> None:
    """One job reads each image once, for all the papers' presets and for `recipe`."""
    recipes = list(PRESETS.values())
    if recipe and not set(recipe.filtrations) <= {each for preset in recipes for each in preset.filtrations}:
        # All the usual channels, so that trying another does not need another job.
        recipes.append(replace(recipe, channels=tuple(dict.fromkeys(Recipe.channels + recipe.channels))))
    for job in running_jobs():
        if job.request["kind"] == "extract" and selection_of(job.request).source == view.selection.source:
            jobs.watch(job)
            return
    st.write(
        f"This reads {plural(len(view.dataset), 'image')}, less those that are cached. You can leave the "
        "page meanwhile."
    )
    jobs.offer(extraction_job(view.selection, recipes), "Extract")
