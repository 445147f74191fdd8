"""Commands that train and apply models."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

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
    from histotopo.evaluation.scores import ModelScores

RunArgument = Annotated[str, Argument(help="A run's id, name or folder.", show_default=False)]


def train(
    dataset: o.DatasetArgument,
    data: o.DatasetOptions,
    recipe: o.RecipeOptions,
    model: Annotated[str, Option(help="topoc-1, topoc-cnn or auto.")] = "topoc-1",
    split: o.Split = None,
    features: Annotated[
        int, Option(help="topoc-1: how many of the best to keep. The paper tries 50 to 400.")
    ] = 200,
    branch: Annotated[int, Option(help="topoc-cnn: the topological branch, 0, 64, 128 or 256.")] = 256,
    epochs: Annotated[int, Option(help="topoc-cnn.")] = 100,
    seed: o.Seed = 0,
    positive: o.Positive = None,
    name: Annotated[str | None, Option(help="The run's name.")] = None,
    as_json: o.Json = False,
) -> None:
    """Train a model, score it on held-out rows, and keep it as a run.

    For topoc-cnn, --backbone is densenet121 (the default), efficientnet_b0 or vgg16.
    """
    from histotopo.api.training import train
    from histotopo.features.extraction import as_read

    method = replace(recipe, backbone=None, weights=None).method(
        "auto" if model.lower() == "auto" else "topoc"
    )
    settings = {"split": split, "seed": seed, "features": features, "branch": branch, "epochs": epochs}
    settings |= {"positive": positive, "backbone": recipe.backbone, "weights": recipe.weights, "name": name}
    with progress_bar() as progress:
        listed = data.open(dataset, progress)
        run = train(listed, model, method, progress=progress, **settings)  # type: ignore[arg-type]
    note_skipped(read := as_read(listed))
    if as_json:
        about = {"run": run.id, "name": run.name, "device": run.refit.device}
        print_json(about | run.scores.to_json() | {"skipped": read.skipped_files()})
    else:
        print(f"Run {run.id}: {run.name}, on the {run.refit.device}\n")
        _print_model_scores(run.scores)


def _print_model_scores(scores: "ModelScores") -> None:
    print_scores(scores)
    print()
    print_frame(scores.class_table)


def predict(
    run: RunArgument,
    images: Annotated[
        list[str], Argument(metavar="IMAGE...", help="Files, folders or listed datasets.", show_default=False)
    ],
    data: o.SourceOptions,
    anyway: Annotated[bool, Option("--anyway", help="Name a class for unfamiliar images too.")] = False,
    as_json: o.Json = False,
) -> None:
    """Apply a run. An image of its own dataset goes to the model that did not train on it."""
    from histotopo.api.training import open_run, predict_paths
    from histotopo.models.predicting import CANNOT_CHECK

    model = open_run(run)
    with progress_bar() as progress:
        found = predict_paths(model, images, data.stated, progress=progress)
    for path, reason in found.unreadable.items():
        note(f"Skipped {path}: {reason}")
    notes = [] if model.familiar else [CANNOT_CHECK]
    for line in notes:
        note(line)
    table = found.table.assign(
        label=found.labels(anyway), fold=found.table["fold"].astype("Int64").replace(-1, None)
    )
    rows = records(table[["path", "label", "standing", "reason", "fold"]])
    if as_json:
        for row, probabilities in zip(rows, found.probabilities.tolist(), strict=True):
            row["probabilities"] = dict(zip(model.classes, probabilities, strict=True))
        skipped = [{"path": path, "reason": reason} for path, reason in found.unreadable.items()]
        print_json({"run": model.id, "predictions": rows, "skipped": skipped, "notes": notes})
        return
    lines = [
        (row["label"], row["label"] and f"{most:.3f}", row["standing"], row["path"], row["reason"] or "")
        for row, most in zip(rows, found.probabilities.max(axis=1), strict=True)
    ]
    print_table(("Prediction", "Probability", "Image is", "Path", ""), lines)


def runs(
    rename: Annotated[tuple[str, str] | None, Option(metavar="RUN NAME", help="Rename a run.")] = None,
    delete: Annotated[str | None, Option(metavar="RUN", help="Delete a run and its models.")] = None,
    as_json: o.Json = False,
) -> None:
    """List, rename or delete runs."""
    from histotopo.models.run_store import delete_run, list_runs, open_run, rename_run

    if rename:
        rename_run(open_run(rename[0]), rename[1])
    if delete:
        delete_run(delete)
    found, problems = list_runs()
    for problem in problems.values():
        note(problem)
    rows = [
        {
            "run": run.id,
            "name": run.name,
            "split": run.split,
            "balanced_accuracy": round(run.headline["balanced_accuracy"] or 0, 3),
            "dataset": run.selection.source.path,
        }
        for run in found
    ]
    if as_json:
        print_json({"runs": rows, "damaged": problems})
    else:
        print_table(
            ("Run", "Name", "Split", "Balanced accuracy", "Dataset"), [list(row.values()) for row in rows]
        )
