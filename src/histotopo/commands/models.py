"""Commands that train and apply models."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from histotopo.commands import options as o
from histotopo.commands.output import note, note_columns, print_json, print_scores, print_table, progress_bar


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
    name: Annotated[str | None, Option(help="The run's name.")] = None,
    as_json: o.Json = False,
) -> None:
    """Train a model, score it on held-out rows, and keep it as a run.

    For topoc-cnn, --backbone is densenet121 (the default), efficientnet_b0 or vgg16.
    """
    from histotopo.evaluation.classification import TITLES
    from histotopo.models.results import trained
    from histotopo.models.settings import Training
    from histotopo.models.training import train

    model, network = model.lower(), dict[str, Any]()
    if model == "topoc-cnn":
        network = {"backbone": recipe.backbone or Training.backbone, "weights": recipe.weights}
        recipe = replace(recipe, backbone=None, weights=None)
    method = recipe.method("auto" if model == "auto" else "topoc")
    settings = Training(model, method, split, seed, features, branch=branch, epochs=epochs, **network)
    selection = data.selection(dataset)
    note_columns(selection.open())
    with progress_bar() as progress:
        run = train(selection, settings, name, progress)
    record = run.record
    report = {
        "run": run.id,
        "name": run.name,
        "split": record["split"]["name"],
        "split_description": record["split"]["description"],
        "notes": record["split"]["notes"],
        "device": record["refit"]["device"],
        **record["scores"],
        "controls": record["controls"],
    }
    if weights := trained(run).block_weights:
        report["weights"] = weights
    if as_json:
        print_json(report)
    else:
        print(f"Run {run.id}: {run.name}, on the {report['device']}")
        print_scores(report, TITLES, report["chance"])


def predict(
    run: Annotated[str, Argument(help="A run's id, name or folder.", show_default=False)],
    images: Annotated[list[str], Argument(metavar="IMAGE...", help="Files or folders.", show_default=False)],
    as_json: o.Json = False,
) -> None:
    """Apply a run. An image of its own dataset is judged by the model that did not train on it."""
    from histotopo.errors import InputError
    from histotopo.models.results import trained
    from histotopo.workspace.runs import open_run

    model = trained(open_run(run))
    paths, unreadable = [path for given in images for path in _files(given)], dict[Path, str]()
    with progress_bar() as progress:
        judged = model.judge_files(paths, progress, unreadable)
    if not judged:
        raise InputError(f"Cannot read {paths[0]}: {unreadable[paths[0]]}.")
    for path, reason in unreadable.items():
        note(f"Skipped {path}: {reason}")
    verdicts = list(zip((path for path in paths if path not in unreadable), judged, strict=True))
    if as_json:
        print_json(
            {
                "run": model.run.id,
                "predictions": [{"path": str(path), **asdict(each)} for path, each in verdicts],
                "skipped": [{"path": str(path), "reason": reason} for path, reason in unreadable.items()],
            }
        )
    else:
        rows = [
            (each.label, f"{each.probabilities[each.label]:.3f}", each.standing, path)
            for path, each in verdicts
        ]
        print_table(("Prediction", "Probability", "Image is", "Path"), rows)


def _files(given: str) -> list[Path]:
    from histotopo.datasets.listing import list_images
    from histotopo.errors import InputError

    if not (given and (path := Path(given)).exists()):
        raise InputError(f"Cannot read {given!r}: there is no such file or folder.")
    return [path / name for name in list_images(path).names] if path.is_dir() else [path]


def runs(
    rename: Annotated[tuple[str, str] | None, Option(metavar="RUN NAME", help="Rename a run.")] = None,
    delete: Annotated[str | None, Option(metavar="RUN", help="Delete a run and its models.")] = None,
    as_json: o.Json = False,
) -> None:
    """List, rename or delete runs."""
    from histotopo.workspace.runs import delete_run, list_runs, open_run

    if rename:
        open_run(rename[0]).rename(rename[1])
    if delete:
        delete_run(delete)
    found, problems = list_runs()
    for problem in problems.values():
        note(problem)
    rows = [
        {
            "run": run.id,
            "name": run.name,
            "split": run.record["split"]["name"],
            "balanced_accuracy": round(run.record["scores"]["balanced_accuracy"], 3),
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
