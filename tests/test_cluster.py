import os
import signal

import numpy as np
import pytest

from histotopo import BettiFeatures, Recipe, open_dataset
from histotopo.features.store import load_features
from tests.samples import run, write_cohort, write_slide

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=3, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as running:
        yield running


def test_nothing_is_lost_when_a_worker_is_killed(cluster, tmp_path):
    victims = [cluster.workers[0].pid]

    def kill_one(step):
        if step.done and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    dataset = open_dataset(write_cohort(tmp_path / "set", 10, 30))
    features = load_features(dataset, Recipe(), kill_one, cluster.scheduler_address)
    assert not victims
    np.testing.assert_array_equal(
        features.raw_vectors(Recipe()), BettiFeatures().transform(dataset.table["path"])
    )


def test_tiles_are_the_same(cluster, tmp_path):
    slides = [write_slide(tmp_path / f"{name}.png") for name in "abc"]
    run("tile", *slides, "--scanned-at", 20, "--out", tmp_path / "here")
    run(
        "tile",
        *slides,
        "--scanned-at",
        20,
        "--out",
        tmp_path / "there",
        "--scheduler",
        cluster.scheduler_address,
    )
    here, there = (
        [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.png"))] for name in ("here", "there")
    )
    assert len(here) == 6
    assert here == there
