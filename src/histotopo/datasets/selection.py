"""How a dataset was chosen: all that a job or a run needs to open it again."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from histotopo.datasets.decisions import Decision
from histotopo.datasets.file_list import EXPECTED
from histotopo.datasets.levels import parse_roles
from histotopo.datasets.side_inputs import SideInputs
from histotopo.errors import InputError
from histotopo.images.depth import require_bits

_PATHS = ("path", "labels", "folds", "clinical", "annotations", "masks", "cells", "embeddings")
UNITS = ("image", "slide", "patient")


@dataclass(frozen=True)
class Source:
    """Where a dataset is, and how to read it."""

    path: str
    levels: str | None = None
    labels: str | None = None  # the path of a label table
    columns: str | None = None
    pattern: str | None = None
    folds: str | None = None  # the path of BreaKHis's official fold files
    bits: int | None = None  # the depth of 16-bit files that state none
    clinical: str | None = None  # the path of a table with a row for each patient
    whole_slides: bool | None = None  # whether its files are slides, however small. The rest is of slides.
    size: int | None = None
    power: float | None = None  # the tiles' magnification
    scanned_at: float | None = None
    cap: int | None = None
    annotations: str | None = None
    masks: str | None = None  # this and the rest: its images' side inputs
    cells: str | None = None
    microns: float | None = None
    embeddings: str | None = None

    def __post_init__(self) -> None:
        for name in _PATHS:
            if (path := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(folder_path(path)))
        if self.levels is not None:
            object.__setattr__(self, "levels", "/".join(parse_roles(self.levels)))
        require_bits(self.bits)

    @property
    def side_inputs(self) -> SideInputs:
        return SideInputs(self.masks, self.cells, self.microns, self.embeddings)

    @property
    def says_slides(self) -> bool:
        return any((self.whole_slides, self.size, self.power, self.scanned_at, self.cap, self.annotations))

    @property
    def reading(self) -> dict[str, Any]:
        """How its pixels are read, with nothing of where they are."""
        return {
            name: getattr(self, name) for name in ("bits", "size", "power", "scanned_at", "cap", "microns")
        }

    @property
    def paths(self) -> list[str]:
        return [path for name in _PATHS if (path := getattr(self, name))]

    def updated(self, other: "Source") -> "Source":
        """With whatever `other` states in place of its own. A new table does not inherit the old one's
        columns."""
        stated = {name: value for name, value in vars(other).items() if value is not None}
        if other.labels not in (None, self.labels):
            stated.setdefault("columns", None)
        return Source(**vars(self) | stated)


@dataclass(frozen=True)
class Selection:
    """A source, and the part of it that is being worked on."""

    source: Source
    magnification: str | None = None
    task: str | None = None
    where: tuple[str, ...] = ()
    decisions: tuple[Decision, ...] = ()
    unit: str = "image"  # or "slide" or "patient", whose images are then pooled

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        decisions = tuple(Decision(**each) for each in stored.get("decisions", ()))
        nested: dict[str, Any] = {
            "source": Source(**stored["source"]),
            "where": tuple(stored["where"]),
            "decisions": decisions,
        }
        return cls(**stored | nested)

    @property
    def follows_predictions(self) -> bool:
        return any(each.after_predictions for each in self.decisions)

    @property
    def filtered_by(self) -> list[str]:
        """The columns that its conditions name. Their values could be ids."""
        return list(dict.fromkeys(re.split("[=<>!≥≤≠]", each)[0].strip() for each in self.where))

    @property
    def uncleaned(self) -> "Selection":
        """Without the decisions that were made while looking at predictions."""
        return replace(self, decisions=tuple(each for each in self.decisions if not each.after_predictions))


def folder_path(path: str | os.PathLike[str]) -> Path:
    """A path as people paste it: padded, in quotes, or starting with ~."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file or a folder; got {type(path).__name__}.")
    text = os.fspath(path)
    if not Path(text).exists():
        text = text.strip().strip("\"'")
    if not text:
        raise InputError(f"No folder was given. {EXPECTED}")
    return Path(os.path.expanduser(text)).resolve()  # noqa: PTH111 (Path's version raises on ~unknown)
