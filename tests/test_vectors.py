from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from histotopo import BettiFeatures, InputError, Recipe, open_dataset
from histotopo.features.bands import class_bands
from histotopo.features.measures import image_vectors
from histotopo.features.store import load_features
from histotopo.topology.sample import Sample
from tests.samples import save, texture
from tests.test_kernel import gudhi_bars, random_channels


def by_definition(bars, recipe):
    low, high = map(int, recipe.threshold_range)
    if recipe.grid != "fixed":
        bars = bars[np.isfinite(bars[:, 1])]
        if len(bars):
            low, high = max(low, int(bars.min())), min(high, int(bars.max()))
    steps = recipe.resolution - 1
    grid = [low + Fraction(i * (high - low), steps) for i in range(steps + 1)]
    closed = recipe.grid == "image-closed"
    return [sum(b <= t < d or (closed and t == d) for b, d in bars.tolist()) * (low <= high) for t in grid]


@pytest.mark.parametrize("grid", ["fixed", "image", "image-closed"])
def test_vectors_follow_the_definition(grid):
    rng = np.random.default_rng(2)
    for channel in random_channels(60):
        ends = (0, 255) if rng.random() < 0.5 else tuple(sorted(rng.choice(256, 2, replace=False)))
        superlevel = bool(rng.integers(2))
        recipe = Recipe("red", (0, 1), superlevel, None, int(rng.integers(2, 20)), ends, grid)
        bars = gudhi_bars(255 - channel if superlevel else channel)
        expected = [count for each in bars for count in by_definition(each, recipe)]
        assert BettiFeatures(recipe).transform([channel])[0].tolist() == expected


def test_only_views_scale_counts_to_the_median_area(tmp_path):
    shapes = {"a": (100, 100), "b": (100, 100), "c": (100, 99), "d": (100, 200), "e": (100, 100)}
    for seed, (name, shape) in enumerate(shapes.items()):
        save(tmp_path / "set" / f"{name}.png", texture(seed, shape=shape))
    features = load_features(open_dataset(tmp_path / "set"), Recipe())
    raw = BettiFeatures().transform(features.table["path"])
    np.testing.assert_array_equal(features.raw_vectors(Recipe()), raw)
    np.testing.assert_array_equal(features.vectors(Recipe()), raw * np.c_[[1, 1, 1, 0.5, 1]])
    query = image_vectors([Sample(texture(3, shape=(100, 200)))], Recipe(), features.median_area)[0]
    np.testing.assert_array_equal(query, raw[3] / 2)


def test_it_works_in_a_pipeline(cohort):
    table = open_dataset(cohort).table
    pipeline = make_pipeline(BettiFeatures(), StandardScaler(), LogisticRegression())
    assert cross_val_score(pipeline, table["path"], table["label"], cv=2).min() == 1


@pytest.mark.parametrize("one", ["image.png", texture(0)])
def test_one_image_is_not_taken_for_a_list(one):
    with pytest.raises(InputError, match=r"pass \[image\]"):
        BettiFeatures().transform(one)


@pytest.mark.parametrize(
    "bad", [{"channels": ("pink",)}, {"resolution": 1}, {"threshold_range": (9, 9)}, {"dimensions": ()}]
)
def test_bad_recipes_are_refused(bad):
    with pytest.raises(InputError):
        Recipe(**bad)


def test_bands_weigh_images_or_patients():
    table = pd.DataFrame({"label": "a", "patient": ["many"] * 9 + ["p", "q"]})
    curves = np.float32([[*range(9), 100, 200]]).T
    (band,) = class_bands(curves, table, ["a"])
    assert [*band.low, *band.median, *band.high, band.images, band.patients] == pytest.approx(
        [3, 5, 7, 11, 3]
    )
    assert class_bands(curves, table, ["a"], by_patient=True)[0].median == 100
