"""A folder of whole slides as a dataset. Only its tiles' positions are kept; pixels are read when needed."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from histotopo.datasets.file_list import NOT_AN_IMAGE, FileList, Skipped, list_images
from histotopo.datasets.labels import EXTRA, tidied
from histotopo.datasets.patients import STAND_IN
from histotopo.datasets.selection import Source
from histotopo.datasets.slide_plan import (
    Cut,
    NoScale,
    Tiling,
    annotation_files,
    cut,
    known,
    planned_slide,
    slide_names,
)
from histotopo.datasets.tiles import Slide, path_or_none, tile_name
from histotopo.errors import InputError, UnreadableImage
from histotopo.files import stamp
from histotopo.images.limits import DAMAGED, MAX_PIXELS, SLIDE_SUFFIXES, SUFFIXES
from histotopo.progress import Progress, Step
from histotopo.slides.annotations import read_annotations, region_at

SLIDES = "Whole slides"
ANNOTATION = f"{EXTRA}annotation"
_LEAST_BYTES = 200_000  # of a file that could be past the limit for an image


def list_files(source: Source) -> tuple[FileList, bool]:
    """A source's images; or its slides, if it has no image within the limit, or the user says so."""
    root = Path(source.path)
    if (
        root.is_file()
        and root.name.lower().endswith(SLIDE_SUFFIXES)
        and (source.says_slides or is_slide(root))
    ):
        return FileList([root.name], [stamp(root.stat())]), True
    files = list_images(root, SUFFIXES + SLIDE_SUFFIXES)
    has_tiles = any(name.endswith("slide.json") for name, _ in files.skipped)
    as_slides = not has_tiles and (source.says_slides or all(is_slide(root / name) for name in files.names))
    kept = [name.lower().endswith(SLIDE_SUFFIXES if as_slides else SUFFIXES) for name in files.names]
    skipped = [Skipped(name, NOT_AN_IMAGE) for name, keep in zip(files.names, kept, strict=True) if not keep]
    if as_slides:
        from histotopo.slides.reading import one_file_each

        first = set(one_file_each(root / name for name, keep in zip(files.names, kept, strict=True) if keep))
        kept = [root / name in first for name in files.names]
    if not any(kept):
        raise InputError(f"No slides in {root}. Expected files ending in {', '.join(SLIDE_SUFFIXES)}.")
    names, stamps = (
        [each for each, keep in zip(column, kept, strict=True) if keep]
        for column in (files.names, files.stamps)
    )
    return FileList(names, stamps, sorted(files.skipped + skipped)), as_slides


def is_slide(path: Path) -> bool:
    """Whether only OpenSlide reads it, or it is past the limit for an image."""
    if not path.name.lower().endswith(SUFFIXES):
        return path.name.lower().endswith(SLIDE_SUFFIXES)
    with suppress(OSError):
        if path.stat().st_size >= _LEAST_BYTES:
            import pyvips

            with suppress(pyvips.Error):
                header = pyvips.Image.new_from_source(pyvips.Source.new_from_file(str(path)), "")
                return bool(header.width * header.height > MAX_PIXELS)
    return False


def tiles_in_place(
    table: pd.DataFrame, source: Source, progress: Progress
) -> tuple[pd.DataFrame, dict[str, Slide], list[Skipped]]:
    """From a row for each slide to a row for each tile; the slides by name; and what could not be read."""
    stated: dict[str, Any] = {
        "side": source.size,
        "magnification": source.power,
        "cap": source.cap,
        "scanned_at": source.scanned_at,
    }
    settings = replace(
        Tiling(annotations=source.annotations),
        **{name: each for name, each in stated.items() if each is not None},
    )
    names, cuts, skipped, unscaled = slide_names(table["name"].tolist()), dict[int, Cut](), [], []
    annotated = annotation_files(source.annotations, names)
    for row, facts in enumerate(known(table)):
        progress(Step("Finding the tissue on each slide", row, len(table)))
        path = Path(facts["path"])
        try:
            found = cut(path, planned_slide(path, names[row], facts, settings), settings, annotated[row])
        except (UnreadableImage, NoScale) as error:
            unscaled += [error] if isinstance(error, NoScale) else []
            skipped.append(
                Skipped(facts["name"], "it states no scale" if isinstance(error, NoScale) else str(error))
            )
            continue
        own = replace(
            found.slide,
            tiles=len(found.places),
            file=str(path),
            annotations=path_or_none(annotated[row]),
        )
        cuts[row] = replace(found, slide=own)
        skipped += [
            Skipped(f"{own.name}/{tile_name(own.name, x, y)}", DAMAGED) for x, y in found.damaged.tolist()
        ]
    if not cuts:
        raise unscaled[0] if unscaled else InputError(f"Cannot read {skipped[0].name}: {skipped[0].reason}.")

    slides = table.assign(slide=names, magnification=f"{settings.magnification:g}X").iloc[list(cuts)]
    unknown = slides["patient"].isna() | slides.get(STAND_IN, False)
    slides = slides.assign(
        patient=slides["patient"].fillna(slides["slide"]), **({STAND_IN: unknown} if unknown.any() else {})
    )
    counts = [len(each.places) for each in cuts.values()]
    tiles = slides.iloc[np.repeat(np.arange(len(slides)), counts)].reset_index(drop=True)
    tiles[["x", "y"]] = np.concatenate([each.places for each in cuts.values()]).astype(np.int64)
    x, y = (pd.array(pyarrow.array(tiles[name]).cast("string"), "str") for name in "xy")
    sizes = pd.Series([f",{each.slide.span},{settings.side}" for each in cuts.values()]).repeat(counts).array
    tiles["path"] += "#" + x + "," + y + sizes
    tiles["name"] = tiles["slide"] + "/" + tiles["slide"] + "_x" + x + "_y" + y + ".png"
    return tiles, {each.slide.name: each.slide for each in cuts.values()}, skipped


def with_annotations(tiles: pd.DataFrame, slides: dict[str, Slide]) -> pd.DataFrame:
    """Only the tiles whose centres lie inside their slide's annotations, if any slide has some.

    Their classes are the column `annotation`, and the labels too where there are no others.
    """
    if not any(each.annotations for each in slides.values()):
        return tiles
    classes, inside = np.full(len(tiles), None), np.zeros(len(tiles), bool)
    for name, rows in tiles.groupby("slide").indices.items():
        if (slide := slides[name]).annotations:
            regions = read_annotations(Path(slide.annotations), slide.origin)
            found = region_at(regions, tiles[["x", "y"]].to_numpy()[rows] + slide.span / 2)
            classes[rows], inside[rows] = (
                np.array([*(each.label for each in regions), None])[found],
                found >= 0,
            )
    if not inside.any():
        raise InputError("No tile lies inside the annotations.")
    if (named := tidied(pd.DataFrame({"label": classes}, tiles.index))["label"]).count():
        tiles = tiles.assign(
            **{ANNOTATION: named, "label": tiles["label"] if tiles["label"].count() else named}
        )
    return tiles[inside].reset_index(drop=True)
