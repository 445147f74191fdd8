"""Jobs on a page: progress, time left, Cancel, and how one ended."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from histotopo.dashboard.text import duration, plain
from histotopo.jobs.job import Job, Status, running_jobs
from histotopo.jobs.requests import KINDS, selection_of

_POLL_SECONDS = 0.5


def watch(job: Job, where: str = "page", extra: Callable[[Status], None] | None = None) -> None:
    """Show a running job. The whole page runs again when it ends."""

    @st.fragment(run_every=_POLL_SECONDS if where == "page" else 4 * _POLL_SECONDS)
    def panel() -> None:
        status = job.status()
        if status.state != "running":
            st.rerun()
        step = status.step
        text = "Starting" if step is None else plain(step.stage)
        if step and step.total > 1:
            text += f": {step.done:,} of {step.total:,}"
        if status.seconds_left is not None:
            text += f", about {duration(status.seconds_left)} left"
        st.progress(step.done / max(1, step.total) if step else 0.0, text)
        st.button("Cancel", key=f"cancel-{where}-{job.id}", on_click=job.cancel, size="small")
        if extra:
            extra(status)

    panel()


def offer(job: Job, label: str, status: Status | None = None) -> None:
    """A button that starts the job, under the reason if its last try stopped short."""
    status = status or job.status()
    title = KINDS[job.request["kind"]].title
    if status.state == "failed":
        st.error(f"{title} failed. {plain(status.message)}", icon=":material/error:")
    elif status.state == "cancelled":
        st.warning(f"{title} was cancelled. What was finished is kept.")
    elif status.state == "interrupted":
        st.warning(
            f"{title} was interrupted: the server stopped, or the worker was killed or ran out of memory. "
            "What was finished is kept."
        )
    stopped_short = status.state in ("cancelled", "interrupted")
    st.button("Resume" if stopped_short else label, key=f"start-{job.id}", type="primary", on_click=job.start)


def running_in_sidebar() -> None:
    for job in running_jobs():
        with st.container(border=True, gap="xsmall"):
            st.caption(
                f"{KINDS[job.request['kind']].title}: "
                f"{plain(Path(selection_of(job.request).source.path).name)}"
            )
            watch(job, "sidebar")
