"""Commands that combine search, models and figures."""

from pathlib import Path
from typing import Annotated

from typer import Option

from histotopo.commands import options as o
from histotopo.commands.output import note_skipped, print_frame, print_json, print_table
from histotopo.watching import progress_bar


def differences(
    dataset: o.DatasetArgument,
    data: o.DatasetOptions,
    recipe: o.RecipeOptions,
    by: Annotated[
        str, Option(metavar="COLUMN", help="A column of classes, or of numbers such as age.")
    ] = "label",
    as_json: o.Json = False,
) -> None:
    """Test whether the classes' curves differ, with patients as the unit."""
    from histotopo.api.concluding import differences

    with progress_bar() as progress:
        found = differences(data.open(dataset, progress), recipe.method("topoc"), by=by, progress=progress)
    if as_json:
        print_json(found.to_json())
        return
    print(found.sentence, *found.notes, sep="\n")
    if found.ranges:
        print()
        print_frame(found.table.rename(columns=str.capitalize))


def reproduce(
    dataset: o.DatasetArgument,
    data: o.DatasetOptions,
    cnn: Annotated[bool, Option(help="Also TopOC-CNN's tables, which take most of the time.")] = True,
    epochs: Annotated[int, Option(min=1, help="Of TopOC-CNN.")] = 100,
    positive: o.Positive = None,
    as_json: o.Json = False,
) -> None:
    """Build the papers' tables, on their split and on unseen patients. Run it again to resume."""
    from histotopo.studies.reproduce import as_text, reproduce

    with progress_bar() as progress:
        tables = reproduce(data.open(dataset, progress), cnn, epochs, positive, progress)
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
        list[str] | None,
        Option("--preset", "--recipe", help="Give it once for each. Default: thir, topoc and robust."),
    ] = None,
    resolution: Annotated[
        list[int] | None, Option(help="Try each preset at this one. Give it once for each.")
    ] = None,
    split: o.Split = None,
    k: o.K = 5,
    as_json: o.Json = False,
) -> None:
    """Score several recipes' search side by side, with the nested score of picking the best."""
    from histotopo.evaluation.splits import make_split
    from histotopo.features.presets import COMPARED, get_method
    from histotopo.features.store import extracted
    from histotopo.studies.compare import candidates, compare
    from histotopo.words import number, span

    methods = candidates(list(map(get_method, preset or COMPARED)), resolution or ())
    with progress_bar() as progress:
        listed = data.open(dataset, progress)
        make_split(listed.table, split)  # what the labels rule out is refused before any image is read
        features = extracted(listed, methods, progress)
        found = compare(features, methods, split, k, progress)
    note_skipped(features.dataset)
    if as_json:
        print_json(found | {"skipped": features.dataset.skipped_files()})
        return
    print(f"Split: {found['split_description']}. The 95% intervals are over {found['resampled']}.\n")
    rows = [(row["name"], number(row["score"]), span(row["interval"])) for row in found["rows"]]
    print_table(
        ("Recipe", f"Precision@{k}", "95% interval"), [*rows, ("Chance", number(found["chance"]), "")]
    )
    print("", *found["notes"], sep="\n")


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
    from histotopo.api.report import write_report

    with progress_bar() as progress:
        listed, method = data.open(dataset, progress), recipe.method("topoc")
        write_report(listed, out, method, images=images, patients=patients, umap=umap, progress=progress)
    if as_json:
        print_json({"out": str(out)})
    else:
        print(out)
