"""What to cut from which slide, settled before any is read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from histotopo.datasets.file_list import list_images
from histotopo.datasets.labels import EXTRA, match_labels
from histotopo.datasets.selection import folder_path
from histotopo.datasets.tiles import RECORD, read_slide, with_tiles_apart
from histotopo.errors import InputError
from histotopo.files import short_hash
from histotopo.images.limits import SLIDE_SUFFIXES
from histotopo.slides.reading import one_file_each, open_slide

_UBC_TABLE, _UBC_HEADER = "train.csv", b"is_tma"
_SAME_SCALE = 0.02  # a scanner's 0.499 microns a pixel is 20x, and is not worth resampling


@dataclass(frozen=True)
class Tiling:
    """Magnification stands for scale: 20x is 0.5 microns a pixel."""

    side: int = 224
    magnification: float = 20
    cap: int | None = None  # tiles a slide
    scanned_at: float | None = None  # the magnification of slides that state none
    labels: str | None = None
    columns: str | None = None

    def __post_init__(self) -> None:
        powers = (self.magnification, 20 if self.scanned_at is None else self.scanned_at)
        if not (
            32 <= self.side <= 2048
            and all(1 <= each <= 100 for each in powers)
            and (self.cap is None or self.cap > 0)
        ):
            raise InputError(
                "Tiles take 32 to 2,048 pixels a side, magnifications 1 to 100, and the cap 1 or more."
            )


@dataclass(frozen=True)
class Planned:
    path: Path
    folder: Path
    span: int
    made_from: str
    facts: dict[str, str | None]  # what a table says of the slide


def plan(paths: Sequence[str], out: Path, settings: Tiling) -> tuple[list[Planned], list[str], list[str]]:
    """The slides to cut, why others cannot be opened, and notes on the table."""
    slides, out = _slides(paths, out.resolve()), out.resolve()
    _require_no_other_dataset(out)
    stated, notes = _stated(slides, settings)
    planned, skipped = [], []
    for path, row in zip(slides, stated.to_dict("records"), strict=True):
        row = {name: None if pd.isna(value) else value for name, value in row.items()}
        try:
            microns = open_slide(path).microns
        except InputError as error:
            skipped.append(str(error))
            continue
        power = 10 / microns if microns else _power(row) or settings.scanned_at
        if power is None:
            raise InputError(
                f"{path.name} does not state its scale. Say what it was scanned at, as in --scanned-at 20"
            )
        ratio = power / settings.magnification
        span = settings.side if abs(ratio - 1) < _SAME_SCALE else round(settings.side * ratio)
        made_from = short_hash(
            [path.name, path.stat().st_size, span, settings.side, settings.magnification, settings.cap]
        )
        folder = out / path.stem
        if folder.exists() and not ((folder / RECORD).exists() and read_slide(folder).made_from == made_from):
            raise taken(folder)
        facts = {name: row[name] for name in ("label", "patient", "split") if name in row}
        planned.append(Planned(path, folder, span, made_from, facts))
    return planned, skipped, notes


def taken(folder: Path) -> InputError:
    return InputError(
        f"{folder} is there already, from another slide of that name or from other settings. Rename the "
        "slide, "
        "or choose another folder."
    )


def _require_no_other_dataset(out: Path) -> None:
    try:
        files = list_images(out)
    except InputError:  # it is new, or has no images
        return
    if with_tiles_apart(out, files)[1] is None:
        raise InputError(
            f"{out} holds other images, such as {files.names[0]}. The tiles need a folder of their own."
        )


def _slides(paths: Sequence[str], out: Path) -> list[Path]:
    found: dict[str, Path] = {}
    files: list[Path] = []
    for given in map(folder_path, paths):
        if (given / "train_images").is_dir():
            given = given / "train_images"
        if given == out:
            raise InputError("The tiles need a folder of their own, not the slides'.")
        inside = (each for each in sorted(given.glob("[!.]*")) if _is_slide(each))
        files += inside if given.is_dir() else [given]
    for path in one_file_each(files):
        if found.setdefault(path.stem.casefold(), path) != path:
            raise InputError(f"{path} and {found[path.stem.casefold()]} have one name. Rename one of them.")
    if not found:
        raise InputError(
            f"No slides in {', '.join(paths)}. Expected files ending in {', '.join(SLIDE_SUFFIXES)}."
        )
    return list(found.values())


def _is_slide(path: Path) -> bool:
    return path.suffix.lower() in SLIDE_SUFFIXES and path.is_file()


def _stated(slides: Sequence[Path], settings: Tiling) -> tuple[pd.DataFrame, list[str]]:
    root = Path(os.path.commonpath([path.parent for path in slides]))
    table = folder_path(settings.labels) if settings.labels else None
    for beside in (root / _UBC_TABLE, root.parent / _UBC_TABLE):
        if table is None and beside.is_file() and root.name == "train_images":
            with beside.open("rb") as file:
                table = beside if _UBC_HEADER in file.readline(200) else None
    if table is None:
        return pd.DataFrame({"path": slides}), []
    names = [path.relative_to(root).as_posix() for path in slides]
    stated, matching = match_labels(table, names, settings.columns, root)
    notes = [f"{title}: {len(rows):,}, such as {rows[0]}." for title, rows in matching.problems.items()]
    return stated.assign(path=slides), notes


def _power(row: dict[str, str | None]) -> float | None:
    """From a table: its magnification, or UBC-OCEAN's rule."""
    stated = (row.get("magnification") or "").removesuffix("X")
    if stated.replace(".", "", 1).isdecimal() and 1 <= float(stated) <= 100:
        return float(stated)
    tma = next((value or "" for name, value in row.items() if name.lower() == f"{EXTRA}is_tma"), "")
    return {"true": 40, "1": 40, "false": 20, "0": 20}.get(tma.lower())
