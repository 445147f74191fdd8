"""Training a model, opening a run, and building the papers' tables."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from histotopo.api.opening import PathLike, as_dataset, listed_as, open_dataset, selection_named
from histotopo.datasets.dataset import Dataset
from histotopo.datasets.levels import AmbiguousLevels
from histotopo.datasets.locations import Location
from histotopo.datasets.selection import Source
from histotopo.datasets.slide_folder import SLIDES, is_slide, list_files
from histotopo.errors import InputError
from histotopo.features.methods import with_backbone
from histotopo.features.presets import get_method
from histotopo.models import run_store, training
from histotopo.models.predicting import Predicted, joined, predict
from histotopo.models.run import Run
from histotopo.models.settings import Training, usual_method, usual_model
from histotopo.progress import Progress, silent
from histotopo.topology.blocks import Method
from histotopo.watching import watched


def train(
    data: Dataset,
    model: str | Training | None = None,
    recipe: str | Method | None = None,
    *,
    backbone: str | None = None,
    weights: PathLike | None = None,
    backbone_options: str | dict[str, Any] | None = None,
    name: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Run:
    """Train a model, score it on held-out patients beside the controls, and keep it as a run.

    Parameters
    ----------
    data : Dataset
    model : {"topoc-1", "topoc-cnn", "auto"}
        The default is "topoc-1"; or where the unit is the slide or the patient, "auto" without a backbone.
    recipe : str or Recipe, optional
        The default is "auto" for the model of that name, and otherwise "topoc".
    backbone : str, optional
        For "auto", any timm model, "none", or "embeddings" for your own. For "topoc-cnn", "densenet121",
        "efficientnet_b0" or "vgg16".
    weights : path, optional
        A file of the backbone's weights, in place of the model hub's.
    backbone_options : dict, optional
        Arguments for timm, and the `mean` and `std` of its inputs, as a model card names them.
    name : str, optional
        A name that no other run has.
    progress : callable, optional
    **settings
        `split`, `seed` and `positive`, the class that sensitivity is of. For "topoc-1", `features`, the
        number that it keeps. For "topoc-cnn", `branch` and `epochs`.

    Returns
    -------
    Run

    Examples
    --------
    >>> import histotopo as ht
    >>> data = ht.open_dataset("demo", magnification="20X")
    >>> ht.train(data, "auto", backbone="none").scores.basis.description
    'patients held out, 5 folds'
    """
    data = as_dataset(data)
    if not isinstance(model, Training):
        unit, checkpoint = data.selection.unit, None if weights is None else os.fspath(weights)
        method = get_method(recipe or usual_method(model, unit, bool(backbone or weights)))
        model = (model or usual_model(unit)).lower()
        if model == "topoc-cnn":
            settings |= {"backbone": backbone or Training.backbone, "checkpoint": checkpoint}
        else:
            method = with_backbone(
                method,
                backbone,
                checkpoint,
                json.dumps(backbone_options) if isinstance(backbone_options, dict) else backbone_options,
            )
        model = Training(model, method, **settings)
    with watched(progress) as report:
        return training.train(data, model, name, report)


def open_run(run: PathLike) -> Run:
    """A run that was trained earlier, here or in the dashboard.

    Parameters
    ----------
    run : str or path
        Its name, its id, or its folder.

    Returns
    -------
    Run

    Examples
    --------
    >>> import histotopo as ht
    >>> _ = ht.train(ht.open_dataset("demo", magnification="20X"), "auto", backbone="none", name="kept")
    >>> ht.open_run("kept").settings.model
    'auto'
    """
    return run_store.open_run(os.fspath(run))


def import_run(file: PathLike, name: str | None = None, *, weights: PathLike | None = None) -> Run:
    """Add a run that `Run.export` wrote to the workspace. A damaged or foreign file is refused.

    Parameters
    ----------
    file : path
    name : str, optional
        In place of its own.
    weights : path, optional
        The backbone's weights, if the run was trained with a file or a folder of them.

    Returns
    -------
    Run

    Examples
    --------
    >>> import tempfile
    >>> import histotopo as ht
    >>> run = ht.train(ht.open_dataset("demo", magnification="20X"), "auto", "topoc")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ht.import_run(run.export(f"{folder}/model.histotopo"), "theirs").classes == run.classes
    True
    """
    from histotopo.models.run_file import read_run_file

    return read_run_file(
        Path(file), name, None if weights is None else str(Path(weights).expanduser().absolute())
    )


def reproduce(
    data: Dataset,
    *,
    cnn: bool = True,
    epochs: int = Training.epochs,
    positive: str | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """The tables of the two papers, for any dataset. Every fit is cached, so a second call resumes.

    Parameters
    ----------
    data : Dataset
    cnn : bool
        Also TopOC-CNN's tables, which take most of the time.
    epochs : int
        Of TopOC-CNN.
    positive : str, optional
        The class that sensitivity is of, where the classes' names leave that in doubt.
    progress : callable, optional

    Returns
    -------
    pandas.DataFrame
        A row for each figure: the `paper`'s, ours on the `paper_split`, and ours on `unseen_patients`.
        `attrs["notes"]` says what limits the comparison.

    Examples
    --------
    >>> import histotopo as ht
    >>> data = ht.open_dataset("demo", magnification="20X")
    >>> sorted(set(ht.reproduce(data, cnn=False)["table"]))[:2]
    ['THIR 2', 'TopOC 1']
    """
    from histotopo.studies.reproduce import reproduce

    with watched(progress) as report:
        tables = reproduce(as_dataset(data), cnn, epochs, positive, report)
    table = pd.DataFrame(tables["rows"])
    table.attrs["notes"] = tables["notes"]
    return table


def predict_paths(
    run: Run,
    given: Sequence[str],
    stated: dict[str, Any],
    same_ids: bool = False,
    progress: Progress = silent,
) -> Predicted:
    """Files, folders and listed datasets, in their order. A file that cannot be read does not stop the
    rest."""
    parts, stated = [], stated | {"bits": stated.get("bits") or run.selection.source.bits}
    own = vars(run.selection.source) | run.tiling
    tiling = {name: stated.get(name) or own[name] for name in ("size", "power", "scanned_at", "cap")}

    def is_image(path: str) -> bool:
        return Location(path).file != path or (
            Path(path).is_file() and not (Source(path, **stated).says_slides or is_slide(Path(path)))
        )

    for path in given:
        if not (path and (Path(Location(path).file).exists() or listed_as(path))):
            raise InputError(f"Cannot read {path!r}: there is no such file or folder.")
    for are_files, paths in groupby(given, is_image):
        if are_files:
            parts.append(
                predict(
                    run,
                    list(paths),
                    same_ids,
                    progress,
                    stated["bits"],
                    True,
                    Source(".", **stated).side_inputs,
                )
            )
        else:
            parts += [_predict_folder(run, path, stated, tiling, same_ids, progress) for path in paths]
    if (found := joined(parts)).table.empty:
        raise InputError(next(f"Cannot read {path}: {why}." for path, why in found.unreadable.items()))
    return found


def _predict_folder(
    run: Run, path: str, stated: dict[str, Any], tiling: dict[str, Any], same_ids: bool, progress: Progress
) -> Predicted:
    if list_files(selection_named(path, **stated).source)[1]:  # slides are cut as the run's were
        stated = stated | tiling | {"progress": progress}
    try:
        dataset = open_dataset(path, **stated)
    except AmbiguousLevels:  # its labels are not needed
        dataset = open_dataset(path, **{**stated, "levels": "ignore"})
    found = predict(run, dataset, same_ids, progress)
    if listed_as(path) or dataset.layout == SLIDES:
        return found
    return replace(
        found, table=found.table.assign(path=[str(Path(path, name)) for name in found.table["name"]])
    )
