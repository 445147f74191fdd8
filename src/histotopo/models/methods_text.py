"""A methods paragraph, written from the settings that were really used."""

from histotopo.datasets.patients import patient_noun
from histotopo.evaluation.curve_test import DRAWS
from histotopo.features.backbone import Backbone
from histotopo.features.presets import describe
from histotopo.models.run import Run
from histotopo.models.settings import BACKBONES, Training
from histotopo.topology.blocks import Block, Method
from histotopo.topology.recipe import Recipe
from histotopo.words import number, plural, span

TEST = (
    "Classes were compared on each patient's mean curves, by a wild cluster bootstrap of the largest t "
    f"statistic over all thresholds and curves ({DRAWS:,} draws)."
)
_GRIDS = {"fixed": "fixed thresholds", "quantile": "quantiles of each image"}


def recipe_methods(method: Method) -> str:
    return (
        f"Images were described by the recipe {describe(method)}: "
        f"{'; '.join(_block(part.block) for part in method.parts)}."
    )


def _block(block: Block) -> str:
    if isinstance(block, Backbone):
        return f"the embedding of the frozen network {block.title}"
    if not isinstance(block, Recipe):
        return type(block).__name__.lower()
    kind = {"betti": "Betti curves", "landscape": "landscapes"}.get(block.summary, "persistence images")
    sweep = {False: "sublevel", True: "superlevel", "both": "sublevel and superlevel"}[block.superlevel]
    details = [
        f"{kind} ({', '.join(f'b{each}' for each in block.dimensions)}; {sweep}) of {block.swept}",
        f"at {block.resolution} {_GRIDS.get(block.grid, 'points of the range of each image')}",
        block.threshold_range != (0, 255) and "from {} to {}".format(*block.threshold_range),
        block.size and f"resized to {block.size} pixels a side",
        block.scales != (0,) and f"at sigma {' and '.join(map(str, block.scales))}",
        block.lifespan > 1 and f"without bars shorter than {block.lifespan}",
    ]
    return ", ".join(str(each) for each in details if each)


def _model(settings: Training) -> str:
    if settings.model == "auto":
        return (
            "a logistic regression with balanced classes, "
            "its blocks weighed on inner folds of the training patients"
        )
    if settings.model == "topoc-1":
        return (
            f"TopOC-1: XGBoost with 300 trees of depth 5 and {settings.bins} bins, "
            f"on the {settings.features} "
            "features that ranked best in the training rows"
        )
    branch = f"a topological branch of {settings.branch}" if settings.branch else "no topological branch"
    return f"TopOC-CNN on a frozen {BACKBONES[settings.backbone]} with {branch}, for {settings.epochs} epochs"


def _tiling(run: Run) -> str:
    rows, cap = run.rows, run.selection.source.cap
    tiles = plural(int(rows["images"].sum()) if "images" in rows else len(rows), "tile")
    return (
        f"Slides were cut into {tiles} of {run.tiling['size']} pixels a side, without overlap, "
        f"each at least a quarter tissue{f', and at most {cap:,} a slide, drawn at random' if cap else ''}."
    )


def run_methods(run: Run) -> str:
    """It names no file and no patient. Of a filter it names the column, since its value could be an id."""
    rows, scores, selection = run.rows, run.scores, run.selection
    people = f" from {plural(count, patient_noun(rows))}" if (count := rows["patient"].nunique()) else ""
    powers = ", ".join(sorted(rows["magnification"].dropna().unique()))
    classes = "; ".join(f"{name}, {(rows['label'] == name).sum():,}" for name in run.classes)
    controls = ", ".join(title.lower() for title in scores.controls)
    score = (
        f"{number(scores.estimates['balanced_accuracy'])} (95% interval "
        f"{span(scores.intervals['balanced_accuracy'])})"
    )
    sentences = [
        f"The cohort was {plural(len(rows), run.settings.unit)}{people}{f', at {powers}' if powers else ''} "
        f"({classes}).",
        run.tiling and _tiling(run),
        selection.where and f"It was filtered by {', '.join(selection.filtered_by)}.",
        *(run.basis.sentences or ["No image was left out."]),
        scores.cleaning_warning,
        recipe_methods(run.settings.method),
        f"The model was {_model(run.settings)}.",
        run.settings.unit != "image"
        and f"It was given each {run.settings.unit}'s shares of k-means clusters of tiles, "
        "fitted within the training folds.",
        f"The split was: {run.basis.description}, with seed {run.settings.seed}.",
        f"Balanced accuracy on the held-out {run.settings.unit}s was {score}.",
        f"Intervals are Wilson's, from a bootstrap over {scores.resampled} "
        "whose variance was doubled to allow "
        "for refitting.",
        controls
        and f"The controls ({controls}) had the same folds, "
        "and paired differences were tested by Newcombe's interval.",
        scores.verdict,
        f"Software: {', '.join(f'{name} {version}' for name, version in run.versions.items())}.",
    ]
    return " ".join(str(each) for each in sentences if each)
