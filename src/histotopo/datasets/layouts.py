"""File names and folders to labels, patients, magnifications and splits."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from histotopo.datasets import public_names
from histotopo.datasets.levels import (
    AmbiguousLevels,
    Level,
    Role,
    read_levels,
    split_name,
    usual_magnification,
)
from histotopo.datasets.patients import STAND_IN

if TYPE_CHECKING:
    from histotopo.datasets.tiles import Slide

COLUMNS = ("label", "patient", "magnification", "split")
CLASS_FOLDERS, NO_LABELS = "Class folders", "No labels"
_SLIDE_FOLDER = re.compile("slide|wsi", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Layout:
    name: str
    levels: tuple[Level, ...]
    table: pd.DataFrame  # a row per file, with COLUMNS; for BreaKHis also `subtype`
    slides: dict[str, "Slide"] = field(default_factory=dict)  # if the files are tiles


def read_layout(names: Sequence[str], roles: Sequence[Role] | None = None, labelled: bool = False) -> Layout:
    """Where a table or pattern has `labelled` the files, no folder is guessed to be a class."""
    parents = [name.rpartition("/")[0] for name in names]
    folders = {
        tuple(parent.split("/")) if parent else (): count for parent, count in Counter(parents).items()
    }
    breakhis = [public_names.parse_breakhis(name) for name in names]
    is_breakhis = 2 * sum(map(bool, breakhis)) > len(names)
    levels = read_levels(folders, roles, guess=not (is_breakhis or labelled))
    if any(level.role is None for level in levels):
        raise AmbiguousLevels(levels)
    by_folder = {"/".join(parts): _read_folder(parts, levels) for parts in folders}
    table = pd.DataFrame([by_folder[parent] for parent in parents], columns=list(COLUMNS), dtype="str")
    if any(level.role == "patient" and all(map(_SLIDE_FOLDER.match, level.names)) for level in levels):
        table = table.assign(slide=table["patient"], **{STAND_IN: True})

    # A level that the user named outranks what file names say.
    if is_breakhis:
        blank = (None,) * len(public_names.BreakhisName._fields)
        parsed = pd.DataFrame(
            [each or blank for each in breakhis], columns=list(public_names.BreakhisName._fields), dtype="str"
        )
        if roles is None:
            table["patient"] = parsed["patient"]
        if "class" not in (roles or ()):
            table["subtype"] = parsed["subtype"]
        return Layout(public_names.BREAKHIS, levels, table.fillna(parsed))
    slides = pd.Series([public_names.kather_slide(name) for name in names], dtype="str")
    if 2 * slides.count() > len(names):
        return Layout(public_names.KATHER, levels, table.fillna({"patient": slides}))
    if set(table["label"].dropna()) == public_names.UBC_CLASSES and table["split"].count():
        return Layout(public_names.UBC_TILES, levels, table)
    return Layout(CLASS_FOLDERS if table["label"].count() else NO_LABELS, levels, table)


def _read_folder(parts: Sequence[str], levels: Sequence[Level]) -> tuple[str | None, ...]:
    # macOS spells accents decomposed, so one class can arrive under two spellings.
    named = {
        level.role: unicodedata.normalize("NFC", part) for level, part in zip(levels, parts, strict=False)
    }
    magnification, split = named.get("magnification"), named.get("split")
    return (
        named.get("class"),
        named.get("patient"),
        magnification and usual_magnification(magnification),
        split and (split_name(split) or split),
    )
