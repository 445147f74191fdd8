"""Jobs on a page: who may start one, its progress, time left and Cancel, and how it ended."""

from collections.abc import Callable
from pathlib import Path
from threading import Lock
from typing import TypeVar

import streamlit as st

from histotopo.dashboard import access
from histotopo.dashboard.dialogs import refresh_page
from histotopo.dashboard.text import duration, plain, show_error, shown_errors
from histotopo.jobs.job import Job, Status, running_jobs
from histotopo.jobs.requests import kind_of, selection_of

T = TypeVar("T")

_POLL_SECONDS = 0.5
_STARTING = Lock()


def start(job: Job) -> None:
    """Guests may start small jobs only."""
    with shown_errors(), _STARTING:
        if _may_start(job) and not _in_the_way(job):
            job.start()
            _mine().add(job.id)


def watch(job: Job, where: str = "page", extra: Callable[[Status], None] | None = None) -> None:
    """Show a running job. The whole page runs again when it ends."""

    @st.fragment(run_every=_POLL_SECONDS if where == "page" else 4 * _POLL_SECONDS)
    def panel() -> None:
        status = job.status()
        if status.state != "running":
            refresh_page()
            return
        step = status.step
        text = "Starting" if step is None else plain(access.told(step.stage))
        if step and step.total > 1:
            text += f": {step.extent}"
        if status.seconds_left:
            text += f", about {duration(status.seconds_left)} left"
        with st.container(horizontal=where == "page", vertical_alignment="center"):
            st.progress(min(1, step.done / max(1, step.total)) if step else 0.0, text)
            if access.is_owner() or job.id in _mine():
                st.button("Cancel", key=f"cancel-{where}-{job.id}", on_click=job.cancel, size="small")
        if extra:
            extra(status)

    panel()


def offer(job: Job, label: str, primary: bool = True) -> None:
    """The job at work; or a button that starts it, under the reason if its last try stopped short."""
    status, kind = job.status(), kind_of(job)
    if status.state == "running":
        watch(job)
        return
    if other := _in_the_way(job):
        _wait_for(other)
        return
    if not _may_start(job):
        st.info("Only the owner can start this. Ask them, or choose other settings.")
        return
    if status.state == "failed":
        show_error(f"{kind.title} failed. {status.message}")
    elif status.state == "cancelled":
        st.warning(f"{kind.title} was cancelled. What was finished is kept.")
    elif status.state == "interrupted":
        st.warning(
            f"{kind.title} was interrupted: the server stopped, or the worker was killed or ran out of "
            "memory. What was finished is kept."
        )
    stopped_short = status.state in ("cancelled", "interrupted") and kind.resumes
    st.button(
        "Resume" if stopped_short else label,
        key=f"start-{job.id}",
        type="primary" if primary else "secondary",
        on_click=start,
        args=(job,),
    )


def awaited(job: Job, ready: Callable[[], T | None], label: str) -> T | None:
    """What a job leaves in the cache. Until it is there, the job starts unasked, once, and is shown."""
    state = job.status().state  # first, or a job that ends in between would seem to have left nothing
    if (found := ready()) is None:
        if state in ("new", "done") and job.id not in _mine() and _may_start(job):
            start(job)
        offer(job, label)
    return found


def running_in_sidebar() -> None:
    if not access.is_owner():
        return
    for job in running_jobs():
        if not kind_of(job).small:
            with st.container(border=True, gap="xsmall"):
                about = selection_of(job)
                st.caption(kind_of(job).title + (f": {plain(Path(about.source.path).name)}" if about else ""))
                watch(job, "sidebar")


def running_for(kind: str, path: str) -> Job | None:
    """A job of one kind that is at work on a dataset, whatever its settings."""
    alike = (job for job in running_jobs() if job.request["kind"] == kind)
    return next((job for job in alike if (about := selection_of(job)) and about.source.path == path), None)


def _may_start(job: Job) -> bool:
    return kind_of(job).small or access.is_owner()


def _mine() -> set[str]:
    return st.session_state.setdefault("started", set())


def _in_the_way(job: Job) -> Job | None:
    """A guest's small job waits for any other; the owner's, only for one of its own kind."""
    kind = kind_of(job)
    others = (each for each in (running_jobs() if kind.small else ()) if kind_of(each).small)
    return next((each for each in others if kind_of(each) == kind or not access.is_owner()), None)


@st.fragment(run_every=2 * _POLL_SECONDS)
def _wait_for(other: Job) -> None:
    if other.status().state != "running":
        refresh_page()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"Waiting for another job to finish: {kind_of(other).title}.", width="content")
        if access.is_owner() or other.id in _mine():
            st.button("Cancel that one", key=f"skip-{other.id}", on_click=other.cancel, size="small")
