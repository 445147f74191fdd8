from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from histotopo import BettiFeatures, Recipe, betti_curves, open_dataset
from histotopo.features.methods import tuned, with_backbone
from histotopo.features.presets import PRESETS, describe, save_method, suggested_name
from histotopo.features.store import load_features
from histotopo.search.query import query_from_row, search
from histotopo.topology.channels import planes
from histotopo.topology.sample import Sample
from histotopo.topology.smoothing import smoothed
from histotopo.topology.vectors import grid_level
from tests.samples import run_json, texture


@pytest.mark.parametrize("sigma", [1, 2, 4])
def test_smoothing_equals_scipys(sigma):
    channel = texture(0, shape=(40, 57))[..., 0].copy()
    expected = gaussian_filter(channel.astype(float), sigma, mode="nearest", truncate=3)
    assert np.abs(smoothed(channel, sigma) - expected).max() < 0.8


def test_each_stain_darkens_its_own_channel():
    absorbance = np.array([[0, 0, 0], [0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
    found = planes(np.rint(255 * np.exp(-0.8 * absorbance))[None].astype(np.uint8), "eosin")
    np.testing.assert_allclose(found["haematoxylin"][0], [255, 175, 255], atol=2)
    np.testing.assert_allclose(found["eosin"][0], [200, 200, 40], atol=2)


def test_lab_and_hsv_of_known_colours():
    gray_red_blue = np.uint8([[[128, 128, 128], [255, 0, 0], [0, 0, 255]]])
    np.testing.assert_allclose(planes(gray_red_blue, "lab-a")["lab-a"][0], [128, 209, 196], atol=3)
    np.testing.assert_allclose(planes(gray_red_blue, "lab-b")["lab-b"][0], [128, 198, 16], atol=3)
    assert planes(gray_red_blue, "hue")["saturation"][0].tolist() == [0, 255, 255]


def test_no_monotone_change_moves_quantile_curves():
    image, transformer = texture(0) // 2, BettiFeatures(Recipe("red", grid="quantile"))
    brighter = (np.arange(128) + np.arange(128) ** 2 // 128).astype(np.uint8)[image]
    np.testing.assert_array_equal(transformer.transform([image]), transformer.transform([brighter]))


@pytest.mark.parametrize("grid", ["fixed", "image", "quantile"])
def test_a_features_threshold_is_where_it_was_counted(grid):
    image, recipe = texture(0), Recipe("red", 1, resolution=13, threshold_range=(20, 240), grid=grid)
    counts, (curve,) = recipe.filtrations[0].compute(Sample(image)), recipe.curves
    levels = [grid_level(counts, recipe, curve, step) for step in range(13)]
    assert (
        betti_curves(image[..., 0])[1, levels].tolist()
        == BettiFeatures(recipe).transform([image])[0].tolist()
    )


@pytest.mark.parametrize(
    ("distance", "metric"), [("l1", "cityblock"), ("cosine", "cosine"), ("euclidean", "euclidean")]
)
def test_distances_equal_scipys(cohort, distance, metric):
    recipe = Recipe(distance=distance)
    features = load_features(open_dataset(cohort), recipe)
    found = search(features, query_from_row(features, 0), recipe, 39, True).table["distance"]
    expected = cdist(features.vectors(recipe)[:1], features.vectors(recipe)[1:], metric)[0]
    np.testing.assert_allclose(found, np.sort(expected), rtol=1e-3)


@pytest.mark.parametrize("summary", ["persistence-image", "landscape"])
def test_a_saved_recipe_is_a_preset_of_the_cli(cohort, summary):
    name = save_method("My recipe", Recipe("gray", resolution=25, summary=summary))
    assert run_json("evaluate", cohort, "--preset", name)["precision_at_k"] > 0.9


def test_a_tuned_recipe_is_described_by_what_differs():
    assert suggested_name(replace(PRESETS["thir"], resolution=20)) == "thir-resolution-20"
    assert (
        describe(tuned(with_backbone(PRESETS["auto"], "none"), trim=False))
        == "auto (no backbone, padding kept)"
    )


@pytest.mark.parametrize("shape", [(1, 1), (50, 50), (3, 200)])
def test_robust_takes_any_size(shape):
    vectors = BettiFeatures("robust").transform([np.full((*shape, 3), 90, np.uint8)])
    assert np.isfinite(vectors).all()
    assert vectors.shape[1] == len(BettiFeatures("robust").get_feature_names_out())
