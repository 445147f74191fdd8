"""A dataset is one table with a row per image."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from histotopo.datasets import folds as official
from histotopo.datasets import tiles
from histotopo.datasets.known import BREAKHIS
from histotopo.datasets.labels import EXTRA, Matching, match_labels, match_tile_labels
from histotopo.datasets.layouts import CLASS_FOLDERS, NO_LABELS, read_layout
from histotopo.datasets.levels import Level, parse_roles, usual_magnification
from histotopo.datasets.listing import EXPECTED, Skipped, list_images
from histotopo.datasets.patterns import read_names
from histotopo.errors import InputError, require_choice

ALL = "all"
TASKS = {"binary": "Benign / malignant", "subtype": "8 subtypes"}
_MOST_VALUES = 200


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
    matching: Matching | None = None  # how a label table was read

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"<Dataset {self.root}: {self.layout}, {len(self):,} images>"

    def counts(self, column: str) -> dict[str, int]:
        """Images per value of a column, in natural order (40X before 100X)."""
        counts = self.table[column].value_counts()
        return {str(value): int(counts[value]) for value in sorted(counts.index, key=natural_order)}

    @cached_property
    def classes(self) -> list[str]:
        return list(self.counts("label"))

    @cached_property
    def magnifications(self) -> list[str]:
        return list(self.counts("magnification"))

    @property
    def tasks(self) -> list[str]:
        """The ways to label the images, where there is a choice."""
        return list(TASKS) if "subtype" in self.table else []

    @property
    def extras(self) -> list[str]:
        """The label table's other columns. In `table`, their names follow EXTRA."""
        return [name.removeprefix(EXTRA) for name in self.table if name.startswith(EXTRA)]

    @cached_property
    def filters(self) -> list[str]:
        """The conditions worth offering for `select`."""
        varied = [name for name in self.extras if 1 < self.table[EXTRA + name].nunique() <= _MOST_VALUES]
        return [f"{name}={value}" for name in varied for value in self.counts(EXTRA + name)]

    @cached_property
    def version(self) -> str:
        """Changes when any file or label does."""
        return table_digest(self.table)

    def select(
        self, magnification: str | int | None = None, task: str | None = None, where: Sequence[str] = ()
    ) -> "Dataset":
        """The images of one magnification (None or "all": every one), labelled for one task.

        `where` holds conditions on the label table, such as "site=A". Of those on one column, any may hold.
        """
        table = self.table
        wanted: dict[str, list[str]] = {}
        for condition in where:
            named = (name for name in self.extras if condition.startswith(f"{name}="))
            if (name := max(named, key=len, default=None)) is None:
                raise InputError(
                    f"{condition!r} names none of the label table's other columns "
                    f"({', '.join(self.extras) or 'it has none'})."
                )
            wanted.setdefault(name, []).append(condition[len(name) + 1 :])
        for name, values in wanted.items():
            table = table[table[EXTRA + name].isin(values)]
        if task is not None:
            if not self.tasks:
                raise InputError("Only BreaKHis has a choice of tasks. Leave the task out.")
            require_choice("task", task, self.tasks)
            if task == "subtype":
                table = table.assign(label=table["subtype"])
        if magnification is not None and str(magnification).lower() != ALL:
            table = table[table["magnification"] == self.magnification_named(str(magnification))]
        if table.empty:
            raise InputError(f"No image is left with {', '.join(where)}. Loosen the filter.")
        return replace(self, table=table.reset_index(drop=True))

    def magnification_named(self, text: str) -> str:
        """This dataset's spelling of a magnification typed as 40, 40x or 40X."""
        if not (available := self.magnifications):
            raise InputError("This dataset states no magnifications. Leave the magnification out.")
        wanted = text if text in available else usual_magnification(text)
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
            **({"labels": asdict(self.matching)} if self.matching else {}),
        }


def table_digest(table: pd.DataFrame) -> str:
    return hashlib.sha256(pd.util.hash_pandas_object(table).to_numpy().tobytes()).hexdigest()[:32]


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
    labels: str | os.PathLike[str] | None = None,
    columns: str | Mapping[str, str] | None = None,
    pattern: str | None = None,
    folds: str | os.PathLike[str] | None = None,
) -> Dataset:
    """List a folder of images as a table. No image is opened, and nothing is written.

    task: "binary" (the default) or "subtype", for BreaKHis.
    levels: what each level of subfolders is, as in "patient/class", where there is no right guess.
    labels: a CSV, TSV or Excel table. `columns` says which column is which, as in "label=Grade".
    pattern: what the parts of a file's name are, as in "{patient}_{class}_*".
    folds: one of BreaKHis's official fold files, or their folder. Those inside the dataset are found.
    """
    root = folder_path(path)
    listing = list_images(root)
    names, skipped = listing.names, listing.skipped
    if labels is not None and official.fold_files(folder_path(labels)):
        labels, folds = None, labels
    if columns and labels is None:
        raise InputError("Columns were named, but no label table. Give one with --labels.")
    stated, matching = pd.DataFrame(index=range(len(names))), None
    tiled = tiles.read_tiles(root, listing)
    if labels is not None and tiled:
        stated, matching = match_tile_labels(folder_path(labels), names, tiled.table["slide"], columns, root)
    elif labels is not None:
        stated, matching = match_labels(folder_path(labels), names, columns, root)
    if pattern:
        stated = stated.join(read_names(names, pattern).drop(columns=stated.columns, errors="ignore"))
    roles = None if levels is None else parse_roles(levels)
    layout = tiled or read_layout(names, roles, "label" in stated)
    # What the user states outranks folders and file names, and is never mixed with them.
    table = layout.table.drop(columns=["subtype"] * ("label" in stated), errors="ignore").assign(**stated)
    fold_files = (
        official.require_fold_files(folder_path(folds)) if folds else official.found_in(root, skipped)
    )
    if fold_files and (folds or layout.name == BREAKHIS):
        table = table.assign(**official.read_folds(fold_files, names))
    prefix = os.path.join(root, "")  # noqa: PTH118 (a Path per file would double the listing's time)
    table = table.assign(name=names, stamp=listing.stamps)
    table.insert(0, "path", [prefix + name.replace("/", os.sep) for name in names])
    used = {*fold_files, labels and folder_path(labels)}
    left = tuple(each for each in skipped if root / each.name not in used and not tiles.is_record(each.name))
    title = layout.name
    if "label" in stated and title in (NO_LABELS, CLASS_FOLDERS):
        title = "Label table" if matching and "label" in matching.columns else "Labels in file names"
    return Dataset(root, title, table, layout.levels, left, matching).select(magnification, task)
