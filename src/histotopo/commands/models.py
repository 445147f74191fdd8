"""Commands that train and apply models."""

from dataclasses import replace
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
    from histotopo.evaluation.scores import ModelScores
    from histotopo.models.predicting import Predicted

RunArgument = Annotated[str, Argument(help="A run's id, name or folder.", show_default=False)]


def train(
    dataset: o.DatasetArgument,
    data: o.DatasetOptions,
    recipe: o.RecipeOptions,
    model: Annotated[
        str | None,
        Option(help="topoc-1, topoc-cnn or auto. Default: topoc-1; with --unit, auto without a backbone."),
    ] = None,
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
    from histotopo.models.settings import usual_method

    usual = usual_method(model, data.unit, bool(recipe.backbone or recipe.weights))
    method = replace(recipe, backbone=None, weights=None, backbone_options=None).method(usual)
    settings = {"split": split, "seed": seed, "features": features, "branch": branch, "epochs": epochs}
    settings |= {"positive": positive, "backbone": recipe.backbone, "weights": recipe.weights, "name": name}
    settings["backbone_options"] = recipe.backbone_options
    with progress_bar() as progress:
        listed = data.open(dataset, progress)
        run = train(listed, model, method, progress=progress, **settings)  # type: ignore[arg-type]
    note_skipped(read := as_read(listed))
    if as_json:
        about = {"run": run.id, "name": run.name, "device": run.refit.device, "methods": run.methods}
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
    unit: Annotated[
        str, Option(help="image; or slide or patient, for the vote of each one's images.")
    ] = "image",
    out: Annotated[Path | None, Option(help="Write the predictions to a .csv or .parquet file.")] = None,
    same_ids: o.SameIds = False,
    as_json: o.Json = False,
) -> None:
    """Apply a run. An image of its own dataset goes to the model that did not train on it."""
    from histotopo.api.training import open_run, predict_paths
    from histotopo.errors import require_choice
    from histotopo.features.export import check_destination, write_table
    from histotopo.models.predicting import CANNOT_CHECK, pooled
    from histotopo.workspace.registry import Source, all_entries

    model = open_run(run)
    require_choice("unit", unit, ("image", "slide", "patient"))
    if out:
        sources = Source(".", **data.stated), model.source, *(each.source for each in all_entries())
        check_destination(out, [path for source in sources for path in source.paths])
    with progress_bar() as progress:
        found = predict_paths(model, images, data.stated, same_ids, progress)
    for path, reason in found.unreadable.items():
        note(f"Skipped {path}: {reason}")
    notes = [] if model.familiar else [CANNOT_CHECK]
    for line in notes:
        note(line)
    skipped = [{"path": path, "reason": reason} for path, reason in found.unreadable.items()]
    about = {"run": model.id, "skipped": skipped, "notes": notes, "unit": unit}
    about["unit"] = unit = found.unit if unit == "image" else unit
    table = found.to_table(anyway) if unit == found.unit else pooled(found, unit, anyway)
    if out:
        write_table(table, out)
    if out and not as_json:
        print(f"{len(table):,} predictions written to {out}.")
    elif unit == "image":
        _print_images(found, anyway, as_json, about)
    elif as_json:
        shares = table.filter(regex="^(share|probability) of ")
        each = records(shares.set_axis(model.classes, axis=1))
        rows = records(table.drop(columns=shares.columns))
        print_json(
            about
            | {"predictions": [row | {"probabilities": own} for row, own in zip(rows, each, strict=True)]}
        )
    else:
        print_table([name.capitalize() for name in table], [list(row.values()) for row in records(table)])


def _print_images(found: "Predicted", anyway: bool, as_json: bool, about: dict[str, Any]) -> None:
    table = found.table.assign(
        label=found.labels(anyway), fold=found.table["fold"].astype("Int64").replace(-1, None)
    )
    rows = records(table[["path", "label", "standing", "reason", "fold"]])
    if as_json:
        for row, probabilities in zip(rows, found.probabilities.tolist(), strict=True):
            row["probabilities"] = dict(zip(found.classes, probabilities, strict=True))
        print_json(about | {"predictions": rows})
        return
    lines = [
        (row["label"], row["label"] and f"{most:.3f}", row["standing"], row["path"], row["reason"] or "")
        for row, most in zip(rows, found.probabilities.max(axis=1), strict=True)
    ]
    print_table(("Prediction", "Probability", "Image is", "Path", ""), lines)


