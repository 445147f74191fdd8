"""Commands that make a dataset: from slides, or by download."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from histotopo.commands import options as o
from histotopo.commands.output import note, print_json
from histotopo.watching import progress_bar
from histotopo.words import plural


def tile(
    slides: Annotated[
        list[str], Argument(metavar="SLIDE...", help="Slides, or folders of them.", show_default=False)
    ],
    out: Annotated[Path, Option(help="The new dataset's folder.", show_default=False)],
    size: Annotated[int, Option(help="Pixels a side.")] = 224,
    magnification: Annotated[
        float, Option(parser=o.power, metavar="POWER", help="Of the tiles. 20 is 0.5 microns a pixel.")
    ] = 20,
    scanned_at: o.ScannedAt = None,
    cap: o.Cap = None,
    annotations: o.Annotations = None,
    labels: o.Labels = None,
    columns: o.Columns = None,
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Write whole slides' tiles out as image files. Run it again to resume."""
    from dataclasses import asdict

    from histotopo.datasets.slide_plan import Tiling
    from histotopo.datasets.tiling import tile_slides

    with progress_bar() as progress:
        tiled = tile_slides(
            slides,
            out,
            Tiling(size, magnification, cap, scanned_at, labels, columns, annotations),
            scheduler,
            progress,
        )
    for line in tiled.notes + [f"Skipped: {reason}" for reason in tiled.skipped]:
        note(line)
    tiles = sum(slide.tiles for slide in tiled.slides)
    if as_json:
        print_json({"out": str(out), "tiles": tiles, **asdict(tiled)})
    else:
        print(f"{plural(tiles, 'tile')} in {out}. Slides: {len(tiled.slides):,}.")


def geojson(
    dataset: o.DatasetArgument,
    data: o.DatasetOptions,
    out: Annotated[Path, Option(help="A folder, which gets a file for each slide.", show_default=False)],
    run: Annotated[str | None, Option(help="Give each tile this run's prediction.")] = None,
    target: Annotated[
        str | None, Option(metavar="CLASS", help="The class whose probability is given.")
    ] = None,
    channel: Annotated[
        str, Option(help="Without a run, each tile gets a Betti number of this channel.")
    ] = "gray",
    dimension: Annotated[int, Option(min=0, max=1)] = 0,
    threshold: Annotated[int, Option(min=0, max=255)] = 100,
    as_json: o.Json = False,
) -> None:
    """Write a value for each tile as GeoJSON, for QuPath."""
    from histotopo.api.heat import betti_heat, run_heat, write_geojson
    from histotopo.api.training import open_run
    from histotopo.errors import InputError
    from histotopo.models.other_cohort import cut_alike

    model = open_run(run) if run else None
    with progress_bar() as progress:
        if not (listed := data.open(dataset, progress).select(unit="image")).is_tiles:
            raise InputError("This dataset is neither slides nor their tiles.")
        listed = cut_alike(model, listed, progress) if model else listed
        written = []
        for name in listed.counts("slide"):
            tiles = listed.select(where=f"slide={name}")
            heat = (
                run_heat(model, tiles, target, progress)
                if model
                else betti_heat(tiles, channel, dimension, threshold, progress)
            )
            written.append(str(write_geojson(heat, listed.slides[name], out)))
    print_json({"files": written}) if as_json else print(*written, sep="\n")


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
