"""What a released version stored opens whole, and predicts what it predicted then."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

from histotopo import BettiFeatures, open_run
from histotopo.features.presets import get_method
from histotopo.workspace.registry import list_entries
from tests.samples import lend_compiled_code, run_json, save, texture, write_cohort

ROOT = Path(__file__).parents[1]
RELEASED = "6b5ddc0"
B0 = "efficientnet_b0.ra_in1k"
SCRIPT = """
import json, sys
from histotopo.cli import app
from histotopo.evaluation import choosing
choosing._STEPS = 2  # a coarser grid of weights, for speed
for arguments in json.loads(sys.argv[1]):
    app([*arguments, "--json"], standalone_mode=False)
    print("\\f")
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory, weights):
    """A workspace with two runs that have backbones, made by the released code: they are too large to
    keep."""
    archive = subprocess.run(["git", "archive", RELEASED, "src"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("the released commit is not in this checkout")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as opened:
        opened.extractall(folder, filter="data")
    cohort = write_cohort(folder / "cohort", 3, 3, (("low grade", 1.1), ("high grade", 1.0)))
    BettiFeatures("robust").transform([texture(0)])
    lend_compiled_code(folder / "src")
    save(folder / "new" / "plain.png", texture(700, 1.05))
    save(folder / "new" / "padded.png", np.pad(texture(701), ((0, 9), (0, 20), (0, 0))))
    train = ["train", cohort, "--backbone", B0, "--weights", weights]
    commands = [
        [*train, "--model", "auto", "--name", "auto"],
        [*train, "--model", "topoc-cnn", "--epochs", 2, "--split", "image", "--name", "cnn"],
        *(["predict", name, folder / "new", cohort] for name in ("auto", "cnn")),
    ]
    printed = subprocess.check_output(
        [sys.executable, "-c", SCRIPT, json.dumps([list(map(str, each)) for each in commands])],
        env=os.environ | {"PYTHONPATH": str(folder / "src"), "HISTOTOPO_HOME": str(folder / "home")},
        text=True,
    )
    return folder, dict(zip(("auto", "cnn"), map(json.loads, printed.split("\f")[2:4]), strict=True))


def probabilities(found):
    return [list(each["probabilities"].values()) for each in found["predictions"]]


@pytest.mark.parametrize("name", ["auto", "cnn"])
def test_a_run_with_a_backbone_predicts_as_it_did(released, name, monkeypatch):
    folder, before = released
    monkeypatch.setenv("HISTOTOPO_HOME", str(folder / "home"))
    after = run_json("predict", name, folder / "new", folder / "cohort")
    np.testing.assert_allclose(probabilities(after), probabilities(before[name]), atol=1e-4)


def test_a_workspace_of_format_1_opens(home, tmp_path):
    shutil.copytree(ROOT / "tests" / "stored", home)
    assert [entry.name for entry in list_entries()] == ["Stored"]
    assert get_method("stored").resolution == 8
    listed = run_json("runs")
    assert (len(listed["runs"]), listed["damaged"]) == (2, {})
    images = [save(tmp_path / f"{seed}.png", texture(seed, grain)) for seed, grain in ((700, 2), (701, 0.7))]
    for each in listed["runs"]:
        stored = json.loads((home / "runs" / each["run"] / "run.json").read_text())
        assert each["balanced_accuracy"] == round(stored["scores"]["balanced_accuracy"], 3)
        found = run_json("predict", each["run"], *images)["predictions"]
        assert [prediction["label"] for prediction in found] == ["coarse", "fine"]


def test_an_old_run_shows_none_of_its_old_faults(released, monkeypatch):
    folder, _ = released
    monkeypatch.setenv("HISTOTOPO_HOME", str(folder / "home"))
    scores = open_run("auto").scores.to_json()
    assert (scores["positive"], scores["sensitivity"], scores["patient_vote"]["votes"]) == (None, None, 6)
    assert all(high - low > 0.3 for low, high in filter(None, scores["intervals"].values()))
    assert "cannot check" in run_json("predict", "auto", folder / "new")["notes"][0]