def score(
    run: RunArgument,
    dataset: o.DatasetArgument,
    data: o.DatasetOptions,
    classes: Annotated[
        list[str] | None,
        Option(
            "--map",
            metavar="THEIRS=OURS",
            help="The run's class for one of the cohort's. Give it once for each.",
        ),
    ] = None,
    same_ids: o.SameIds = False,
    as_json: o.Json = False,
) -> None:
    """Score a frozen run on another cohort, beside controls that were trained on the run's own."""
    from histotopo.api.training import open_run
    from histotopo.errors import InputError
    from histotopo.features.extraction import as_read
    from histotopo.models.other_cohort import class_map, cut_alike

    model = open_run(run)
    pairs = [pair for each in classes or () for pair in (each.split(",") if each.count("=") > 1 else [each])]
    if wrong := [pair for pair in pairs if pair.count("=") != 1]:
        raise InputError(f"--map takes a class of the cohort, = and a class of the run; got {wrong[0]}.")
    with progress_bar() as progress:
        listed = cut_alike(model, data.open(dataset, progress), progress)
        scores = model.score(
            listed, class_map(pair.split("=") for pair in pairs), same_ids=same_ids, progress=progress
        )
    note_skipped(read := as_read(listed))
    if as_json:
        about = {"run": model.id, "name": model.name, "device": model.refit.device, "methods": model.methods}
        print_json(about | scores.to_json() | {"skipped": read.skipped_files()})
    else:
        _print_model_scores(scores)


def explain(
    run: RunArgument,
    image: Annotated[Path, Argument(show_default=False)],
    out: Annotated[
        Path | None, Option(help="A .png file of the image under its evidence, or a .npy of the map.")
    ] = None,
    target: Annotated[str | None, Option(metavar="CLASS", help="The default is the predicted class.")] = None,
    masks: Annotated[str | None, Option(help="This and the next three: if the run had them.")] = None,
    cells: str | None = None,
    microns: float | None = None,
    embeddings: str | None = None,
    as_json: o.Json = False,
) -> None:
    """Show where in an image a run's evidence lies."""
    from histotopo.api.training import open_run

    found = open_run(run).explain(
        image, target, masks=masks, cells=cells, microns=microns, embeddings=embeddings
    )
    if out:
        found.save(out, image)
    strongest = found.table.loc[found.table["contribution"].abs().nlargest(10).index]
    if as_json:
        about = {
            name: getattr(found, name)
            for name in ("target", "probability", "standing", "unplaced", "sentence")
        }
        print_json(about | {"strongest": records(strongest), "out": out and str(out)})
    else:
        print(found.sentence, end="\n\n")
        print_frame(strongest.astype({"contribution": float}).round(3).rename(columns=str.capitalize))


def runs(
    rename: Annotated[tuple[str, str] | None, Option(metavar="RUN NAME", help="Rename a run.")] = None,
    delete: Annotated[str | None, Option(metavar="RUN", help="Delete a run and its models.")] = None,
    methods: Annotated[str | None, Option(metavar="RUN", help="Print a run's methods paragraph.")] = None,
    export: Annotated[
        tuple[str, Path] | None, Option(metavar="RUN FILE", help="Write a run as one file.")
    ] = None,
    patients: Annotated[bool, Option("--patients", help="Export patient ids and file names too.")] = False,
    imported: Annotated[Path | None, Option("--import", metavar="FILE", help="Add an exported run.")] = None,
    weights: Annotated[
        str | None, Option(help="The backbone's weights, if an imported run needs them.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """List, rename, delete, export or import runs."""
    from histotopo.api.training import import_run
    from histotopo.models.run_store import delete_run, list_runs, open_run, rename_run

    if methods:
        text = open_run(methods).methods
        print_json({"methods": text}) if as_json else print(text)
        return
    if export:
        note(f"Written to {open_run(export[0]).export(export[1], patients=patients)}")
    if imported:
        note(f"Imported as {import_run(imported, weights=weights).name}")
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
            "dataset": "imported" if run.imported else run.selection.source.path,
        }
        for run in found
    ]
    if as_json:
        print_json({"runs": rows, "damaged": problems})
    else:
        print_table(
            ("Run", "Name", "Split", "Balanced accuracy", "Dataset"), [list(row.values()) for row in rows]
        )
