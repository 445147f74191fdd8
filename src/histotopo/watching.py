"""Progress where someone can see it: a bar on a terminal or in a notebook, and a line now and then in a
log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from histotopo.progress import Progress, Step, silent

_LOG_SECONDS = 10
_REDRAW_SECONDS = 0.2


@contextmanager
def watched(progress: Progress | None) -> Iterator[Progress]:
    """For the library's functions: the caller's own callback, a bar in a notebook, or else nothing."""
    kernel = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if progress or not hasattr(kernel, "kernel"):
        yield progress or silent
        return
    from html import escape

    from IPython.display import HTML, display

    handle, due = None, time.monotonic() + _REDRAW_SECONDS

    def draw(step: Step) -> None:
        nonlocal handle, due
        if time.monotonic() > due:
            bar = HTML(
                f'<progress value="{step.done}" max="{step.total}"></progress> {escape(step.stage)}: '
                f"{step.extent}"
            )
            handle = handle or display(bar, display_id=True)
            handle.update(bar)
            due = time.monotonic() + _REDRAW_SECONDS

    try:
        yield draw
    finally:
        if handle:
            handle.update(HTML(""))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar with the time left on a terminal; in a log, a line now and then."""
    if not sys.stderr.isatty():
        stage, due = "", 0.0

        def log(step: Step) -> None:
            nonlocal stage, due
            if step.stage != stage or step.done == step.total or time.monotonic() > due:
                print(f"{step.stage}: {step.extent}", file=sys.stderr)
                stage, due = step.stage, time.monotonic() + _LOG_SECONDS

        yield log
        return

    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Opening", total=None)

        def draw(step: Step) -> None:
            update = bar.update if step.stage == bar.tasks[0].description else bar.reset
            update(task, description=step.stage, completed=step.done, total=step.total)

        yield draw
