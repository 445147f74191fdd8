"""Results go to stdout; progress and notes go to stderr."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from histotopo.progress import Progress, Step

if TYPE_CHECKING:
    import pandas as pd

    from histotopo.datasets.dataset import Dataset

_LOG_SECONDS = 10
_MOST_SKIPPED = 5


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def records(table: "pd.DataFrame") -> list[dict[str, Any]]:
    """Rows for JSON, with null for what is missing."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Never wrapped or cut, so that paths can be copied."""
    lines = [list(header), *([("-" if cell is None else str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def print_frame(table: "pd.DataFrame") -> None:
    print_table(table.columns.tolist(), table.to_numpy().tolist())


def print_scores(report: dict[str, Any], titles: dict[str, str], chance: dict[str, float]) -> None:
    from histotopo.evaluation.choosing import in_words
    from histotopo.evaluation.intervals import score_table

    print(f"Split: {report['split_description']}. Intervals resample {report['resampled']}.\n")
    print_frame(score_table(report, titles, chance, report["controls"]))
    if "weights" in report:
        print(f"\nWeights: {in_words(report['weights'])}.")
    for line in report["notes"]:
        print(line)


def note(message: str) -> None:
    print(message, file=sys.stderr)


def note_columns(dataset: "Dataset") -> None:
    if dataset.extras and not dataset.table["patient"].count():
        note(
            f"Patients are unknown. If one of the table's columns ({', '.join(dataset.extras)}) holds them, "
            "say so with --columns patient=NAME"
        )


def note_skipped(dataset: "Dataset") -> None:
    note_columns(dataset)
    for name, reason in dataset.skipped[:_MOST_SKIPPED]:
        note(f"Skipped {name}: {reason}")
    if len(dataset.skipped) > _MOST_SKIPPED:
        note(f"Skipped {len(dataset.skipped) - _MOST_SKIPPED:,} more; `histotopo info` lists them.")
    for title, rows in dataset.matching.problems.items() if dataset.matching else ():
        note(f"{title}: {len(rows):,}; `histotopo info` lists them.")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar with the time left on a terminal; in a log, a line now and then."""
    if not sys.stderr.isatty():
        stage, due = "", 0.0

        def log(step: Step) -> None:
            nonlocal stage, due
            if step.stage != stage or step.done == step.total or time.monotonic() > due:
                note(f"{step.stage}: {step.extent}")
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
