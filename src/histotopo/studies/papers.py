"""The figures that the two papers print: TopOC's in per cent, THIR's as fractions."""

from dataclasses import dataclass

from histotopo.models.settings import BACKBONES

UBC = "UBC"
IMAGES = {UBC: 34_285, "40X": 1995, "100X": 2081, "200X": 2013, "400X": 1820}

# For UBC-OCEAN or a magnification of BreaKHis, a figure for each score.
Figures = dict[str, tuple[float, ...]]


@dataclass(frozen=True)
class Line:
    """A row of a paper's table."""

    table: str
    scores: tuple[str, ...]
    figures: Figures
    model: str  # or "thir"
    setting: int  # the features kept, the branch, or K
    backbone: str = next(iter(BACKBONES))


MULTICLASS = ("balanced_accuracy", "accuracy", "auc")
BINARY = ("accuracy", "sensitivity", "specificity")
# Table 3 heads its second column "Sens.", but only balanced accuracy agrees with its accuracies.
_TABLE_3 = ("accuracy", "balanced_accuracy", "specificity")
_TABLE_5 = (*BINARY, "auc", "precision", "f1")
_THIR = ("hit_at_k", "sensitivity", "precision", "f1", "precision_at_k", "majority_accuracy", "chance_hit")

_ONE = {
    50: ((61.14, 67.32, 89.07), (87.81, 94.51, 74.24)),
    100: ((63.45, 69.92, 90.94), (89.32, 96.51, 74.75)),
    200: ((66.13, 72.45, 91.74), (90.82, 97.76, 76.77)),
    400: ((65.31, 71.51, 91.75), (89.98, 97.76, 74.24)),
}
_TWO = {  # by branch, then by backbone
    0: ((65.10, 69.08, 89.42), (56.08, 63.82, 87.04), (56.45, 61.55, 84.02)),
    64: ((64.62, 68.59, 89.37), (59.85, 64.34, 86.71), (56.50, 61.26, 83.53)),
    128: ((67.15, 69.34, 92.08), (59.96, 64.05, 86.48), (55.00, 62.20, 84.33)),
    256: ((66.36, 69.99, 89.62), (62.67, 67.98, 89.14), (57.63, 63.24, 84.24)),
}
_THREE = {  # by branch, magnification, then backbone
    0: {
        "40X": ((92.99, 91.72, 88.30), (84.81, 84.46, 83.51), (88.81, 87.38, 83.51)),
        "100X": ((90.40, 88.18, 82.38), (89.12, 85.68, 76.68), (87.84, 84.18, 74.61)),
        "200X": ((91.72, 90.17, 86.10), (87.58, 84.08, 74.86), (87.58, 85.40, 79.68)),
        "400X": ((91.03, 88.16, 80.11), (85.35, 81.74, 71.59), (85.53, 81.88, 71.59)),
    },
    256: {
        "40X": ((94.82, 94.06, 92.02), (93.16, 91.12, 85.64), (90.48, 89.31, 86.17)),
        "100X": ((92.48, 90.98, 87.05), (92.16, 91.03, 88.08), (92.32, 90.57, 86.01)),
        "200X": ((93.71, 92.79, 90.37), (93.71, 91.76, 86.63), (90.07, 88.23, 83.42)),
        "400X": ((93.22, 92.17, 89.20), (90.29, 87.18, 78.41), (87.73, 84.84, 76.70)),
    },
}
_FOUR: Figures = {
    "40X": (94.82, 94.06, 92.02),
    "100X": (92.48, 91.03, 88.08),
    "200X": (93.71, 92.79, 90.37),
    "400X": (93.22, 92.17, 89.20),
}
_FIVE: Figures = {
    "40X": (90.82, 97.76, 76.77, 96.18, 89.50, 93.44),
    "100X": (91.68, 96.00, 82.50, 95.95, 92.10, 94.01),
    "200X": (91.05, 96.53, 80.00, 94.95, 90.69, 93.52),
    "400X": (88.64, 96.02, 75.25, 94.77, 87.56, 91.59),
}
_SEARCH: dict[int, Figures] = {
    3: {
        "40X": (0.95, 0.97, 0.96, 0.97),
        "100X": (0.97, 0.98, 0.98, 0.98),
        "200X": (0.97, 0.98, 0.98, 0.98),
        "400X": (0.95, 0.97, 0.95, 0.97),
    },
    5: {
        "40X": (0.98, 0.97, 0.96, 0.95),
        "100X": (0.99, 0.99, 0.99, 0.99),
        "200X": (0.99, 0.99, 0.99, 0.99),
        "400X": (0.98, 0.99, 0.98, 0.99),
    },
}
ABOUT = {
    "THIR 2": "The paper does not define its scores. We read its accuracy as hit@K, and its others as "
    "counting any hit as correct. Compare them with chance.",
    "TopOC 1": "TopOC-1 with its best 50 to 400 features. Of BreaKHis, the paper gives 40X alone.",
    "TopOC 2": "TopOC-CNN, for each backbone and size of the topological branch.",
    "TopOC 3": "TopOC-CNN against Vanilla-CNN. The column that the paper calls sensitivity is balanced "
    "accuracy.",
    "TopOC 4": "Both models. The paper's TopOC-CNN is the best backbone for each cell, and its sensitivity "
    "is balanced accuracy; ours is DenseNet121 throughout.",
    "TopOC 5": "TopOC-1 in full.",
}


def lines(binary: bool) -> list[Line]:
    """The tables for two classes, which the papers give for BreaKHis, or for more, as for UBC-OCEAN."""
    found = [Line("THIR 2", _THIR, figures, "thir", k) for k, figures in _SEARCH.items()]
    for kept, (ubc, breakhis) in _ONE.items():
        scores, figures = (BINARY, {"40X": breakhis}) if binary else (MULTICLASS, {UBC: ubc})
        found.append(Line("TopOC 1", scores, _fractions({**figures}), "topoc-1", kept))
    for index, backbone in enumerate(BACKBONES):
        if binary:
            for branch, rows in _THREE.items():
                printed = _fractions({power: row[index] for power, row in rows.items()})
                found.append(Line("TopOC 3", _TABLE_3, printed, "topoc-cnn", branch, backbone))
        else:
            for branch, row in _TWO.items():
                found.append(
                    Line("TopOC 2", MULTICLASS, _fractions({UBC: row[index]}), "topoc-cnn", branch, backbone)
                )
    if binary:
        first_three = {power: row[:3] for power, row in _FIVE.items()}
        found += [
            Line("TopOC 4", BINARY, _fractions(first_three), "topoc-1", 200),
            Line("TopOC 4", _TABLE_3, _fractions(_FOUR), "topoc-cnn", 256),
            Line("TopOC 5", _TABLE_5, _fractions(_FIVE), "topoc-1", 200),
        ]
    return found


def _fractions(figures: Figures) -> Figures:
    return {name: tuple(round(each / 100, 4) for each in row) for name, row in figures.items()}
