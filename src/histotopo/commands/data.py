"""Commands that serve, describe and extract datasets."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from histotopo.commands import options as o
from histotopo.commands.output import note, note_skipped, print_json, print_table
from histotopo.watching import progress_bar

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
    from histotopo.dashboard.server import launch

    for dataset in datasets or ():
        from histotopo.api.opening import selection_named
        from histotopo.datasets.opening import open_source
        from histotopo.workspace.registry import add_entry

        source = selection_named(dataset, magnification, **data.stated).source
        with progress_bar() as progress:
            entry = add_entry(source, progress=progress)
        if magnification and not launch.SERVING.datasets:
            launch.SERVING.magnification = open_source(entry.source).magnification_named(
                magnification.lower()
            )
        launch.SERVING.add([entry])
    launch.serve(port, browser, share, address, url)


def info(
    dataset: o.DatasetArgument,
    data: o.DatasetOptions,
    as_json: o.Json = False,
) -> None:
    """Say what a dataset holds, which files are skipped, and what the audit finds. The first time, it
    reads every image."""
    from histotopo.api.exploring import audit
    from histotopo.words import left_out_in_words, plural

    with progress_bar() as progress:
        found = audit(data.open(dataset, progress), progress=progress)
    checked = found.dataset
    summary = checked.summary()
    if as_json:
        print_json(summary | {"audit": found.to_json(), "audit_not_checked": found.unchecked})
        return
    print(
        f"{checked.layout}: {plural(len(checked), 'tile' if checked.is_tiles else 'image')}, "
        f"{checked.patients_in_words}"
    )
    for line in [*left_out_in_words(checked.left_out), *checked.notes]:
        print(line)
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
        ("Audit (--json lists them)", "Found"): found.table.to_numpy().tolist(),
        ("Class", "Its commonest sizes"): [
            row for leak in found.facts["size_gives_label_away"] for row in leak["sizes"].items()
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
    metadata: Annotated[
        bool,
        Option("--metadata", help="Add each image's size, a tile's place, and the tables' other columns."),
    ] = False,
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Compute Betti vectors, through the cache, and write them as a table."""
    from histotopo.api.exploring import extract
    from histotopo.features.export import check_destination, write_table
    from histotopo.features.methods import recipes_of
    from histotopo.features.store import load_features
    from histotopo.words import left_out_in_words, plural

    method = recipe.method("topoc")
    with progress_bar() as progress:
        listed = data.open(dataset, progress)
        if out:
            check_destination(out, listed.selection.source.paths)
        features = load_features(listed, method, progress, scheduler)
        features.gather([method], progress)
    if out:
        write_table(extract(listed, method, metadata=metadata), out)
    note_skipped(features.dataset)
    notes = [*left_out_in_words(features.dataset.left_out), *features.dataset.notes]
    if features.sizes_differ and any(
        each.scaling == "counts" and not each.size for each in recipes_of(method)
    ):
        notes.append(
            "The images' sizes are mixed, and these counts are raw, so larger images have larger ones. "
            "--metadata adds each image's width and height."
        )
    for line in notes:
        note(line)
    images, length = len(features.table), sum(features.widths(method))
    if as_json:
        found = {"out": out and str(out), "images": images, "features": length, "notes": notes}
        print_json(
            found | {"skipped": features.dataset.skipped_files(), "left_out": features.dataset.left_out}
        )
    else:
        print(
            f"{plural(images, listed.selection.unit)}, {length} features each: "
            f"{f'written to {out}' if out else 'cached'}."
        )


def cache(
    clear: Annotated[bool, Option("--clear", help="Empty it.")] = False, as_json: o.Json = False
) -> None:
    """Show the cache's place and size, or clear it."""
    from histotopo.errors import InputError
    from histotopo.jobs.job import running_jobs
    from histotopo.storage.cache import cache_bytes, cache_folder, clear_cache

    if clear:
        if running_jobs():
            raise InputError("A job is using the cache. Cancel it in the dashboard, or wait for it.")
        clear_cache()
    if as_json:
        print_json({"path": str(cache_folder()), "bytes": cache_bytes()})
    else:
        print(f"{cache_folder()}: {cache_bytes() / 1e6:,.1f} MB")


def doctor(as_json: o.Json = False) -> None:
    """Check the workspace, the slide libraries and the device, and print what a bug report needs."""
    from histotopo.studies import doctor

    about, checks = doctor.about(), list(doctor.checks())
    if as_json:
        print_json(
            {"ok": all(each.ok for each in checks), **about, "checks": [each._asdict() for each in checks]}
        )
    else:
        print(", ".join(f"{name} {value}" for name, value in about.items()), end="\n\n")
        print_table(
            ("Check", "", ""), [(each.name, "ok" if each.ok else "FAILED", each.detail) for each in checks]
        )
    if not all(each.ok for each in checks):
        raise Exit(1)
