"""Pages skip Plotly's validation, so a misspelt property would be dropped without a word."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

from histotopo import Recipe
from histotopo.datasets.tiles import Slide
from histotopo.evaluation.classification import Predictions
from histotopo.features.bands import class_bands
from histotopo.figures import bars, counts, curves, maps, pictures, scores
from histotopo.figures.saving import figure_table
from histotopo.figures.style import colours_for

CLASSES = ["a", "b"]
COLOURS = colours_for(CLASSES)
TABLE = pd.DataFrame({"label": CLASSES * 15, "patient": [f"p{each}" for each in range(30)]})
POINTS = np.random.default_rng(0).random((30, 2))
LINE = curves.Line("one", POINTS[0], "#000000")
BARS = [np.array([[1, 9], [2, 5]])] * 2
TILES = pd.DataFrame({"name": CLASSES, "x": [0, 4], "y": [0, 4], "value": [0.5, np.nan]})
PREDICTIONS = Predictions(TABLE, POINTS, CLASSES)
FIGURES = {
    "bands": lambda: curves.bands_figure(
        class_bands(POINTS, TABLE, CLASSES), Recipe(resolution=2), COLOURS, [LINE]
    ),
    "vectors": lambda: curves.vectors_figure(LINE, [LINE], [("x", 1), ("y", 1)]),
    "diagram": lambda: bars.diagram_figure(BARS),
    "barcode": lambda: bars.barcode_figure(BARS),
    "counts": lambda: counts.counts_figure(TABLE, "patient", "Patient", COLOURS),
    "map": lambda: maps.with_marks(
        maps.map_figure(POINTS, TABLE["label"], COLOURS, "PCA"),
        maps.Marks(POINTS[:1], POINTS[:3], POINTS[:4]),
    ),
    "map of many groups": lambda: maps.map_figure(POINTS, TABLE["patient"], {}, "PCA"),
    "map of numbers": lambda: maps.map_figure(
        POINTS, TABLE["patient"].str[1:].astype(float).rename("age"), {}, "PCA"
    ),
    "box": lambda: pictures.box_figure(b"", 9, 9, (1, 1), 4),
    "heat": lambda: pictures.heat_figure(b"", Slide("s", 9, 9, 4, "20X", 2, ""), TILES, "b0", 0.5, (0, 9)),
    "confusion": lambda: scores.confusion_figure(np.array([[3, 1], [0, 4]]), CLASSES, cell=(0, 1)),
    "roc": lambda: scores.tradeoff_figure(PREDICTIONS, COLOURS, True),
    "precision": lambda: scores.tradeoff_figure(PREDICTIONS, COLOURS, False),
    "loss": lambda: scores.loss_figure({"Fold 1": [2, 1]}, "topoc-cnn"),
    "importance": lambda: scores.along_curves_figure(POINTS[0], [("x", 2)], pd.Series(["x0", "x1"]), "Gain"),
    "trend": lambda: scores.trend_figure(pd.DataFrame(POINTS), "K", "Precision", log=True),
    "intervals": lambda: scores.intervals_figure([{"name": "a", "score": 0.5, "interval": [0, 1]}], "P", 0.3),
}


@pytest.mark.parametrize("name", FIGURES)
def test_plotly_accepts_it(name):
    drawn = FIGURES[name]().to_dict()
    assert len(go.Figure(drawn).data) == len(drawn["data"]) > 0


@pytest.mark.parametrize("name", [name for name in FIGURES if name != "box"])
def test_its_points_can_be_saved(name):
    assert min(figure_table(FIGURES[name]()).shape) > 0


def test_scores_are_saved_with_their_intervals():
    assert figure_table(FIGURES["intervals"]()).iloc[0].tolist()[1:] == [0.5, "a", 0, 1]


def test_a_vector_is_saved_with_its_curves_names():
    assert figure_table(FIGURES["vectors"]()).iloc[1].tolist() == ["one", "y", 0, POINTS[0, 1]]


def test_a_matrix_is_saved_with_names_and_counts():
    assert figure_table(FIGURES["confusion"]()).iloc[1].tolist() == ["b", "a", 1]


def test_bands_are_saved_with_their_edges():
    (band,) = class_bands(POINTS, TABLE, ["a"])
    saved = figure_table(FIGURES["bands"]())
    assert saved.iloc[1].tolist()[1:] == [255, band.median[1], band.low[1], band.high[1]]


def test_bands_weigh_images_or_patients():
    table = pd.DataFrame({"label": ["a"] * 5, "patient": ["p", "p", "p", "q", None]})
    values = np.array([[1], [1], [1], [5], [9]], np.float32)
    (by_image,), (by_patient,) = (class_bands(values, table, ["a", "b"], 0.4, each) for each in (False, True))
    assert (by_image.median, by_patient.median, by_patient.images, by_patient.patients) == (1, 5, 5, 2)


@pytest.mark.parametrize("images", [1, 3])
def test_weights_that_are_equal_already_change_no_band(images):
    values = np.random.default_rng(0).integers(0, 500, (10 * images, 4)).astype(np.float32)
    table = pd.DataFrame({"label": "a", "patient": np.arange(len(values)) // images})
    (plain,), (weighed,) = (class_bands(values, table, ["a"], 0.4, each) for each in (False, True))
    for edge in ("low", "median", "high"):
        np.testing.assert_allclose(getattr(weighed, edge), getattr(plain, edge), rtol=1e-5)


def test_no_two_patients_share_a_mark():
    drawn = maps.map_figure(POINTS, TABLE["patient"], {}, "PCA")
    assert len({(trace.marker.color, trace.marker.symbol) for trace in drawn.data}) == 30
