import json

import numpy as np
import pytest
from gudhi.sklearn.cubical_persistence import CubicalPersistence
from scipy import ndimage

from histotopo import BettiFeatures, InputError, betti_curves
from histotopo.images.decode import read_image
from histotopo.topology.counts import filtration_counts
from histotopo.topology.recipe import Filtration
from histotopo.topology.sample import Sample

LEVELS = np.arange(256)


def gudhi_bars(channel):
    bars = CubicalPersistence([0, 1], n_jobs=1).fit_transform([np.array(channel, float, order="C")])[0]
    return [each[each[:, 0] < each[:, 1]] for each in bars]


def gudhi_curves(channel):
    return np.array([((b[:, :1] <= LEVELS) & (b[:, 1:] > LEVELS)).sum(0) for b in gudhi_bars(channel)])


def random_channels(count):
    """Few distinct levels make ties, and repeated rows and columns make plateaus."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        palette = rng.choice([0, 255, *rng.integers(0, 256, 30)], rng.choice([1, 2, 3, 5, 30]))
        channel = rng.choice(palette, rng.choice([1, 2, 3, 7, 16, 33], 2)).astype(np.uint8)
        yield channel.repeat(rng.integers(1, 3), 0).repeat(rng.integers(1, 3), 1)


def test_curves_and_deaths_equal_gudhis():
    for channel in random_channels(600):
        filtrations = [Filtration("red", dimension=each) for each in (None, 0, 1)]
        counts, b0, b1 = [filtration_counts(Sample(np.dstack([channel] * 3)), each) for each in filtrations]
        np.testing.assert_array_equal(counts[:2], gudhi_curves(channel))
        np.testing.assert_array_equal([b0[0], b1[0]], counts[:2])
        deaths = [(bars[:, 1:] == LEVELS).sum(0) for bars in gudhi_bars(channel)]
        np.testing.assert_array_equal([b0[1], b1[1], counts[2]], [*deaths, deaths[1]])


@pytest.mark.parametrize("lifespan", [2, 8, 100])
def test_a_least_lifespan_leaves_out_gudhis_shorter_bars(lifespan):
    filtrations = [Filtration("red", lifespan=lifespan, dimension=each) for each in (0, 1)]
    for channel in random_channels(150):
        found = [filtration_counts(Sample(np.dstack([channel] * 3)), each) for each in filtrations]
        for counts, bars in zip(found, gudhi_bars(channel), strict=True):
            bars = bars[bars[:, 1] - bars[:, 0] >= lifespan]
            np.testing.assert_array_equal(
                counts[0], ((bars[:, :1] <= LEVELS) & (bars[:, 1:] > LEVELS)).sum(0)
            )


def test_curves_equal_labelling_at_one_threshold():
    for channel in random_channels(200):
        threshold = channel.flat[0]
        components = ndimage.label(channel <= threshold, np.ones((3, 3)))[1]
        holes = ndimage.label(np.pad(channel > threshold, 1, constant_values=True))[1] - 1
        assert betti_curves(channel)[:, threshold].tolist() == [components, holes]


@pytest.mark.parametrize("view", [np.asfortranarray, lambda a: a[::2, ::3], lambda a: a[::-1], np.transpose])
def test_any_memory_layout(view):
    channel = view(np.random.default_rng(1).integers(0, 256, (31, 47), np.uint8))
    np.testing.assert_array_equal(betti_curves(channel), gudhi_curves(channel))


def test_counts_past_16_bits():
    dots = np.full((601, 601), 9, np.uint8)
    dots[::2, ::2] = 1
    assert betti_curves(dots)[0, 1] == 301**2


@pytest.mark.parametrize("bad", [np.zeros((2, 2)), np.zeros((2, 2, 3), np.uint8), np.zeros((0, 3), np.uint8)])
def test_bad_arrays_are_refused(bad):
    with pytest.raises(InputError, match="Expected"):
        betti_curves(bad)


def test_real_images_equal_gudhi(real):
    for path in [*sorted(real.rglob("SOB*.png"))[:2], *sorted(real.rglob("*CRC*.tif"))[::60]]:
        channel = read_image(path)[..., 1]
        np.testing.assert_array_equal(betti_curves(channel), gudhi_curves(channel))


def test_presets_equal_the_reference_vectors(real):
    reference = json.loads((real / "reference" / "vectors.json").read_text())
    assert len(reference) == 3
    for name, vectors in reference.items():
        for preset, vector in vectors.items():
            assert BettiFeatures(preset).transform([real / "data" / name])[0].tolist() == vector
