"""Write slides' tiles out as a dataset of image files."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from histotopo.cluster import spread
from histotopo.datasets.file_list import list_images
from histotopo.datasets.labels import match_labels
from histotopo.datasets.selection import folder_path
from histotopo.datasets.slide_plan import Tiling, annotation_files, cut, known, planned_slide, ubc_table
from histotopo.datasets.tiles import (
    ANNOTATIONS,
    RECORD,
    THUMBNAIL,
    Slide,
    place_in_name,
    read_slide,
    tile_name,
    with_tiles_apart,
)
from histotopo.errors import InputError, UnreadableImage
from histotopo.files import new_folder, stamp, write_json
from histotopo.images.decode import naming, read_image
from histotopo.images.limits import DAMAGED, SLIDE_SUFFIXES
from histotopo.images.thumbnail import png
from histotopo.progress import Progress, Step, cores, silent, threaded
from histotopo.slides.reading import one_file_each, open_slide
from histotopo.slides.survey import survey
from histotopo.words import plural


@dataclass
class Tiled:
    slides: list[Slide] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # why, for each slide that gave no tiles
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Planned:
    path: Path
    folder: Path
    slide: Slide
    facts: dict[str, Any]  # what a table says of it
    annotations: Path | None


def tile_slides(
    paths: Sequence[str],
    out: Path,
    settings: Tiling,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Tiled:
    """Each slide's folder appears whole, so a second call resumes. One bad slide does not stop the rest."""
    planned, tiled = _plan(paths, out.resolve(), settings)
    out.mkdir(parents=True, exist_ok=True)
    alone = len(planned) == 1 and scheduler is None
    work = partial(_tile_or_explain, settings=settings, progress=progress if alone else silent)
    progress(Step("Tiling slides", 0, len(planned)))
    for done, outcome in enumerate(spread(work, planned, scheduler, min(4, cores())), 1):
        if isinstance(outcome, str):
            tiled.skipped.append(outcome)
        else:
            tiled.slides.append(outcome)
            if outcome.damaged:
                tiled.notes.append(
                    f"{outcome.name}: {plural(outcome.damaged, 'tile')} skipped, on {DAMAGED}."
                )
        progress(Step("Tiling slides", done, len(planned)))
    if not tiled.slides:
        raise InputError(" ".join(tiled.skipped[:3]))
    tiled.slides.sort(key=lambda slide: slide.name)
    return tiled


def _plan(paths: Sequence[str], out: Path, settings: Tiling) -> tuple[list[_Planned], Tiled]:
    """All that can be refused is, before any slide is read."""
    files, planned, tiled = _slides(paths, out), [], Tiled()
    root = Path(os.path.commonpath([path.parent for path in files]))
    rows: list[dict[str, str | None]] = [{} for _ in files]
    if table := folder_path(settings.labels) if settings.labels else ubc_table(root):
        stated, matching = match_labels(
            table, [path.relative_to(root).as_posix() for path in files], settings.columns, root
        )
        rows = known(stated)
        tiled.notes += [
            f"{title}: {len(each):,}, such as {each[0]}." for title, each in matching.problems.items()
        ]
    drawn = annotation_files(
        settings.annotations and str(folder_path(settings.annotations)), [path.stem for path in files]
    )
    for path, row, annotations in zip(files, rows, drawn, strict=True):
        try:
            slide = planned_slide(path, path.stem, row, settings)
        except UnreadableImage as error:
            tiled.skipped.append(f"Cannot read {path}: {error}.")
            continue
        folder = out / path.stem
        if folder.exists() and not (
            (folder / RECORD).exists() and read_slide(folder).made_from == slide.made_from
        ):
            raise _taken(folder)
        earlier = folder.exists() and read_slide(folder).annotations
        if annotations and earlier and annotations.read_bytes() != Path(earlier).read_bytes():
            raise InputError(
                f"{folder} was cut under other annotations, which decide its tiles and their labels. "
                "Delete it, or choose another folder."
            )
        facts: dict[str, Any] = {name: row[name] for name in ("label", "patient", "split") if name in row}
        planned.append(_Planned(path, folder, slide, facts, annotations))
    _require_alike(out, settings)
    return planned, tiled


