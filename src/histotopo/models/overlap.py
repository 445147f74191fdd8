"""What a run has seen of other images: a copy of one, or its patient."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from histotopo.datasets.opening import open_source
from histotopo.datasets.patients import collections_of, known_to
from histotopo.errors import InputError
from histotopo.features.appearance import CONTRAST, NO_DETAIL
from histotopo.features.pictures import Pictures
from histotopo.features.store import Features
from histotopo.models.run import Run

_PLACE = r"#\d+,\d+,\d+,\d+$"  # after a slide's path, in a tile's


class Known(NamedTuple):
    """Masks of a table's rows."""

    copies: np.ndarray  # exact or near
    patients: np.ndarray


def known_rows(run: Run, features: Features, same_ids: bool, own: Features | None = None) -> Known:
    """A patient is known by their id, or by any slide or picture of theirs that is not blank.

    A run that kept no sketches can tell more with its `own` images.
    """
    table, images, pictures = features.table, features.images, run.pictures
    if own and pictures.sketches is None:
        pictures = Pictures.of(own, own.table["digest"].isin(run.rows["digest"]).to_numpy())
    copies = pictures.copies_among(images.table["digest"], lambda: images.sketches)
    telling = copies & (images.appearances[:, CONTRAST] > NO_DETAIL)
    if slides := [name for name, each in features.dataset.slides.items() if each.content in run.slides]:
        telling |= images.table["slide"].isin(slides).to_numpy()
    shown = table["patient"].isin(images.table["patient"][telling].dropna()).to_numpy()
    return Known(
        copies if images is features else table["digest"].isin(run.rows["digest"]).to_numpy(),
        shown | named_patients(run, table, same_ids),
    )


def named_patients(run: Run, table: pd.DataFrame, same_ids: bool) -> np.ndarray:
    """Those whom the run knows by id. For a file in the run's own dataset, that dataset says whose it is."""
    known, source = known_to(run.rows, table, same_ids).notna(), run.source
    paths = table["path"]
    if "stamp" not in table:
        paths = paths.dropna().map(lambda path: str(Path(path).resolve())).astype("str")
    if run.rows["patient"].count() and paths.str.startswith((source.path + os.sep, f"{source.path}#")).any():
        with suppress(InputError):
            own = open_source(source).table
            files = _files(own["path"][known_to(run.rows, own, True).notna()])
            known |= _files(paths).isin(files.unique()).reindex(known.index, fill_value=False)
    return known.to_numpy()


def may_be_known(run: Run, table: pd.DataFrame) -> np.ndarray:
    """Rows of a public collection that an imported run was trained on, and has no ids of."""
    return collections_of(table).isin(run.withheld).to_numpy() if run.withheld else np.zeros(len(table), bool)


def _files(paths: pd.Series) -> pd.Series:
    return paths.str.replace(_PLACE, "", regex=True)
