"""Commands that search."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from histotopo.commands import options as o
from histotopo.commands.output import (
    note,
    note_skipped,
    print_frame,
    print_json,
    print_scores,
    print_table,
    records,
)
from histotopo.watching import progress_bar

if TYPE_CHECKING:
    from histotopo.datasets.dataset import Dataset


def search(
    dataset: o.DatasetArgument,
    image: Annotated[
        Path, Argument(help="The query: one of the dataset's images, or any other.", show_default=False)
    ],
    data: o.DatasetOptions,
    recipe: o.RecipeOptions,
    k: o.K = 5,
    same_patient: Annotated[bool, Option("--same-patient", help="Allow the query's own patient.")] = False,
    patient: Annotated[
        str | None, Option(help="Whose the query is, if it is from outside the dataset.")
    ] = None,
    mask: Annotated[str | None, Option(help="The mask of a query from outside.")] = None,
    query_cells: Annotated[str | None, Option(help="The cells of a query from outside.")] = None,
    slides: Annotated[bool, Option("--slides", help="Rank the slides of a tiled dataset.")] = False,
    as_json: o.Json = False,
) -> None:
    """Find the images most like a query, at its magnification and from other patients."""
    from histotopo.api.searching import find_similar
    from histotopo.datasets.patients import patient_noun

    with progress_bar() as progress:
        listed, method = data.open(dataset, progress), recipe.method("thir")
        side: dict[str, Any] = {}
        if str(image.resolve()) not in set(listed.table["path"]) and listed.selection.unit == "image":
            own = listed.selection.source.side_inputs
            if (own.masks and not mask) or (own.cells and not query_cells) or own.embeddings:
                _require_own_name(listed, image)
            side = vars(own) | {"masks": mask or own.masks, "cells": query_cells or own.cells}
        found = find_similar(
            listed, image, method, k, same_patient=same_patient, patient=patient, progress=progress, **side
        )
    note_skipped(found.features.dataset)
    if warning := found.warning:
        note(warning)
    if slides:
        ranked = found.slides()
        if as_json:
            print_json({"query": str(image), "slides": records(ranked)})
        else:
            print_frame(ranked.round(4).fillna("-").rename(columns=str.capitalize))
        return
    matches, results, first = found.matches, records(found.table), found.table.columns[0]
    if as_json:
        answer = {"query": str(image), "patient_left_out": matches.patient_left_out, "vote": found.vote}
        print_json(
            answer
            | {"warning": warning or None, "left_out": found.features.dataset.left_out, "results": results}
        )
        return
    rows = [(f"{row['distance']:,.5g}", row["label"], row["patient"], row[first]) for row in results]
    print_table(("Distance", "Label", "Patient", first.capitalize()), rows)
    if matches.vote:
        print(f"\nVote: {matches.vote[0]}, {matches.vote[1]} of {len(results)}.")
    if matches.patient_left_out:
        print(
            f"{patient_noun(listed.table).capitalize()} {matches.patient_left_out}, the query's own, was "
            "left out; --same-patient allows it."
        )


def _require_own_name(dataset: "Dataset", image: Path) -> None:
    """Masks, cells and embeddings are found by name, so a namesake from outside would get another's."""
    from histotopo.errors import InputError

    if not image.is_file() or image.resolve().is_relative_to(dataset.root):
        return
    for path in map(Path, dataset.table["path"]):
        if path.stem.casefold() == image.stem.casefold() and path.read_bytes() != image.read_bytes():
            raise InputError(
                f"{image} has the name of another picture, {path}, and would get that one's mask, cells "
                "or embedding. Rename it."
            )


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
    from histotopo.api.searching import evaluate
    from histotopo.features.store import features_of

    with progress_bar() as progress:
        listed = data.open(dataset, progress)
        scores = evaluate(listed, recipe.method("thir"), k, split=split, seed=seed, progress=progress)
    note_skipped(read := features_of(listed).dataset)
    if as_json:
        print_json(scores.to_json() | {"skipped": read.skipped_files()})
    else:
        print(f"{len(scores.queries):,} queries, K = {k}\n")
        print_scores(scores)
