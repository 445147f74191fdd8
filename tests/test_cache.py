import contextlib
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pytest

import histotopo as ht
from histotopo import BettiFeatures, Recipe, open_dataset
from histotopo.features import entries
from histotopo.features.presets import TOPOC
from histotopo.features.store import extracted, features_of, forget_loaded, load_features
from histotopo.progress import threaded
from histotopo.storage.cache import Cache, cache_bytes, cache_folder, clear_cache, pack
from tests.samples import save, texture


@pytest.fixture
def computed(monkeypatch):
    """An entry for each image whose counts the cache was given."""
    calls, original = [], entries.entry

    def entry(digest, key, values):
        calls.extend([digest] if key == Recipe().filtrations[0].key else [])
        return original(digest, key, values)

    monkeypatch.setattr(entries, "entry", entry)
    return calls


def assert_current(root):
    forget_loaded()
    features = load_features(open_dataset(root), Recipe())
    expected = BettiFeatures().transform(features.table["path"])
    np.testing.assert_array_equal(features.raw_vectors(Recipe()), expected)


def test_moved_files_are_not_computed_again_and_edited_ones_are(cohort, computed):
    assert_current(cohort)
    moved = cohort.rename(cohort.with_name("moved"))
    assert_current(moved)
    assert len(computed) == 40
    save(next(moved.rglob("*.png")), texture(999))
    assert_current(moved)
    assert len(computed) == 41


