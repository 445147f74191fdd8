"""Decisions to leave images out or to relabel them. They change a dataset's table, and never a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import pandas as pd

from histotopo.datasets.sheets import read_grids
from histotopo.errors import InputError

LEAVE_OUT, RELABEL = "leave out", "relabel"
_COLUMNS = ["file", "decision", "label", "made in", "after predictions", "task"]


@dataclass(frozen=True)
class Decision:
    names: tuple[str, ...]  # of the images, below the dataset's folder
    label: str | None = None  # their new one; None leaves them out
    origin: str = "Python"  # where it was made
    after_predictions: bool = False  # whether it was made while looking at what a model or a search said
    task: str | None = None  # "subtype" if that is what the label is

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(self.names))

    @property
    def action(self) -> str:
        return LEAVE_OUT if self.label is None else RELABEL


def decisions_table(decisions: Sequence[Decision]) -> pd.DataFrame:
    rows = [
        (name, each.action, each.label, each.origin, "yes" if each.after_predictions else "no", each.task)
        for each in decisions
        for name in each.names
    ]
    return pd.DataFrame(rows, columns=_COLUMNS, dtype="str")


def read_decisions(path: Path, names: Sequence[str]) -> tuple[Decision, ...]:
    """From a table as `decisions_table` makes it. Only the first two columns are needed."""
    grids = ([row for row in grid if any(row)] for grid in read_grids(path).values())
    grid = next((grid for grid in grids if grid and {*_COLUMNS[:2]} <= {*map(str.lower, grid[0])}), None)
    if grid is None:
        raise InputError(f"{path.name} is not a table of decisions: it needs the columns file and decision.")
    known, rows = set(names), []
    for number, cells in enumerate(grid[1:], 2):
        # An apostrophe was put before any text that a spreadsheet would have run as a formula.
        texts = (cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell for cell in cells)
        row = dict.fromkeys(_COLUMNS, "") | dict(zip(map(str.lower, grid[0]), texts, strict=False))
        name, action = row["file"].replace("\\", "/"), row["decision"].lower()
        if name not in known:
            raise InputError(f"Row {number} of {path.name} names {name}, which is not in this dataset.")
        if action not in (LEAVE_OUT, RELABEL) or (action == RELABEL and not row["label"]):
            raise InputError(f"Row {number} of {path.name} must say {LEAVE_OUT}, or {RELABEL} with a label.")
        seen = row["after predictions"].lower() not in ("", "no", "false", "0")
        label = row["label"] if action == RELABEL else None
        rows.append((name, (label, row["made in"] or "a table", seen, row["task"] or None)))
    return tuple(
        Decision(tuple(name for name, _ in alike), *rest) for rest, alike in groupby(rows, lambda row: row[1])
    )
