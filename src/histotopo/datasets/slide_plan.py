"""Which tiles a slide gives. A folder of slides that is read in place, and `tile`, both ask here."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from histotopo.datasets.labels import EXTRA
from histotopo.datasets.tiles import Slide
from histotopo.errors import InputError, UnreadableImage
from histotopo.files import sampled_digest, short_hash, stamp
from histotopo.images.limits import without_suffix
from histotopo.slides import annotations
from histotopo.storage.cached_arrays import CachedArrays

_UBC_TABLE, _UBC_HEADER = "train.csv", b"is_tma"


class NoScale(InputError):
    """A slide states none, and neither did the user."""


@dataclass(frozen=True)
class Tiling:
    """Magnification stands for scale: 20x is 0.5 microns a pixel."""

    side: int = 224
    magnification: float = 20
    cap: int | None = None  # tiles a slide
    scanned_at: float | None = None  # the magnification of slides that state none
    labels: str | None = None
    columns: str | None = None
    annotations: str | None = None  # a file, or a folder with a file for each slide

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


@dataclass(frozen=True, eq=False)
class Cut:
    slide: Slide
    places: np.ndarray  # (tiles, 2)
    damaged: np.ndarray  # the same, of those that cannot be read


def planned_slide(path: Path, name: str, facts: dict[str, Any], settings: Tiling) -> Slide:
    """As far as its header tells. `facts` are what a table says of it. Raises UnreadableImage."""
    from histotopo.slides.reading import open_slide
    from histotopo.slides.scale import span_of

    def header() -> dict[str, np.ndarray]:
        reader = open_slide(path)
        return {
            "lengths": np.array([*reader.size, *reader.bounds[:2]]),
            "microns": np.array(reader.microns or 0),
            "content": np.array(sampled_digest(path)),
        }

    if not path.is_file():
        raise UnreadableImage("there is no such file")
    found = CachedArrays("header2", str(path), stamp(status := path.stat())).ensure(header)
    scanned = 10 / float(found["microns"]) if found["microns"] else _power(facts) or settings.scanned_at
    if scanned is None:
        raise NoScale(
            f"{path.name} does not state its scale. Say what it was scanned at, as in --scanned-at 20"
        )
    span, (width, height, *origin) = (
        span_of(settings.side, scanned, settings.magnification),
        found["lengths"].tolist(),
    )
    how = [path.name, status.st_size, span, settings.side, settings.magnification, settings.cap]
    made_from = short_hash(how + ([Path(settings.annotations).name] if settings.annotations else []))
    return Slide(
        name,
        width,
        height,
        span,
        f"{settings.magnification:g}X",
        0,
        made_from,
        origin=tuple(origin),
        side=settings.side,
        content=str(found["content"]),
    )


def cut(path: Path, slide: Slide, settings: Tiling, annotated: Path | None) -> Cut:
    """Its tissue; inside its annotations, if there are any; and under a cap, a seeded sample of that."""
    from histotopo.slides.survey import survey

    if settings.annotations and annotated is None:
        raise UnreadableImage("it has no file of annotations")
    places, damaged, _ = survey(path, slide.span, settings.side)
    if annotated:
        regions = annotations.read_annotations(annotated, slide.origin)
        places, damaged = (
            each[annotations.region_at(regions, each + slide.span / 2) >= 0] for each in (places, damaged)
        )
    if not len(places):
        raise UnreadableImage("no tile has enough tissue" + (" inside its annotations" if annotated else ""))
    return Cut(
        slide, places[np.sort(np.random.default_rng(0).permutation(len(places))[: settings.cap])], damaged
    )


def slide_names(files: Sequence[str]) -> list[str]:
    """Each file's stem; or where several share one, with its folders, and if need be its ending."""
    names = [without_suffix(name.rpartition("/")[2]) for name in files]
    for longer in ([without_suffix(name) for name in files], files):
        counts = Counter(map(str.casefold, names))
        names = [
            other.replace("/", "-") if counts[name.casefold()] > 1 else name
            for name, other in zip(names, longer, strict=True)
        ]
    return names


def annotation_files(given: str | None, slides: Sequence[str]) -> list[Path | None]:
    """For each slide, the file that has its name. One file goes with one slide, whatever their names."""
    if given is None:
        return [None] * len(slides)
    path = Path(given)
    if path.is_file() and len(slides) == 1:
        return [path]
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    files: dict[str, Path] = {}
    for file in sorted(path.rglob("[!.]*")) if path.is_dir() else [path]:
        if file.suffix.lower() in annotations.SUFFIXES:
            within = without_suffix(
                file.relative_to(path if path.is_dir() else path.parent).with_suffix("").as_posix()
            )
            for key in {within.replace("/", "-").casefold(), within.rpartition("/")[2].casefold()}:
                if files.setdefault(key, file) != file and key in map(str.casefold, slides):
                    raise InputError(
                        f"Both {files[key].name} and {file.name} annotate {key}. Keep one of them."
                    )
    if not any(found := [files.get(name.casefold()) for name in slides]):
        raise InputError(f"No annotations in {path} are named as a slide is, such as {slides[0]}.geojson.")
    return found


def ubc_table(root: Path) -> Path | None:
    """UBC-OCEAN's own, if this is its folder of slides."""
    for beside in (root / _UBC_TABLE, root.parent / _UBC_TABLE):
        if beside.is_file() and root.name == "train_images":
            with beside.open("rb") as file:
                if _UBC_HEADER in file.readline(200):
                    return beside
    return None


def known(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Each row, with None for what is missing."""
    return [
        {name: None if pd.isna(value) else value for name, value in row.items()}
        for row in rows.assign(row=0).to_dict("records")
    ]


def _power(row: dict[str, str | None]) -> float | None:
    """From a table: its magnification, or UBC-OCEAN's rule."""
    stated = (row.get("magnification") or "").removesuffix("X")
    if stated.replace(".", "", 1).isdecimal() and 1 <= float(stated) <= 100:
        return float(stated)
    tma = next((value or "" for name, value in row.items() if name.lower() == f"{EXTRA}is_tma"), "")
    return {"true": 40, "1": 40, "false": 20, "0": 20}.get(tma.lower())
