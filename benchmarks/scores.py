"""Every score in docs/results.md: python -m benchmarks.scores BREAKHIS KATHER SCRATCH [PART...]"""

import io
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.measure import grown, report, use_workspace
from histotopo import open_dataset
from histotopo.evaluation.classification import difference
from histotopo.evaluation.splits import codes, make_split
from histotopo.features.extraction import extract
from histotopo.features.measures import image_blocks
from histotopo.features.methods import Control, tuned, with_backbone
from histotopo.features.presets import AUTO, PRESETS, ROBUST, THIR
from histotopo.features.store import Features
from histotopo.features.windows import WINDOWS, Windows
from histotopo.images.decode import read_image
from histotopo.models.settings import BACKBONES, Training
from histotopo.models.trial import Trial
from histotopo.search.evaluate import neighbours, ranking
from histotopo.search.nearest import nearest, nearest_to_each
from histotopo.search.query import query_from_row
from histotopo.search.regions import search_regions
from histotopo.search.space import placed
from histotopo.storage.home import workspace_folder
from histotopo.words import number, span

CONTROLS = {control.title: control for control in (Control("colour"), Control("stains"))}


def searched(features: Features, method) -> dict:
    extract(features.dataset, [method])
    split = make_split(features.table)
    return ranking(features, split, neighbours(features, method, split)).report(5)


def cell(scores: dict, name: str) -> str:
    return f"{number(scores[name])} ({span(scores['intervals'][name])})"


def search(sets: list[Features]) -> None:
    methods = {**PRESETS, "auto, no backbone": with_backbone(AUTO, "none"), **CONTROLS}
    for name, method in methods.items():
        report(name, *(cell(searched(each, method), "precision_at_k") for each in sets))
    report("Chance", *(number(searched(each, THIR)["chance"]) for each in sets))
    hits = []
    for features in sets:
        vectors, labels = features.vectors(THIR), codes(features.table["label"])
        rows = np.arange(len(labels))
        found = nearest_to_each(vectors, vectors, 5, lambda part, rows=rows: rows[part, None] != rows)
        hits.append(number((labels[found] == labels[:, None]).any(axis=1).mean()))
    report("thir hit@5, each image against all the others", *hits)


def held_out(features: Features, settings: Training, split: str):
    extract(features.dataset, settings.methods)
    return Trial(features, settings, make_split(features.table, split)).held_out()


def models(sets: list[Features]) -> None:
    tried = {
        "TopOC-1": Training(),
        "auto": Training("auto", AUTO),
        "auto, no backbone": Training("auto", with_backbone(AUTO, "none")),
        "auto, backbone alone": Training("auto", PRESETS["backbone"]),
        **{name: Training(method=control, quick=True) for name, control in CONTROLS.items()},
    }
    for name, settings in tried.items():
        scores = (held_out(each, settings, split).report() for each in sets for split in ("image", "patient"))
        report(name, *(cell(each, "balanced_accuracy") for each in scores))


def branch(sets: list[Features]) -> None:
    for backbone, split in product(BACKBONES, ("image", "patient")):
        settings = (Training("topoc-cnn", backbone=backbone, branch=size) for size in (0, 256))
        vanilla, joined = (held_out(sets[0], each, split) for each in settings)
        scores = (number(each.scores()["balanced_accuracy"]) for each in (vanilla, joined))
        report(BACKBONES[backbone], split, *scores, cell(difference(vanilla, joined), "balanced_accuracy"))


def sizes(sets: list[Features]) -> None:
    """A corner of 2,000 Kather tiles, at sizes that no preset was shaped on."""
    for side in (50, 96):
        root = grown(sets[1].dataset.root, 2000, workspace_folder().parent, side)
        features = Features(extract(open_dataset(root)))
        methods = (PRESETS[name] for name in ("thir", "robust", "backbone", "auto"))
        report(side, *(cell(searched(features, method), "precision_at_k") for method in methods))


