"""Datasets of tiles cut from slides: a folder for each slide, with its record beside its tiles."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from histotopo.datasets.layouts import COLUMNS, Layout
from histotopo.datasets.listing import Listing
from histotopo.errors import InputError
from histotopo.files import read_json

FORMAT = 1
TILES = "Slide tiles"
RECORD = "slide.json"
THUMBNAIL = ".thumbnail.jpg"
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


def tile_name(slide: str, x: int, y: int) -> str:
    return f"{slide}_x{x}_y{y}.png"


def is_record(name: str) -> bool:
    return name.rpartition("/")[2] == RECORD


def read_slide(folder: Path) -> Slide:
    try:
        return Slide(**read_json(folder / RECORD))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"{folder / RECORD} cannot be read. Delete its folder and tile that slide again."
        ) from error


def read_tiles(root: Path, listing: Listing) -> Layout | None:
    """With the columns `slide`, `x` and `y`. None unless every image is a tile."""
    folders = {name.rpartition("/")[0] for name, _ in listing.skipped if is_record(name)}
    if not folders or not all(re.search(_POSITION, name) for name in listing.names):
        return None
    parents = [name.rpartition("/")[0] for name in listing.names]
    slides = {folder: read_slide(root / folder) for folder in set(parents)}
    facts = {
        folder: (slide.label, slide.patient or slide.name, slide.magnification, slide.split, slide.name)
        for folder, slide in slides.items()
    }
    table = pd.DataFrame([facts[parent] for parent in parents], columns=[*COLUMNS, "slide"], dtype="str")
    table[["x", "y"]] = pd.Series(listing.names).str.extract(_POSITION).astype(int)
    return Layout(TILES, (), table)
