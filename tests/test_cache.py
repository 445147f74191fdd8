import contextlib
import os
import pickle
import sqlite3
import subprocess
import sys

import numpy as np
import pytest

from histotopo import BettiFeatures, Recipe, open_dataset
from histotopo.features import entries
from histotopo.features.presets import TOPOC
from histotopo.features.store import forget_loaded, load_features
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


def test_a_large_dataset_reopens_from_snapshots_and_follows_its_files(cohort, monkeypatch):
    def vectors():
        forget_loaded()
        features = load_features(open_dataset(cohort), TOPOC)
        return np.hstack([features.vectors(TOPOC), features.vectors(TOPOC.only(TOPOC.curves[3]))])

    expected = vectors()
    monkeypatch.setattr("histotopo.storage.snapshots.FEWEST_ROWS", 10)
    np.testing.assert_array_equal(vectors(), expected)
    with monkeypatch.context() as patch:
        patch.setattr("histotopo.storage.cache.Cache.get_many", None)
        np.testing.assert_array_equal(vectors(), expected)
    save(cohort / "coarse/patient-c0/0.png", texture(999))
    assert (vectors() != expected).any(axis=1).tolist() == [True] + [False] * 39
