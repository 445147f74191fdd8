"""Results go to stdout; progress and notes go to stderr."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from histotopo.datasets.dataset import Dataset
    from histotopo.evaluation.scores import Scores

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


def print_scores(scores: "Scores") -> None:
    for table in (scores.table, scores.control_table):
        if len(table):
            print_frame(table)
            print()
    for line in filter(None, [scores.cleaning_warning, *scores.sentences]):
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
    for name, reason in dataset.skipped[:_MOST_SKIPPED]:
        note(f"Skipped {name}: {reason}")
    if len(dataset.skipped) > _MOST_SKIPPED:
        note(f"Skipped {len(dataset.skipped) - _MOST_SKIPPED:,} more; `histotopo info` lists them.")
    for title, rows in dataset.matching.problems.items() if dataset.matching else ():
        note(f"{title}: {len(rows):,}; `histotopo info` lists them.")
