"""Commands that combine search, models and figures."""

from pathlib import Path
from typing import Annotated

from typer import Option

from histotopo.commands import options as o
from histotopo.commands.output import print_frame, print_json, print_table, progress_bar


def reproduce(
    dataset: o.DatasetArgument,
    data: o.DatasetOptions,
    cnn: Annotated[bool, Option(help="Also TopOC-CNN's tables, which take most of the time.")] = True,
    epochs: Annotated[int, Option(min=1, help="Of TopOC-CNN.")] = 100,
    as_json: o.Json = False,
) -> None:
    """Build the papers' tables, on their split and on unseen patients. Run it again to resume."""
    from histotopo.studies.reproduce import as_text, reproduce

    with progress_bar() as progress:
        tables = reproduce(data.selection(dataset), cnn, epochs, progress)
    if as_json:
        print_json({name: tables[name] for name in ("notes", "rows")})
        return
    for title, (about, cells) in as_text(tables).items():
        print(f"{title}. {about}")
        print_frame(cells)
        print()
    print(*tables["notes"], sep="\n")


def compare(
    dataset: o.DatasetArgument,
    data: o.DatasetOptions,
    preset: Annotated[
        list[str] | None, Option(help="Give it once for each. Default: thir, topoc and robust.")
    ] = None,
    resolution: Annotated[
        list[int] | None, Option(help="Try each preset at this one. Give it once for each.")
    ] = None,
    split: o.Split = None,
    k: o.K = 5,
    as_json: o.Json = False,
) -> None:
    """Score several recipes' search side by side, with the nested score of picking the best."""
    from histotopo.evaluation.intervals import number, span
    from histotopo.evaluation.splits import check_split
    from histotopo.features.extraction import extract
    from histotopo.features.presets import COMPARED, get_method
    from histotopo.features.store import Features
    from histotopo.studies.compare import candidates, compare

    methods = candidates(list(map(get_method, preset or COMPARED)), resolution or ())
    listed = data.selection(dataset).open()
    check_split(listed.table, split)
    with progress_bar() as progress:
        found = compare(Features(extract(listed, methods, progress)), methods, split, k, progress)
    if as_json:
        print_json(found)
        return
    print(f"Split: {found['split_description']}. Intervals resample {found['resampled']}.\n")
    rows = [(row["name"], number(row["score"]), span(row["interval"])) for row in found["rows"]]
    print_table(
        ("Recipe", f"Precision@{k}", "95% interval"), [*rows, ("Chance", number(found["chance"]), "")]
    )


def report(
    dataset: o.DatasetArgument,
    data: o.DatasetOptions,
    recipe: o.RecipeOptions,
    out: Annotated[Path, Option(help="The .html file to write.", show_default=False)],
    images: Annotated[bool, Option("--images", help="Include the sample queries' images.")] = False,
    patients: Annotated[bool, Option("--patients", help="Include patient ids and file names.")] = False,
    umap: Annotated[bool, Option(help="Lay the map out with UMAP, or else with PCA, which is quick.")] = True,
    as_json: o.Json = False,
) -> None:
    """Write one HTML file that opens offline: summary, audit, bands, map, runs and sample queries."""
    from histotopo.figures.report import Contents, write_report

    with progress_bar() as progress:
        write_report(
            data.selection(dataset), recipe.method("topoc"), Contents(images, patients, umap), out, progress
        )
    if as_json:
        print_json({"out": str(out)})
    else:
        print(out)
