"""Opening a dataset: a folder, or one that is listed in the dashboard."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from histotopo.datasets.columns import columns_as_text
from histotopo.datasets.dataset import Dataset
from histotopo.datasets.opening import open_selection
from histotopo.datasets.selection import Selection, Source
from histotopo.errors import InputError
from histotopo.workspace.registry import DEMO_ID, Entry, ensure_demo, entry_named

PathLike = str | os.PathLike[str]


def open_dataset(
    path: PathLike,
    *,
    magnification: str | int | None = None,
    task: str | None = None,
    where: str | Sequence[str] = (),
    levels: str | Sequence[str] | None = None,
    labels: PathLike | None = None,
    columns: str | Mapping[str, str] | None = None,
    pattern: str | None = None,
    folds: PathLike | None = None,
    clinical: PathLike | None = None,
    bits: int | None = None,
) -> Dataset:
    """List a folder of images as a table. No image is opened, and the folder is never written to.

    Parameters
    ----------
    path : str or path
        A folder; or the name of a dataset that is listed in the dashboard, which brings its tables and the
        decisions made on it. "demo" is the synthetic demo.
    magnification : str or int, optional
        Only the images at this one, such as "100X".
    task : {"binary", "subtype"}, optional
        For BreaKHis: which of its labels to use.
    where : str or list of str, optional
        Conditions such as "age>60", as `Dataset.select` takes them.
    levels : str, optional
        What each level of subfolders is, as in "patient/class", where there is no right guess.
    labels : path, optional
        A CSV, TSV or Excel table with a row for each image.
    columns : str or dict, optional
        Which of that table's columns is which, as in "label=Grade".
    pattern : str, optional
        What the parts of a file's name are, as in "{patient}_{class}_*".
    folds : path, optional
        One of BreaKHis's official fold files, or their folder. Those inside the dataset are found.
    clinical : path, optional
        A table with a row for each patient.
    bits : int, optional
        The depth of 16-bit files that state none, such as 12.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> open_dataset("demo", magnification="20X").table.columns[:3].tolist()
    ['path', 'label', 'patient']
    """
    stated = {"levels": levels, "labels": labels, "columns": columns_as_text(columns), "pattern": pattern}
    selection = selection_named(path, **stated, folds=folds, clinical=clinical, bits=bits)
    where = (where,) if isinstance(where, str) else tuple(where)
    power = None if magnification is None else str(magnification)
    return open_selection(replace(selection, magnification=power, task=task, where=where))


def listed_as(path: PathLike) -> Entry | None:
    """The listed dataset of that name, unless there is a folder of that name."""
    return entry_named(path) if isinstance(path, str) and not Path(path).is_dir() else None


def selection_named(path: PathLike, **stated: object) -> Selection:
    """A folder, or a listed dataset with whatever is `stated` in place of its own."""
    if (entry := listed_as(path)) is None:
        return Selection(Source(path, **stated))  # type: ignore[arg-type]
    if entry.id == DEMO_ID:
        ensure_demo()
    return replace(entry.selection, source=entry.source.updated(Source(entry.source.path, **stated)))  # type: ignore[arg-type]


def as_dataset(data: Dataset | PathLike) -> Dataset:
    if not isinstance(data, Dataset | str | os.PathLike):
        raise InputError(f"Expected a dataset, as open_dataset gives one; got {type(data).__name__}.")
    return data if isinstance(data, Dataset) else open_dataset(data)