def _slides(paths: Sequence[str], out: Path) -> list[Path]:
    found: dict[str, Path] = {}
    files: list[Path] = []
    for given in map(folder_path, paths):
        if (given / "train_images").is_dir():
            given = given / "train_images"
        if given == out:
            raise InputError("The tiles need a folder of their own, not the slides'.")
        inside = (each for each in sorted(given.glob("[!.]*")) if each.suffix.lower() in SLIDE_SUFFIXES)
        files += filter(Path.is_file, inside) if given.is_dir() else [given]
    for path in one_file_each(files):
        if found.setdefault(path.stem.casefold(), path) != path:
            raise InputError(f"{path} and {found[path.stem.casefold()]} have one name. Rename one of them.")
    if not found:
        raise InputError(
            f"No slides in {', '.join(paths)}. Expected files ending in {', '.join(SLIDE_SUFFIXES)}."
        )
    return list(found.values())


def _require_alike(out: Path, settings: Tiling) -> None:
    """A folder holds tiles of one size, and nothing else."""
    try:
        files = list_images(out)
    except InputError:  # it is new, or has no images
        return
    tiles, layout = with_tiles_apart(out, files)
    if layout is None:
        raise InputError(
            f"{out} holds other images, such as {files.names[0]}. The tiles need a folder of their own."
        )
    if (side := len(read_image(out / tiles.names[0]))) != settings.side:
        raise InputError(f"{out} holds tiles of {side} pixels. Choose that size, or another folder.")


def _taken(folder: Path) -> InputError:
    return InputError(
        f"{folder} is there already, from another slide of that name or from other settings. "
        "Rename the slide, or choose another folder."
    )


def _tile_or_explain(planned: _Planned, settings: Tiling, progress: Progress) -> Slide | str:
    try:
        with naming(planned.path):
            return _tile(planned, settings, progress)
    except InputError as error:
        return str(error)


def _tile(planned: _Planned, settings: Tiling, progress: Progress) -> Slide:
    folder = planned.folder
    if not folder.exists():
        try:
            with new_folder(folder) as draft:
                return _record(_write_tiles(planned, draft, settings, progress), planned, draft)
        except OSError:
            if not (folder / RECORD).exists():  # or else another command has just made it
                raise
    slide = read_slide(folder)
    # A name and a size do not tell two slides apart. A file that is not the very one has to give these tiles.
    if slide.made_from != planned.slide.made_from or not (
        slide.stamp == stamp(planned.path.stat()) or _gives_tiles(planned, settings)
    ):
        raise _taken(folder)
    return _record(slide, planned, folder)


def _gives_tiles(planned: _Planned, settings: Tiling) -> bool:
    reader, stored = open_slide(planned.path), planned.folder.glob("*_x*_y*.png")
    places = sorted((place[::-1], path) for path in stored if (place := place_in_name(path.name)))
    return all(
        np.array_equal(reader.tile(x, y, planned.slide.span, settings.side), read_image(path))
        for (y, x), path in places
    )


def _record(slide: Slide, planned: _Planned, folder: Path) -> Slide:
    """Write a slide's record, with what the table now says of it."""
    slide = replace(
        slide,
        stamp=stamp(planned.path.stat()),
        origin=planned.slide.origin,
        content=planned.slide.content,
        file=None,
        annotations=None,
        **planned.facts,
    )
    write_json(folder / RECORD, asdict(slide))
    return slide


def _write_tiles(planned: _Planned, folder: Path, settings: Tiling, progress: Progress) -> Slide:
    slide, reader = planned.slide, open_slide(planned.path)
    progress(Step(f"Finding the tissue on {slide.name}", 0, 1))
    found = cut(planned.path, slide, settings, planned.annotations)

    def read(place: list[int]) -> np.ndarray | None:
        try:
            return reader.tile(place[0], place[1], slide.span, settings.side)
        except UnreadableImage as error:
            if str(error) != DAMAGED:
                raise
            return None

    def write(tile: tuple[list[int], np.ndarray | None]) -> bool:
        place, pixels = tile
        if (pixels := read(place) if pixels is None else pixels) is not None:
            (folder / tile_name(slide.name, *place)).write_bytes(png(pixels))
        return pixels is not None

    count, tiles = 0, ((place, read(place) if reader.in_order else None) for place in found.places.tolist())
    for done, written in enumerate(threaded(write, tiles), 1):
        count += written
        progress(Step(f"Tiling {slide.name}", done, len(found.places)))
    if not count:
        raise UnreadableImage("every tile with tissue is damaged")
    (folder / THUMBNAIL).write_bytes(survey(planned.path, slide.span, settings.side).thumbnail)
    if planned.annotations:
        shutil.copyfile(planned.annotations, folder / f"{ANNOTATIONS}{planned.annotations.suffix}")
    return replace(slide, tiles=count, damaged=len(found.damaged) + len(found.places) - count)
