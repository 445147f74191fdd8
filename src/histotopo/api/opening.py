"""Opening a dataset: a folder, or one that is listed in the dashboard."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from histotopo.datasets.columns import columns_as_text
from histotopo.datasets.dataset import Dataset
from histotopo.datasets.levels import usual_magnification
from histotopo.datasets.opening import open_selection
from histotopo.datasets.selection import Selection, Source
from histotopo.datasets.slide_folder import list_files
from histotopo.errors import InputError
from histotopo.progress import Progress
from histotopo.watching import watched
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
    unit: str = "image",
    progress: Progress | None = None,
    **more: Any,
) -> Dataset:
    """List a folder of images, or of whole slides, as a table. The folder is never written to.

    No image is opened. Slides are looked over once for their tissue, and a row is then a tile.

    Parameters
    ----------
    path : str or path
        A folder; or the name of a dataset that is listed in the dashboard, which brings its tables and the
        decisions made on it. "demo" is the synthetic demo.
    magnification : str or int, optional
        Only the images at this one, such as "100X". Slides are cut at it; the default is 20.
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
    unit : {"image", "slide", "patient"}
        Pool each slide's or patient's images.
    progress : callable, optional
    **more
        With each image: `masks`, a folder, which restrict every filtration; `cells`, a folder or a table;
        `microns`, the size of a pixel; and `embeddings`, a table of your own.
        For slides: `size`, the tiles' side in pixels; `cap`, the most tiles a slide; `scanned_at`, the
        magnification of slides that state none; `annotations`, a file or a folder of them; and
        `whole_slides=True`, for files that could pass for images.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> open_dataset("demo", magnification="20X").table.columns[:3].tolist()
    ['path', 'label', 'patient']
    """
    stated = {"levels": levels, "labels": labels, "columns": columns_as_text(columns), "pattern": pattern}
    selection = selection_named(
        path, magnification, **stated, folds=folds, clinical=clinical, bits=bits, **more
    )
    where = (where,) if isinstance(where, str) else tuple(where)
    power = None if magnification is None else str(magnification)
    with watched(progress) as report:
        return open_selection(
            replace(selection, magnification=power, task=task, where=where, unit=unit), report
        )


def listed_as(path: PathLike) -> Entry | None:
    """The listed dataset of that name, unless there is a folder of that name."""
    return entry_named(path) if isinstance(path, str) and not Path(path).is_dir() else None


def selection_named(path: PathLike, magnification: str | int | None = None, **stated: Any) -> Selection:
    """A folder, or a listed dataset with whatever is `stated` in place of its own."""
    if (entry := listed_as(path)) is None:
        selection = Selection(Source(path, **stated))  # type: ignore[arg-type]
    else:
        if entry.id == DEMO_ID:
            ensure_demo()
        selection = replace(entry.selection, source=entry.source.updated(Source(entry.source.path, **stated)))
    power = usual_magnification(str(magnification)).removesuffix("X")
    if power.replace(".", "", 1).isdecimal() and list_files(selection.source)[1]:
        return replace(selection, source=replace(selection.source, power=float(power)))
    return selection


def as_dataset(data: Dataset | PathLike) -> Dataset:
    if not isinstance(data, Dataset | str | os.PathLike):
        raise InputError(f"Expected a dataset, as open_dataset gives one; got {type(data).__name__}.")
    return data if isinstance(data, Dataset) else open_dataset(data)
