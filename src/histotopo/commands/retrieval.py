"""Commands that search."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from histotopo.commands import options as o
from histotopo.commands.output import (
    note,
    note_skipped,
    print_frame,
    print_json,
    print_scores,
    print_table,
    progress_bar,
    records,
)


def search(
    dataset: o.DatasetArgument,
    image: Annotated[
        Path, Argument(help="The query: one of the dataset's images, or any other.", show_default=False)
    ],
    data: o.DatasetOptions,
    recipe: o.RecipeOptions,
    k: o.K = 5,
    same_patient: Annotated[bool, Option("--same-patient", help="Allow the query's own patient.")] = False,
    slides: Annotated[bool, Option("--slides", help="Rank the slides of a tiled dataset.")] = False,
    as_json: o.Json = False,
) -> None:
    """Find the images most like a query, at its magnification and from other patients."""
    from histotopo.features.store import load_features
    from histotopo.images.decode import read_image
    from histotopo.search.cautions import cautions
    from histotopo.search.query import query_from_file, rank_slides, search

    method = recipe.method("thir")
    listed = data.selection(dataset).open()
    read_image(image)  # a bad query fails before the extraction, not after it
    with progress_bar() as progress:
        features = load_features(listed, method, progress)
    query = query_from_file(features, image)
    note_skipped(features.dataset)
    if slides:
        ranked = rank_slides(features, query, method, k, same_patient)
        if as_json:
            print_json({"query": str(image), "slides": records(ranked)})
        else:
            print_frame(ranked.round(4).fillna("-").rename(columns=str.capitalize))
        return
    matches = search(features, query, method, k, same_patient)
    if caution := cautions(features, matches, method, same_patient):
        note(caution)
    results = records(matches.table[["path", "label", "patient", "magnification", "distance"]])
    if as_json:
        vote = matches.vote and matches.vote[0]
        print_json(
            {
                "query": str(image),
                "patient_left_out": matches.patient_left_out,
                "vote": vote,
                "results": results,
            }
        )
        return
    rows = [(f"{row['distance']:,.5g}", row["label"], row["patient"], row["path"]) for row in results]
    print_table(("Distance", "Label", "Patient", "Path"), rows)
    if matches.vote:
        print(f"\nVote: {matches.vote[0]}, {matches.vote[1]} of {len(results)}.")
    if matches.patient_left_out:
        print(f"Patient {matches.patient_left_out}, the query's own, was left out; --same-patient allows it.")


def evaluate(
    dataset: o.DatasetArgument,
    data: o.DatasetOptions,
    recipe: o.RecipeOptions,
    split: o.Split = None,
    k: o.K = 5,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Score the search: how often an image's neighbours share its class."""
    from histotopo.evaluation.retrieval import TITLES
    from histotopo.evaluation.splits import check_split, make_split
    from histotopo.features.store import load_features
    from histotopo.search.evaluate import evaluate_search

    method = recipe.method("thir")
    listed = data.selection(dataset).open()
    check_split(listed.table, split)
    with progress_bar() as progress:
        features = load_features(listed, method, progress)
        report = evaluate_search(features, method, make_split(features.table, split, seed), k, progress)
    note_skipped(features.dataset)
    if as_json:
        print_json(report | {"skipped": features.dataset.summary()["skipped"]})
    else:
        print(f"{report['queries']:,} queries, K = {k}")
        print_scores(report, TITLES, report["chances"])
