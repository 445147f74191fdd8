"""Outlines, regions and the map."""

import gudhi
import numpy as np
import pytest
from scipy import ndimage

from histotopo import Recipe, open_dataset
from histotopo.features.extraction import extract
from histotopo.features.store import Features, load_features
from histotopo.features.windows import Windows, snapped
from histotopo.search.layout import Umap, umap_layout
from histotopo.search.neighbourhoods import neighbour_shares
from histotopo.search.query import query_from_row
from histotopo.search.regions import search_regions
from histotopo.topology.outlines import bar_regions
from tests.samples import save, texture
from tests.test_kernel import gudhi_bars, random_channels


def test_every_bar_has_a_region_that_is_born_and_dies_at_its_levels():
    checked = 0
    for channel in random_channels(80):
        for dimension, bars in enumerate(gudhi_bars(channel)):
            ends, repeats = np.unique(np.minimum(bars, 256).astype(int), axis=0, return_counts=True)
            for (birth, death), count in zip(ends.tolist(), repeats, strict=True):
                regions = bar_regions(channel, dimension, birth, death)
                assert regions.max() == count
                region = regions == 1
                rim = ndimage.binary_dilation(region, None if dimension else np.ones((3, 3))) & ~region
                if dimension:
                    assert (channel[rim].max(), channel[region].max()) == (birth, death)
                else:
                    assert (channel[region].min(), channel[rim].astype(int).min(initial=256)) == (
                        birth,
                        death,
                    )
                checked += 1
    assert checked > 300


def test_a_region_holds_the_pixel_that_gudhi_names():
    channel = np.random.default_rng(0).permutation(256).astype(np.uint8).reshape(16, 16)
    complex = gudhi.CubicalComplex(top_dimensional_cells=channel)
    complex.compute_persistence()
    flat = channel.ravel("F")
    for dimension, pairs in enumerate(complex.cofaces_of_persistence_pairs()[0]):
        for pair in pairs:
            assert bar_regions(channel, dimension, *flat[pair].tolist()).ravel("F")[pair[dimension]]


@pytest.mark.parametrize("side", [64, 128, 224])
def test_a_box_finds_its_own_place(real, side):
    dataset = open_dataset(real / "data" / "BreaKHis_v1", magnification=100)
    features = Features(extract(dataset, more=[Windows(side)]))
    rng, own = np.random.default_rng(0), []
    for row in rng.integers(len(features.table), size=60).tolist():
        corner = snapped(*rng.random(2) * features.sizes[row], *features.sizes[row], side)
        query = query_from_row(features, row)
        best = search_regions(features, query, corner, Windows(side), 1, same_patient=True)
        own.append(best.index[0] == row and (abs(best[["left", "top"]].to_numpy() - corner) < side).all())
    others = search_regions(features, query, corner, Windows(side), 99)
    assert others.index.is_unique
    assert query.patient not in set(others["patient"])
    assert np.mean(own) >= 0.85


def test_three_images_get_a_map(tmp_path):
    for seed in range(3):
        save(tmp_path / "set" / f"{seed}.png", texture(seed))
    layout = umap_layout(load_features(open_dataset(tmp_path / "set"), Recipe()), Recipe(), Umap())
    assert len(np.unique(layout, axis=0)) == 3


def test_mixing_tells_classes_from_patients(cohort):
    shares = neighbour_shares(load_features(open_dataset(cohort), Recipe()), Recipe())
    assert shares["label"] == pytest.approx((1, 19 / 39))
    assert shares["patient"] == pytest.approx((3 / 19, 3 / 39), abs=0.06)


def test_small_classes_that_lie_apart_are_not_called_mixed(cohort):
    pooled = load_features(open_dataset(cohort, unit="patient"), Recipe())
    assert neighbour_shares(pooled, Recipe())["label"][0] == 1
