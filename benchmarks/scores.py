"""The scores in docs/results.md: python -m benchmarks.scores SCRATCH [PART...]

The workspace in SCRATCH/home has to list the datasets breakhis, kather, glas, idc and ami. docs/results.md
says how.
"""

import io
import sys
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

import histotopo as ht
from benchmarks.measure import report, use_workspace
from histotopo import BettiFeatures
from histotopo.evaluation.groups import codes
from histotopo.evaluation.splits import make_split
from histotopo.features.appearance import appearance
from histotopo.features.extraction import extract
from histotopo.features.methods import CONTROLS, with_backbone, with_topology
from histotopo.features.presets import AUTO, PRESETS
from histotopo.features.store import Features, extracted
from histotopo.features.windows import WINDOWS, Windows
from histotopo.images.decode import read_image
from histotopo.models.settings import BACKBONES, Training
from histotopo.models.trial import Trial
from histotopo.search.nearest import nearest
from histotopo.search.query import query_from_row
from histotopo.search.regions import search_regions
from histotopo.search.space import placed
from histotopo.words import number, span

Sets = dict[str, Features]
NAMES = ("breakhis", "kather", "glas", "idc", "ami")
WITH_BACKBONE = NAMES[:3]  # the others' images are a few cells wide
ALONE = with_backbone(AUTO, "none")


def cell(estimates, name: str = "balanced_accuracy") -> str:
    return f"{number(estimates[name])} ({span(estimates.intervals[name])})"


def search(sets: Sets) -> None:
    for recipe in ("thir", "topoc", "robust", "architecture", "backbone", "auto"):
        names = WITH_BACKBONE if recipe in ("backbone", "auto") else NAMES
        found = [ht.evaluate(sets[name].dataset, recipe) for name in names]
        report(f"`{recipe}`", *(cell(each.estimates, "precision_at_k") for each in found))
        if recipe == "thir":
            for title in CONTROLS:
                report(title, *(cell(each.controls[title], "precision_at_k") for each in found))
            report("Chance", *(number(each.chance) for each in found))


def held_out(features: Features, settings: Training, split: str = "patient"):
    extract(features.dataset, settings.methods)
    return Trial(features, settings, make_split(features.with_copies, split)).held_out().estimates


def models(sets: Sets) -> None:
    def row(title: str, settings: Training, names=NAMES, split="patient") -> list:
        found = [held_out(sets[name], settings, split) for name in names]
        report(title, *map(cell, found))
        return found

    ours = row("`auto`, no backbone", Training("auto", ALONE))
    controls = {title: row(title, Training("auto", each)) for title, each in CONTROLS.items()}
    both = row("Texture with topology", Training("auto", with_topology(CONTROLS["Texture"], ALONE)))
    for title, found in (("`auto`, no backbone, minus Texture", ours), ("Topology adds to Texture", both)):
        report(title, *(cell(a.minus(b)) for a, b in zip(found, controls["Texture"], strict=True)))
    row("`auto`", Training("auto", AUTO), WITH_BACKBONE)
    row("Its backbone alone", Training("auto", PRESETS["backbone"]), WITH_BACKBONE)
    row("TopOC-1", Training())
    row("TopOC-1, split by image", Training(), split="image")


def cohorts(sets: Sets) -> None:
    ami = {name: sets["ami"].dataset.select(where=f"cohort={name}") for name in ("MIDOG21", "TUPAC16")}
    pairs = {
        "AMi-Br, MIDOG21 to TUPAC16": (*ami.values(), {}),
        "AMi-Br, TUPAC16 to MIDOG21": (*reversed(ami.values()), {}),
        "GlaS to Kather's tumour and mucosa": (
            sets["glas"].dataset,
            sets["kather"].dataset,
            {"01_TUMOR": "malignant", "06_MUCOSA": "benign"},
        ),
    }
    for title, (own, other, classes) in pairs.items():
        run = ht.train(own, "auto", ALONE)
        found = run.score(other, classes)
        report(
            title,
            number(run.scores.balanced_accuracy),
            cell(found.estimates),
            cell(found.estimates, "auc"),
            cell(found.controls["Texture"]),
            f"{found.unfamiliar:.0%}",
        )


def evidence(sets: Sets) -> None:
    """Mosaics of Kather's tumour beside its stroma, both from a slide that the run has not seen."""
    data, rng = (
        sets["kather"].dataset.select(where=["label=01_TUMOR", "label=02_STROMA"]),
        np.random.default_rng(0),
    )
    odd = data.table["patient"].astype(int) % 2 == 1
    for model in ("auto", "topoc-1"):
        right = []
        for held in (odd, ~odd):
            run = ht.train(data.without(held), model, backbone="none")
            slides = [each for _, each in data.table[held].groupby("patient") if each["label"].nunique() == 2]
            for turn in range(50):
                paths = slides[turn % len(slides)].groupby("label")["path"]
                halves = [
                    np.vstack([read_image(path) for path in rng.choice(each.to_numpy(), 2)])
                    for _, each in paths
                ]
                side = (-1) ** turn  # the tumour is on the left, and then on the right
                tumour, stroma = np.split(run.explain(np.hstack(halves[::side]), "01_TUMOR").map, 2, axis=1)[
                    ::side
                ]
                right.append(tumour.sum() > stroma.sum())
        report(model, f"the tumour's half holds more evidence in {np.mean(right):.0%} of {len(right)}")


