"""Datasets of tiles cut from slides: a folder for each slide, with its record beside its tiles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from histotopo.datasets.file_list import FileList, Skipped
from histotopo.datasets.labels import tidied
from histotopo.datasets.layouts import COLUMNS, Layout
from histotopo.datasets.patients import STAND_IN
from histotopo.errors import InputError
from histotopo.files import read_json

FORMAT = 1
TILES = "Slide tiles"
RECORD = "slide.json"
THUMBNAIL = ".thumbnail.jpg"
ANNOTATIONS = ".annotations"  # with the ending of the file that it is a copy of
_POSITION = r"_x(\d+)_y(\d+)\.png$"


@dataclass(frozen=True)
class Slide:
    """Lengths are in the slide's own pixels."""

    name: str
    width: int
    height: int
    span: int  # of a tile
    magnification: str  # of the tiles
    tiles: int
    made_from: str  # names the file and the settings
    label: str | None = None
    patient: str | None = None
    split: str | None = None
    format: int = FORMAT
    stamp: str = ""  # of the file, when it was last seen to be this slide
    origin: tuple[int, ...] = (0, 0)  # the corner of what was scanned
    side: int | None = None  # of a tile, in its own pixels
    damaged: int = 0  # tiles that could not be read
    content: str = ""  # names its file under any name, however it is cut
    # These are found as a dataset is opened, and are not in a folder's record.
    file: str | None = None  # the slide itself, or the folder of its tiles
    annotations: str | None = None


def tile_name(slide: str, x: int, y: int) -> str:
    return f"{slide}_x{x}_y{y}.png"


def central(table: pd.DataFrame, rows: np.ndarray) -> int:
    """The one of some rows that stands for them: the middle one, or the tile at the centre of its slide."""
    middle = rows[len(rows) // 2]
    if "x" not in table:
        return middle
    own = table[["slide", "x", "y"]].iloc[rows]
    rows = rows[on_it := (own["slide"] == table["slide"].iloc[middle]).to_numpy()]
    places = own[["x", "y"]].to_numpy()[on_it]
    return rows[((places - np.median(places, axis=0)) ** 2).sum(axis=1).argmin()]


def path_or_none(path: Path | None) -> str | None:
    return None if path is None else str(path)


def place_in_name(name: str) -> tuple[int, int] | None:
    return (int(found[1]), int(found[2])) if (found := re.search(_POSITION, name)) else None


def read_slide(folder: Path) -> Slide:
    try:
        drawn = next(folder.glob(f"{ANNOTATIONS}.*"), None)
        return replace(Slide(**read_json(folder / RECORD)), file=str(folder), annotations=path_or_none(drawn))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"{folder / RECORD} cannot be read. Delete its folder and tile that slide again."
        ) from error


def with_tiles_apart(root: Path, files: FileList) -> tuple[FileList, Layout | None]:
    """A dataset is either tiles or other images, and whichever are the strays are skipped.

    Tiles come with their layout, which has the columns `slide`, `x` and `y`.
    """
    records = {name for name, _ in files.skipped if name.rpartition("/")[2] == RECORD}
    if not records:
        return files, None
    names = pd.Series(files.names, dtype="str")
    parents = names.str.replace(r"(^|/)[^/]*$", "", regex=True)
    in_slide = parents.isin({name.rpartition("/")[0] for name in records})
    is_tile = in_slide & names.str.contains(_POSITION.replace("(", "(?:"))
    other_folders = parents[~in_slide & (parents != "")].nunique()
    of_tiles = is_tile.sum() >= max(1, (~in_slide).sum()) and other_folders < 2
    kept = is_tile if of_tiles else ~is_tile
    reason = "not a tile, in a folder of tiles" if of_tiles else "a slide's tile, among other images"
    skipped = [each for each in files.skipped if each.name not in records]
    skipped += [Skipped(name, reason) for name in names[~kept]]
    files = FileList(names[kept].tolist(), pd.Series(files.stamps)[kept].tolist(), sorted(skipped))
    if not of_tiles:
        return files, None
    places, folders = pd.factorize(parents[kept])
    slides = [read_slide(root / folder) for folder in folders]
    table = slides_table(slides).iloc[places].reset_index(drop=True)
    table[["x", "y"]] = pd.Series(files.names).str.extract(_POSITION).astype(int)
    return files, Layout(TILES, (), table, {each.name: each for each in slides})


def slides_table(slides: Sequence[Slide]) -> pd.DataFrame:
    facts = [
        (each.label, each.patient or each.name, each.magnification, each.split, each.name) for each in slides
    ]
    table = pd.DataFrame(facts, columns=[*COLUMNS, "slide"], dtype="str")
    table["label"] = tidied(table[["label"]])["label"]
    return table.assign(**{STAND_IN: [each.patient is None for each in slides]})
