"""Jobs on a page: who may start one, its progress, time left and Cancel, and how it ended."""

from collections.abc import Callable
from threading import Lock
from typing import Any, TypeVar

import streamlit as st

from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import address, navigation
from histotopo.dashboard.widgets.dialogs import refresh_page
from histotopo.dashboard.widgets.text import duration, for_page, plain, show_error, shown_errors
from histotopo.jobs.job import Job, Status, running_jobs, unseen_jobs
from histotopo.jobs.requests import kind_of, selection_of
from histotopo.workspace.registry import entry_for

T = TypeVar("T")

_POLL_SECONDS = 0.5
_MOST_OUTCOMES = 4
_STARTING = Lock()


def start(job: Job) -> None:
    """Guests may start small jobs only."""
    with shown_errors(), _STARTING:
        if _may_start(job) and not _in_the_way(job):
            job.start({"page": st.session_state.get("page"), "address": address.current().parameters()})
            _mine().add(job.id)


def watch(job: Job, where: str = "page", extra: Callable[[Status], None] | None = None) -> None:
    """Show a running job. The whole page runs again when it ends, or has something to show."""
    before = job.status().result
    if where != "sidebar" and st.session_state["watching"].setdefault(job.id, where) == where:
        where = "page"  # a page can offer one job twice, and the first has the full width

    # Each look costs the browser a tenth of a second or more, which it takes from the job's cores.
    @st.fragment(run_every=_POLL_SECONDS * (1 if where == "page" and not extra else 4))
    def panel() -> None:
        status = job.status()
        if status.state != "running" or status.result != before:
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


def offer(job: Job, label: str, primary: bool = True, **changes: Any) -> None:
    """The job at work; or a button that starts it, under the reason if its last try stopped short.

    The button keeps its place and key whatever the job, and starts the job of the run that its click
    caused. So a value that was typed just before the click is in it. `changes` go to the address.
    """
    status = job.status()
    if status.state == "running":
        watch(job, label)
        return
    if other := _in_the_way(job):
        _wait_for(other)
        return
    if not _may_start(job):
        st.info("Only the owner can start this. Ask them, or choose other settings.")
        return
    resumes = status.state in ("cancelled", "interrupted") and kind_of(job).resumes
    with st.container():
        if st.button(
            "Resume" if resumes else label, key=f"start-{label}", type="primary" if primary else "secondary"
        ):
            address.change(**changes)
            start(job)
            st.rerun(
                scope="fragment" if st.session_state.get("dialog") == st.session_state["page-runs"] else "app"
            )
        if status.state not in ("new", "done"):
            (show_error if status.state == "failed" else lambda text: st.warning(plain(text)))(
                outcome(job, status)
            )


def outcome(job: Job, status: Status) -> str:
    kind = kind_of(job)
    if status.state == "done":
        return f"{kind.title} is finished."
    if status.state == "failed":
        return f"{kind.title} failed. {status.message}"
    how = (
        "was cancelled"
        if status.state == "cancelled"
        else "was interrupted: the server stopped, or its process was killed"
    )
    if status.result.get("run"):
        return f"{kind.title} {how}. The run is kept, without its controls."
    return f"{kind.title} {how}. " + (
        "What was finished is kept." if kind.resumes else "It has to start over."
    )


def awaited(job: Job, ready: Callable[[], T | None], label: str) -> T | None:
    """What a job leaves in the cache. Until it is there, the job starts unasked, once, and is shown."""
    state = job.status().state  # first, or a job that ends in between would seem to have left nothing
    if (found := ready()) is None:
        if state in ("new", "done") and job.id not in _mine() and _may_start(job):
            start(job)
        offer(job, label)
    return found


def in_sidebar() -> None:
    """The one place for every job: its progress, and then its outcome until that has been seen."""
    watched, st.session_state["watching"] = st.session_state.get("watching", {}), {}
    for job in unseen_jobs() if watched else ():  # its page shows the result, so it is no news
        if job.id in watched and job.request["kind"] != "train" and job.status().state == "done":
            job.mark_seen()
    if not access.is_owner():
        return
    jobs = [(job, job.status()) for job in unseen_jobs()]
    jobs = [(job, status) for job, status in jobs if _is_news(job, status)]
    running = [each for each in jobs if each[1].state == "running"]
    for job, status in running + [each for each in jobs if each not in running][:_MOST_OUTCOMES]:
        with st.container(border=True, gap="xxsmall"):
            about = selection_of(job)
            st.caption(kind_of(job).title + (f": {plain(entry_for(about.source).name)}" if about else ""))
            if status.state == "running":
                watch(job, "sidebar")
            else:
                colour = "green" if status.state == "done" else "orange"
                st.markdown(f":small[:{colour}[●] {plain(for_page(outcome(job, status)))}]")
            with st.container(
                horizontal=True, gap="xsmall", vertical_alignment="center", key=f"links-job-{job.id}"
            ):
                _way_back(job, status)
                if status.state != "running":
                    st.button(
                        "Dismiss", key=f"seen-{job.id}", on_click=job.mark_seen, type="tertiary", size="small"
                    )


def _is_news(job: Job, status: Status) -> bool:
    """A small job's page starts it again by itself; and no one waits for a job that no page started."""
    if kind_of(job).small:
        return status.state == "failed"
    return bool(job.origin) or status.state != "done"


def _way_back(job: Job, status: Status) -> None:
    page, parameters = job.origin.get("page"), job.origin.get("address", {})
    if job.request["kind"] == "train" and (run := status.result.get("run")):
        if (st.session_state["page"], address.current().run) == ("results", run) and status.state == "done":
            job.mark_seen()
        navigation.link_to("results", parameters | {"run": [run]}, "Open the run")
    elif page and status.state != "running":
        navigation.link_to(page, parameters, "Go there")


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
