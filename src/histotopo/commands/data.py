"""Commands that serve, describe and extract datasets."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from histotopo.commands import options as o
from histotopo.commands.output import note_columns, note_skipped, print_json, print_table, progress_bar

_MOST_LISTED = 20


def serve(
    data: o.SourceOptions,
    datasets: Annotated[
        list[str] | None, Argument(metavar="[DATASET]...", help="Folders to add and open.")
    ] = None,
    magnification: Annotated[str | None, Option(help="The one that pages start on.")] = None,
    port: Annotated[int, Option(min=1, max=65535)] = 8501,
    browser: Annotated[bool, Option(help="Open it in the browser.")] = True,
    share: Annotated[
        bool,
        Option(
            "--share", help="Let in anyone on the network who has a link. Guests see the named datasets only."
        ),
    ] = False,
    address: Annotated[str | None, Option(help="The address to listen on.")] = None,
    url: Annotated[str | None, Option(help="Behind a proxy: the address that visitors type.")] = None,
) -> None:
    """Run the dashboard."""
    from histotopo.dashboard import launch

    for dataset in datasets or ():
        from histotopo.workspace.registry import ensure_entry

        entry = ensure_entry(data.source(dataset))
        if magnification and not launch.SERVING.datasets:
            launch.SERVING.magnification = entry.source.open().magnification_named(magnification.lower())
        launch.SERVING.add([entry])
    launch.serve(port, browser, share, address, url)


def info(
    dataset: o.DatasetArgument,
    data: o.DatasetOptions,
    as_json: o.Json = False,
) -> None:
    """Say what a dataset holds, which files are skipped, and what the audit finds. The first time, it
    reads every image."""
    from histotopo.features.extraction import extract
    from histotopo.features.store import Features
    from histotopo.studies.audit import FINDINGS, audit

    with progress_bar() as progress:
        checked = extract(data.selection(dataset).open(), progress=progress)
    summary, found = checked.summary(), audit(Features(checked))
    note_columns(checked)
    if as_json:
        print_json(summary | {"audit": found.to_json()})
        return
    print(f"{checked.layout}: {len(checked):,} images; patients: {summary['patients'] or 'unknown'}")
    if summary["unlabelled"]:
        print(f"Without a label: {summary['unlabelled']:,}")
    if summary["patients"] and (anonymous := checked.table["patient"].isna().sum()):
        print(f"Without a patient: {anonymous:,}")
    tables: dict[tuple[str, ...], Any] = {
        ("Folder level", "Read as"): []
        if checked.tasks
        else [(each.examples, each.role) for each in checked.levels],
        ("Class", "Images"): summary["classes"].items(),
        ("Magnification", "Images"): summary["magnifications"].items(),
        ("Split", "Images"): summary["splits"].items(),
        ("Skipped file", "Reason"): checked.skipped,
        ("Audit (--json lists them)", "Found"): [
            (FINDINGS[name][0], count) for name, count in found.counts.items()
        ],
    }
    if matching := checked.matching:
        tables["Label table", "Column"] = [
            *matching.columns.items(),
            *(("other", name) for name in checked.extras),
        ]
        tables |= {
            (f"{title}: {len(rows):,}",): [(row,) for row in rows[:_MOST_LISTED]]
            for title, rows in matching.problems.items()
        }
    for header, rows in tables.items():
        if rows:
            print()
            print_table(header, rows)


def extract(
    dataset: o.DatasetArgument,
    data: o.DatasetOptions,
    recipe: o.RecipeOptions,
    out: Annotated[
        Path | None, Option(help="A .parquet or .csv file. Without it, only the cache is filled.")
    ] = None,
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Compute Betti vectors, through the cache, and write them as a table."""
    from histotopo.features.export import check_destination, feature_table, write_table
    from histotopo.features.store import load_features

    method = recipe.method("topoc")
    selection = data.selection(dataset)
    listed = selection.open()
    if out:
        check_destination(out, selection.source.paths)
    with progress_bar() as progress:
        features = load_features(listed, method, progress, scheduler)
    if out:
        write_table(feature_table(features, method), out)
    note_skipped(features.dataset)
    images, length = len(features.table), sum(features.widths(method))
    if as_json:
        print_json(
            {
                "out": out and str(out),
                "images": images,
                "features": length,
                "skipped": features.dataset.summary()["skipped"],
            }
        )
    else:
        print(f"{images:,} images, {length} features each: {f'written to {out}' if out else 'cached'}.")


def cache(
    clear: Annotated[bool, Option("--clear", help="Empty it.")] = False, as_json: o.Json = False
) -> None:
    """Show the cache's place and size, or clear it."""
    from histotopo.errors import InputError
    from histotopo.jobs.job import running_jobs
    from histotopo.workspace.cache import cache_bytes, cache_folder, clear_cache

    if clear:
        if running_jobs():
            raise InputError("A job is using the cache. Cancel it in the dashboard, or wait for it.")
        clear_cache()
    if as_json:
        print_json({"path": str(cache_folder()), "bytes": cache_bytes()})
    else:
        print(f"{cache_folder()}: {cache_bytes() / 1e6:,.1f} MB")
