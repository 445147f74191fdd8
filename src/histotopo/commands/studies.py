"""Commands that combine search, models and figures."""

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
    from histotopo.studies.papers import ABOUT
    from histotopo.studies.reproduce import as_text, reproduce

    with progress_bar() as progress:
        tables = reproduce(data.selection(dataset), cnn, epochs, progress)
    if as_json:
        print_json({name: tables[name] for name in ("notes", "rows")})
        return
    for name, table in as_text(tables).items():
        print(f"{name.replace(' ', ', table ')}. {ABOUT[name]}")
        print_frame(table)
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