def ablation(sets: list[Features]) -> None:
    changed = {
        "no smoothing": tuned(ROBUST, scales=(0,)),
        "no least lifespan": tuned(ROBUST, lifespan=1),
        "sublevel only": tuned(ROBUST, superlevel=False),
        "no square root": tuned(ROBUST, scaling="area"),
        "haematoxylin only": tuned(ROBUST, channels=("haematoxylin",)),
        "eosin in place of gray": tuned(ROBUST, channels=("haematoxylin", "eosin")),
        "Euclidean distance": replace(ROBUST, distance="euclidean"),
    }
    for name, method in changed.items():
        report(name, *(number(searched(each, method)["precision_at_k"]) for each in sets))


def restained(rgb: np.ndarray) -> np.ndarray:
    """A fifth more haematoxylin, and a fifth less eosin."""
    stains = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
    change = np.linalg.inv(stains) @ np.diag([1.2, 0.8, 1]) @ stains
    return (255 * np.exp(np.log(rgb.clip(1) / 255) @ change)).clip(0, 255).astype(np.uint8)


def as_jpeg(rgb: np.ndarray) -> np.ndarray:
    Image.fromarray(rgb).save(encoded := io.BytesIO(), "JPEG", quality=70)
    return np.asarray(Image.open(encoded))


CHANGES = (
    restained,
    lambda rgb: (rgb * 0.9).astype(np.uint8),
    as_jpeg,
    lambda rgb: np.asarray(Image.fromarray(rgb).filter(ImageFilter.GaussianBlur(1))),
)


def changes(sets: list[Features]) -> None:
    """On Kather: the share of a query's five neighbours that stay, and the precision after each change."""
    features = sets[1]
    table = features.table
    queries = table.sample(160, random_state=0)
    images, patients, labels = (
        list(map(read_image, queries["path"])),
        codes(table["patient"]),
        codes(table["label"]),
    )
    for name in ("thir", "topoc", "robust", "structure", "backbone", "auto"):
        method = PRESETS[name]
        extract(features.dataset, [method])

        def found(vectors: np.ndarray, method=method) -> np.ndarray:
            spaces = (placed(features, method, row) for row in queries.index)
            return np.array(
                [
                    nearest(points, space.place(vector), 5, patients != patients[row], space.distance)[0]
                    for (space, points), row, vector in zip(spaces, queries.index, vectors, strict=True)
                ]
            )

        before = found(features.vectors(method)[queries.index])
        cells = [f"{(labels[before] == labels[queries.index, None]).mean():.2f}"]
        for change in CHANGES:
            after = found(
                np.vstack(
                    [
                        np.hstack(image_blocks(map(change, images[at : at + 8]), method))
                        for at in range(0, len(images), 8)
                    ]
                )
            )
            stay = (before[:, :, None] == after[:, None]).any(axis=2).mean()
            cells.append(f"{stay:.0%}, {(labels[after] == labels[queries.index, None]).mean():.2f}")
        report(name, *cells)


def regions(sets: list[Features]) -> None:
    """On BreaKHis: how often a box anywhere finds an overlapping window of its own image first."""
    features, rng = sets[0], np.random.default_rng(0)
    for windows in map(Windows, WINDOWS):
        extract(features.dataset, more=[windows])
        own = []
        for row in rng.integers(len(features.table), size=200).tolist():
            corner = tuple(rng.integers(features.sizes[row] - windows.side))
            best = search_regions(features, query_from_row(features, row), corner, windows, 1, True)
            own.append(
                best.index[0] == row and (abs(best[["left", "top"]].to_numpy() - corner) < windows.side).all()
            )
        report(windows.side, f"{np.mean(own):.2f}")


def main(breakhis: str, kather: str, scratch: str, *parts: str) -> None:
    use_workspace(Path(scratch))
    sets = [Features(extract(open_dataset(root))) for root in (breakhis, kather)]
    for part in (search, models, ablation, changes, regions, sizes, branch):
        if not parts or part.__name__ in parts:
            print(f"\n{part.__name__}")
            part(sets)


if __name__ == "__main__":
    main(*sys.argv[1:])
