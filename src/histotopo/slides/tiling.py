"""Cut slides into a dataset of tiles, at one physical scale."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from histotopo.cluster import spread
from histotopo.datasets.file_list import stamp
from histotopo.datasets.tiles import RECORD, THUMBNAIL, Slide, read_slide, tile_name
from histotopo.errors import InputError
from histotopo.files import new_folder, write_json
from histotopo.images.decode import read_image
from histotopo.images.thumbnail import png, thumbnail
from histotopo.progress import Progress, Step, cores, silent, threaded
from histotopo.slides.plan import Planned, Tiling, plan, taken
from histotopo.slides.reading import THUMBNAIL_SIDE, Cell, Reader, open_slide
from histotopo.slides.tissue import LEAST_TISSUE, tissue_share, without_padding


@dataclass
class Tiled:
    slides: list[Slide] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # why, for each slide that gave no tiles
    notes: list[str] = field(default_factory=list)


def tile_slides(
    paths: Sequence[str],
    out: Path,
    settings: Tiling,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Tiled:
    """Each slide's folder appears whole, so a second call resumes. One bad slide does not stop the rest."""
    planned, skipped, notes = plan(paths, out, settings)
    out.mkdir(parents=True, exist_ok=True)
    tiled, alone = Tiled([], skipped, notes), len(planned) == 1 and scheduler is None
    work = partial(_tile_or_explain, settings=settings, progress=progress if alone else silent)
    progress(Step("Tiling slides", 0, len(planned)))
    for done, outcome in enumerate(spread(work, planned, scheduler, min(4, cores())), 1):
        if isinstance(outcome, str):
            tiled.skipped.append(outcome)
        else:
            tiled.slides.append(outcome)
        progress(Step("Tiling slides", done, len(planned)))
    if not tiled.slides:
        raise InputError(" ".join(tiled.skipped[:3]))
    tiled.slides.sort(key=lambda slide: slide.name)
    return tiled


def _tile_or_explain(planned: Planned, settings: Tiling, progress: Progress) -> Slide | str:
    try:
        return _tile(planned, settings, progress)
    except InputError as error:
        return str(error)


def _tile(planned: Planned, settings: Tiling, progress: Progress) -> Slide:
    folder, name = planned.folder, planned.folder.name

    def cells(reader: Reader) -> Iterator[Cell]:
        return reader.cells(
            planned.span, settings.side, lambda row, rows: progress(Step(f"Tiling {name}", row, rows))
        )

    if not folder.exists():
        reader = open_slide(planned.path)
        try:
            with new_folder(folder) as draft:
                if not (count := _write_tiles(cells(reader), draft, name, settings)):
                    raise InputError(f"{planned.path} has no tile with enough tissue.")
                (draft / THUMBNAIL).write_bytes(
                    thumbnail(without_padding(reader.thumbnail()), THUMBNAIL_SIDE)
                )
                power = f"{settings.magnification:g}X"
                slide = _record(
                    Slide(name, *reader.size, planned.span, power, count, planned.made_from), planned, draft
                )
            return slide
        except OSError:
            if not (folder / RECORD).exists():  # or else another command has just made it
                raise
    slide = read_slide(folder)
    # A name and a size do not tell two slides apart. A file that is not the very one has to give these tiles.
    if slide.made_from != planned.made_from or not (
        slide.stamp == stamp(planned.path.stat())
        or _gives_tiles(cells(open_slide(planned.path)), folder, settings)
    ):
        raise taken(folder)
    return _record(slide, planned, folder)


def _gives_tiles(cells: Iterator[Cell], folder: Path, settings: Tiling) -> bool:
    stored = {path.name for path in folder.glob("*_x*_y*.png")}
    for x, y, read in cells:
        if (name := tile_name(folder.name, x, y)) in stored:
            if not np.array_equal(_as_tile(read(), settings.side), read_image(folder / name)):
                return False
            stored.remove(name)
    return not stored


def _as_tile(pixels: np.ndarray, side: int) -> np.ndarray:
    return np.asarray(Image.fromarray(without_padding(pixels)).resize((side, side), Image.Resampling.LANCZOS))


def _record(slide: Slide, planned: Planned, folder: Path) -> Slide:
    """Write a slide's record, with what the table now says of it."""
    slide = replace(slide, stamp=stamp(planned.path.stat()), **planned.facts)  # type: ignore[arg-type]
    write_json(folder / RECORD, asdict(slide))
    return slide


def _write_tiles(cells: Iterator[Cell], folder: Path, slide: str, settings: Tiling) -> int:
    """Under a cap, the tiles with the highest seeded lots: an even sample that needs no second pass."""
    kept: list[tuple[float, str]] = []
    rng = np.random.default_rng(0)

    def cut(drawn: tuple[float, Cell]) -> tuple[float, str, bytes | None]:
        lot, (x, y, read) = drawn
        if tissue_share(pixels := read()) < LEAST_TISSUE:
            return lot, "", None
        return lot, tile_name(slide, x, y), png(_as_tile(pixels, settings.side))

    lots = ((rng.random(), cell) for cell in cells)
    for lot, name, encoded in threaded(
        cut, (each for each in lots if len(kept) != settings.cap or each[0] > kept[0][0])
    ):
        if encoded:
            (folder / name).write_bytes(encoded)
            heapq.heappush(kept, (lot, name))
            if settings.cap and len(kept) > settings.cap:
                (folder / heapq.heappop(kept)[1]).unlink()
    return len(kept)