def unfamiliar(sets: Sets) -> None:
    """The share that is called unfamiliar: of held-out patients' images, and of changed ones with tissue."""
    rng = np.random.default_rng(0)
    spoilt = {
        "as JPEG": lambda rgb: as_jpeg(rgb, 90),
        "blank": lambda rgb: rng.normal(240, 2, rgb.shape).astype(np.uint8),
        "noise": lambda rgb: rng.integers(0, 256, rgb.shape, np.uint8),
        "blurred": lambda rgb: np.asarray(Image.fromarray(rgb).filter(ImageFilter.GaussianBlur(6))),
        "enlarged": lambda rgb: np.asarray(
            Image.fromarray(rgb[: len(rgb) // 4, : rgb.shape[1] // 4]).resize(rgb.shape[1::-1], Image.BICUBIC)
        ),
    }
    for name, features in sets.items():
        found: dict[str, list] = {"held out": []} | {kind: [] for kind in spoilt}
        for train, test in make_split(features.with_copies).folds:
            familiar, table = features.familiar(train), features.table.iloc[test]
            found["held out"] += familiar.objections(features.appearances[test])
            tissue = table["path"][~table["label"].isin(["07_ADIPOSE", "08_EMPTY"])]
            images = list(map(read_image, tissue.sample(min(20, len(tissue)), random_state=0)))
            for kind, change in spoilt.items():
                found[kind] += familiar.objections(np.array([appearance(change(each)) for each in images]))
        report(name, *(f"{kind} {np.mean(list(map(bool, each))):.1%}" for kind, each in found.items()))


def branch(sets: Sets) -> None:
    for backbone, split in product(BACKBONES, ("image", "patient")):
        settings = (Training("topoc-cnn", backbone=backbone, branch=size).pinned() for size in (0, 256))
        vanilla, joined = (held_out(sets["breakhis"], each, split) for each in settings)
        scores = (number(each["balanced_accuracy"]) for each in (vanilla, joined))
        report(BACKBONES[backbone], split, *scores, cell(joined.minus(vanilla)))


def restained(rgb: np.ndarray) -> np.ndarray:
    """A fifth more haematoxylin, and a fifth less eosin."""
    stains = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
    change = np.linalg.inv(stains) @ np.diag([1.2, 0.8, 1]) @ stains
    return (255 * np.exp(np.log(rgb.clip(1) / 255) @ change)).clip(0, 255).astype(np.uint8)


def as_jpeg(rgb: np.ndarray, quality: int = 70) -> np.ndarray:
    Image.fromarray(rgb).save(encoded := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(encoded))


CHANGES = (
    restained,
    lambda rgb: (rgb * 0.9).astype(np.uint8),
    as_jpeg,
    lambda rgb: np.asarray(Image.fromarray(rgb).filter(ImageFilter.GaussianBlur(1))),
)


def changes(sets: Sets) -> None:
    """On Kather: the share of a query's five neighbours that stay, and the precision after each change."""
    features = sets["kather"]
    table = features.table
    queries = table.sample(160, random_state=0)
    images, patients, labels = (
        list(map(read_image, queries["path"])),
        codes(table["patient"]),
        codes(table["label"]),
    )
    for name in ("thir", "topoc", "robust", "architecture", "backbone"):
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
            after = found(BettiFeatures(method).transform(list(map(change, images))))
            stay = (before[:, :, None] == after[:, None]).any(axis=2).mean()
            cells.append(f"{stay:.0%}, {(labels[after] == labels[queries.index, None]).mean():.2f}")
        report(name, *cells)


def regions(sets: Sets) -> None:
    """On BreaKHis: how often a box anywhere finds an overlapping window of its own image first."""
    features, rng = sets["breakhis"], np.random.default_rng(0)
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


class Opened(dict):
    def __missing__(self, name: str) -> Features:
        return self.setdefault(name, extracted(ht.open_dataset(name), []))

    def items(self):
        return ((name, self[name]) for name in NAMES)


def main(scratch: str, *parts: str) -> None:
    use_workspace(Path(scratch))
    sets = Opened()
    for part in (models, search, cohorts, evidence, unfamiliar, changes, regions, branch):
        if not parts or part.__name__ in parts:
            print(f"\n{part.__name__}")
            part(sets)


if __name__ == "__main__":
    main(*sys.argv[1:])
