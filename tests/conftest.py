import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from histotopo import open_dataset
from histotopo.features.extraction import extract
from histotopo.features.presets import USUAL
from histotopo.features.store import forget_loaded
from histotopo.workspace.registry import Source, add_entry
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


@pytest.fixture
def listed(cohort):
    """A server opens on it, which is quicker than drawing the demo."""
    extract(open_dataset(add_entry(Source(str(cohort))).name), USUAL)


@pytest.fixture(scope="session")
def chromium():
    if browser.chromium_path() is None:
        pytest.skip("no Chromium on PATH or in HISTOTOPO_CHROMIUM")
    with browser.launch() as launched:
        yield launched


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    """A file of untrained EfficientNet-B0 weights, so that no test needs the model hub."""
    own = tmp_path_factory.getbasetemp()
    path = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "b0.safetensors"
    code = (
        "import gc; gc.disable(); import sys, timm, torch, safetensors.torch; torch.manual_seed(0);"
        "network = timm.create_model('efficientnet_b0', bn_momentum=1.0); network(torch.randn(4, 3, 224, "
        "224));"
        "safetensors.torch.save_model(network, sys.argv[1])"
    )
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            subprocess.run([sys.executable, "-c", code, path], check=True)
    return path