def test_an_edit_that_keeps_size_and_mtime_is_seen(tmp_path):
    path = save(tmp_path / "set" / "a.bmp", texture(0))
    before = path.stat()
    assert_current(path.parent)
    save(path, texture(1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_current(path.parent)


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_damaged_and_pickled_entries_are_computed_again(cohort, tmp_path, computed):
    assert_current(cohort)
    for mode, value in ((1, b"damaged"), (4, pickle.dumps(Marker(tmp_path / "unpickled")))):
        with sqlite3.connect(cache_folder() / "cache.db") as database:
            database.execute("UPDATE Cache SET mode = ?, value = ? WHERE key LIKE 'counts%'", (mode, value))
        assert_current(cohort)
    assert len(computed) == 120
    assert not (tmp_path / "unpickled").exists()


def test_clearing_frees_the_space(cohort):
    assert_current(cohort)
    assert cache_bytes() > 10_000
    clear_cache()
    assert cache_bytes() == 0
    assert_current(cohort)


def test_threads_share_it_and_another_process_may_clear_it():
    def round_trip(number):
        with Cache() as cache:
            cache.put([(f"key{number}", pack(bytes([number])))])
            return cache.get(f"key{number}")[0]

    assert list(threaded(round_trip, range(50), 4)) == list(range(50))
    subprocess.run([sys.executable, "-m", "histotopo", "cache", "--clear"], check=True)
    with contextlib.closing(sqlite3.connect(cache_folder() / "cache.db")) as half_made:
        half_made.execute("PRAGMA journal_mode = wal")
    with Cache() as cache:
        assert cache.get("key1") is None
    assert round_trip(1) == 1


def test_a_sample_is_rows_of_the_vectors(cohort):
    recipe = Recipe(scaling="area")
    features = load_features(open_dataset(cohort), recipe)
    np.testing.assert_array_equal(features.sample(recipe, 15), features.vectors(recipe)[::3])


@pytest.fixture
def large(monkeypatch):
    """Call it, and ten images are a large dataset."""

    def from_now_on():
        monkeypatch.setattr("histotopo.features.bundles.FEWEST_ROWS", 10)
        monkeypatch.setattr("histotopo.features.bundles.USUAL_ROWS", 4)
        forget_loaded()

    return from_now_on


@pytest.mark.parametrize("unit", ["image", "patient"])
def test_a_large_dataset_gives_what_a_small_one_does(cohort, large, unit):
    def answers():
        data = open_dataset(cohort, unit=unit)
        return [
            *(ht.extract(data, recipe).iloc[:, 4:] for recipe in ("topoc", "robust", Recipe(resolution=7))),
            ht.bands(data, "red", 1).table.iloc[:, 1:],
            ht.find_similar(data, cohort / "fine/patient-f1/0.png", recipe="topoc").table["distance"],
            ht.differences(data).effect,
            ht.train(data, "auto", "topoc").scores.auc,
            features_of(data).copies,
        ]

    save(cohort / "fine/patient-f0/wide.png", texture(998, shape=(48, 70)))  # its counts are scaled
    shutil.copy(cohort / "fine/patient-f0/0.png", cohort / "fine/patient-f1/copy.png")
    (cohort / "fine/patient-f2/bad.png").write_text("no")
    expected = answers()
    clear_cache()
    large()
    for found, each in zip(answers(), expected, strict=True):
        np.testing.assert_allclose(found, each, rtol=1e-5)


def test_a_large_dataset_looks_up_only_the_images_that_are_new(cohort, large, monkeypatch):
    def reopened():
        forget_loaded()
        asked.clear()
        features = extracted(open_dataset(cohort), [TOPOC])
        assert features.has(TOPOC.measures) and features.compact(TOPOC).dtype == np.uint16
        return features.vectors(TOPOC)

    large()
    asked, real = set(), entries.measure_key
    monkeypatch.setattr(entries, "measure_key", lambda digest, key: asked.add(digest) or real(digest, key))
    before = reopened()
    assert len(asked) == 40 and (reopened() == before).all() and not asked
    save(cohort / "coarse/patient-c0/0.png", texture(999))
    assert (reopened() != before).any(axis=1).tolist() == [True] + [False] * 39
    assert 0 < len(asked) < 40


def test_a_damaged_value_of_a_large_dataset_is_extracted_again(cohort, large):
    large()
    features, recipe = extracted(open_dataset(cohort), [TOPOC]), Recipe(resolution=7)
    with Cache() as cache:
        cache.put([(entries.measure_key(features.table["digest"][20], TOPOC.measures[0].key), b"damaged")])
    assert load_features(open_dataset(cohort), recipe).vectors(recipe).shape == (40, 56)


def test_a_large_dataset_remembers_its_copies_as_images_come_and_go(cohort, large):
    def copies(**chosen):
        table = extracted(open_dataset(cohort, **chosen), []).with_copies
        return sorted(name.rpartition("/")[2] for name in table["name"][table["copy"].duplicated(keep=False)])

    large()
    picture = texture(500, 3.0)
    save(cohort / "coarse/patient-c0/own.png", picture)
    save(cohort / "fine/patient-f0/flipped.png", picture[::-1])
    assert (copies(), copies(where="label=fine")) == (["flipped.png", "own.png"], [])
    save(cohort / "fine/patient-f1/turned.png", np.rot90(picture))
    assert copies() == ["flipped.png", "own.png", "turned.png"]
    assert copies(where="label=fine") == ["flipped.png", "turned.png"]


def test_a_large_datasets_copies_part_when_the_image_that_linked_them_is_left_out(cohort, large):
    def linked(data):
        return extracted(data, []).with_copies["copy"].duplicated(keep=False).sum()

    large()
    one, other = (texture(seed, 1.5) - 140.0 for seed in (500, 501))
    for step in range(3):  # each is like the next, but the first is unlike the last
        blend = 140 + np.cos(0.22 * step) * one + np.sin(0.22 * step) * other
        save(cohort / f"fine/patient-f{step}/blend.png", blend.clip(0, 255).astype(np.uint8))
    data = open_dataset(cohort)
    assert linked(data) == 3
    assert [linked(data.without(f"fine/patient-f{each}/blend.png")) for each in (0, 1)] == [2, 0]


def test_a_tuned_recipe_reads_each_count_once_however_little_is_held(cohort, large, monkeypatch):
    large()
    features, asked, real = extracted(open_dataset(cohort), [TOPOC]), [], entries.measure_key
    monkeypatch.setattr(entries, "measure_key", lambda *key: asked.append(key) or real(*key))
    monkeypatch.setattr("histotopo.features.store._MEASURES.getsizeof", lambda array: 200 * 2**20)
    features.compact(Recipe(resolution=7))
    assert len(asked) == len(set(asked)) == 4 * 40
