"""Commands that make a dataset: from slides, or by download."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from histotopo.commands import options as o
from histotopo.commands.output import note, print_json
from histotopo.watching import progress_bar


def _power(text: str) -> float:
    return float(str(text).lower().strip(" x×"))


def tile(
    slides: Annotated[
        list[str], Argument(metavar="SLIDE...", help="Slides, or folders of them.", show_default=False)
    ],
    out: Annotated[Path, Option(help="The new dataset's folder.", show_default=False)],
    size: Annotated[int, Option(help="Pixels a side.")] = 224,
    magnification: Annotated[
        float, Option(parser=_power, metavar="POWER", help="Of the tiles. 20 is 0.5 microns a pixel.")
    ] = 20,
    scanned_at: Annotated[
        float | None,
        Option(parser=_power, metavar="POWER", help="The magnification of slides that state none."),
    ] = None,
    cap: Annotated[int | None, Option(help="At most this many tiles a slide, drawn at random.")] = None,
    labels: o.Labels = None,
    columns: o.Columns = None,
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Cut whole slides into a dataset of tiles with tissue. Run it again to resume."""
    from dataclasses import asdict

    from histotopo.slides.plan import Tiling
    from histotopo.slides.tiling import tile_slides

    with progress_bar() as progress:
        tiled = tile_slides(
            slides, out, Tiling(size, magnification, cap, scanned_at, labels, columns), scheduler, progress
        )
    for line in tiled.notes + [f"Skipped: {reason}" for reason in tiled.skipped]:
        note(line)
    tiles = sum(slide.tiles for slide in tiled.slides)
    if as_json:
        print_json({"out": str(out), "tiles": tiles, **asdict(tiled)})
    else:
        print(f"{tiles:,} tiles in {out}. Slides: {len(tiled.slides):,}.")


def download(
    name: Annotated[str, Argument(help="kather, breakhis or ubc-ocean.", show_default=False)],
    out: Annotated[
        Path | None, Option(help="The folder to put its folder in. Default: the workspace.")
    ] = None,
    url: Annotated[str | None, Option(help="A mirror of the same file.")] = None,
    as_json: o.Json = False,
) -> None:
    """Download a public dataset, and add it to the dashboard."""
    from histotopo.workspace.imports import download, public_dataset
    from histotopo.workspace.registry import Source, add_entry

    public = public_dataset(name, url)
    note(public.notice)
    with progress_bar() as progress:
        folder = download(public, out, progress)
    add_entry(Source(str(folder)))
    if as_json:
        print_json({"path": str(folder), "terms": public.terms, "citation": public.citation})
    else:
        print(folder)
