"""The examples in docstrings share one workspace, so that the demo is drawn once."""

import os

import pytest

from histotopo.progress import collect_rarely

# Tests run side by side, and threads that spin while they wait would take the others' cores.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
collect_rarely()


@pytest.fixture(scope="session", autouse=True)
def _workspace(tmp_path_factory):
    os.environ["HISTOTOPO_HOME"] = str(tmp_path_factory.mktemp("examples"))


@pytest.fixture(scope="session", autouse=True)
def paper_trees():
    """Within the tests' own processes TopOC-1 grows a sixth of its trees, unless a test puts these back."""
    from histotopo.models import boosting

    trees, boosting.TREES = boosting.TREES, 50
    return trees


def pytest_collection_modifyitems(items):
    """Files with a browser or a network take longest. If they start first, the workers end together."""
    slow = {item.path for item in items if {"chromium", "weights"} & set(item.fixturenames)}
    items.sort(key=lambda item: item.path not in slow)
