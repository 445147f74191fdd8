"""A dataset is one table with a row per image."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from histotopo.datasets.layouts import read_layout
from histotopo.datasets.levels import Level, magnification_name, parse_roles
from histotopo.datasets.listing import EXPECTED, Skipped, list_images
from histotopo.errors import InputError, require_choice

ALL = "all"
TASKS = {"binary": "Benign / malignant", "subtype": "8 subtypes"}


@dataclass(frozen=True, eq=False)
class Dataset:
    """`table` has the text columns `path`, `label`, `patient`, `magnification` and `split`, missing
    where unknown; `name`, the path below `root`; and `stamp`, which changes when the file does.
    Once the images have been read it also has `digest` (of the pixels), `width` and `height`."""

    root: Path
    layout: str
    table: pd.DataFrame
    levels: tuple[Level, ...] = ()
    skipped: tuple[Skipped, ...] = ()

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"<Dataset {self.root}: {self.layout}, {len(self):,} images>"

    def counts(self, column: str) -> dict[str, int]:
        """Images per value of a column, in natural order (40X before 100X)."""
        counts = self.table[column].value_counts()
        return {str(value): int(counts[value]) for value in sorted(counts.index, key=natural_order)}

    @property
    def classes(self) -> list[str]:
        return list(self.counts("label"))

    @property
    def magnifications(self) -> list[str]:
        return list(self.counts("magnification"))

    @property
    def tasks(self) -> list[str]:
        """The ways to label the images, where there is a choice."""
        return list(TASKS) if "subtype" in self.table else []

    def select(self, magnification: str | int | None = None, task: str | None = None) -> "Dataset":
        """The images of one magnification (None or "all": every one), labelled for one task."""
        table = self.table
        if task is not None:
            if not self.tasks:
                raise InputError("Only BreaKHis has a choice of tasks. Leave the task out.")
            require_choice("task", task, self.tasks)
            if task == "subtype":
                table = table.assign(label=table["subtype"])
        if magnification is not None and str(magnification).lower() != ALL:
            table = table[table["magnification"] == self.magnification_named(str(magnification))]
        return replace(self, table=table.reset_index(drop=True))

    def magnification_named(self, text: str) -> str:
        """This dataset's spelling of a magnification typed as 40, 40x or 40X."""
        if not (available := self.magnifications):
            raise InputError("This dataset states no magnifications. Leave the magnification out.")
        wanted = (
            text if text in available else magnification_name(text) or magnification_name(f"{text}x") or text
        )
        require_choice("magnification", wanted, [*available, ALL])
        return wanted

    def summary(self) -> dict[str, Any]:
        return {
            "layout": self.layout,
            "images": len(self),
            "classes": self.counts("label"),
            "unlabelled": int(self.table["label"].isna().sum()),
            "patients": int(self.table["patient"].nunique()),
            "magnifications": self.counts("magnification"),
            "splits": self.counts("split"),
            "levels": [{"role": level.role, "examples": level.examples} for level in self.levels],
            "skipped": [{"path": str(self.root / name), "reason": reason} for name, reason in self.skipped],
        }


def natural_order(text: str) -> list[Any]:
    return [
        (float(part) if index % 2 else part.casefold())
        for index, part in enumerate(re.split(r"(\d+(?:\.\d+)?)", text))
    ]


def folder_path(path: str | os.PathLike[str]) -> Path:
    """A path as people paste it: padded, in quotes, or starting with ~."""
    text = os.fspath(path)
    if not Path(text).exists():
        text = text.strip().strip("\"'")
    if not text:
        raise InputError(f"No folder was given. {EXPECTED}")
    return Path(os.path.expanduser(text)).resolve()  # noqa: PTH111 (Path's version raises on ~unknown)


def open_dataset(
    path: str | os.PathLike[str],
    *,
    magnification: str | int | None = None,
    task: str | None = None,
    levels: str | Sequence[str] | None = None,
) -> Dataset:
    """List a folder of images as a table. No image is opened, and nothing is written.

    `levels` says what each level of subfolders is, as in "patient/class", where the guess is wrong
    or there is none. `task` is "binary" (the default) or "subtype", for BreaKHis.
    """
    root = folder_path(path)
    listing = list_images(root)
    layout = read_layout(listing.names, None if levels is None else parse_roles(levels))
    prefix = os.path.join(root, "")  # noqa: PTH118 (a Path per file would double the listing's time)
    table = layout.table.assign(name=listing.names, stamp=listing.stamps)
    table.insert(0, "path", [prefix + name.replace("/", os.sep) for name in listing.names])
    return Dataset(root, layout.name, table, layout.levels, tuple(listing.skipped)).select(
        magnification, task
    )
