import os
from pathlib import Path

import pytest

from histotopo.features.store import forget_loaded
from tests import browser
from tests.samples import write_cohort


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a workspace of its own."""
    monkeypatch.setenv("HISTOTOPO_HOME", str(tmp_path / "home"))
    forget_loaded()
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real():
    if "HISTOTOPO_TEST_DATA" not in os.environ:
        pytest.skip("HISTOTOPO_TEST_DATA names no folder of real images")
    return Path(os.environ["HISTOTOPO_TEST_DATA"])


@pytest.fixture
def cohort(tmp_path):
    return write_cohort(tmp_path / "cohort")


@pytest.fixture(scope="session")
def chromium():
    if browser.chromium_path() is None:
        pytest.skip("no Chromium on PATH or in HISTOTOPO_CHROMIUM")
    with browser.launch() as launched:
        yield launched
