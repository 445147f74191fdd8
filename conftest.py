"""The examples in docstrings share one workspace, so that the demo is drawn once."""

import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def _workspace(tmp_path_factory):
    os.environ["HISTOTOPO_HOME"] = str(tmp_path_factory.mktemp("examples"))
