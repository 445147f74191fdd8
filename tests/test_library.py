"""The library as a notebook uses it."""

import inspect
import subprocess
import sys

import numpy as np
import pytest
from joblib import Parallel, delayed
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import histotopo as ht
from histotopo.features.transformer import _cores_left
from histotopo.figures.scores import tradeoff_figure
from tests.test_evaluation import predictions_of
from tests.test_install import ROOT


def test_importing_it_loads_nothing():
    code = "import sys, histotopo; print('numpy' in sys.modules, histotopo.__version__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "False",
        ht.__version__,
    ]


@pytest.mark.parametrize("name", sorted(set(ht.__all__) - {"InputError"}))
def test_each_public_name_is_documented(name):
    text = getattr(ht, name).__doc__
    assert "Examples\n" in text and ("Parameters\n" in text or "Attributes\n" in text)
    assert inspect.isclass(getattr(ht, name)) or "Returns\n" in text
    assert f"`{name}" in (ROOT / "docs" / "api.md").read_text("utf-8")


def test_the_notebook_runs_and_shows_its_results():
    import nbformat
    from nbclient import NotebookClient

    notebook = NotebookClient(nbformat.read(ROOT / "docs" / "tour.ipynb", 4), timeout=300).execute()
    kinds = {
        kind
        for cell in notebook.cells
        for output in cell.get("outputs", ())
        for kind in output.get("data", ())
    }
    assert {"text/html", "application/vnd.plotly.v1+json"} <= kinds


def test_a_pipeline_gives_the_distances_that_search_gives(cohort):
    data = ht.open_dataset(cohort)
    points = make_pipeline(ht.BettiFeatures("robust"), ht.BlockScaler("robust")).fit_transform(data)
    found = ht.find_similar(data, data.table["path"][0], "robust", 39, same_patient=True).table
    np.testing.assert_allclose(
        found["distance"], cdist(points[:1], points, "cosine")[0, found.index], rtol=1e-3
    )


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_a_parallel_search_does_not_oversubscribe(backend):
    workers = _cores_left()
    assert Parallel(max(2, workers), backend)(delayed(_cores_left)() for _ in range(2)) == [1, 1]


def test_the_first_map_is_scikit_learns_pca(cohort):
    data = ht.open_dataset(cohort)
    ours = ht.embed(data, layout="pca").table[["map_x", "map_y"]].to_numpy()
    theirs = PCA(2).fit_transform(ht.extract(data).iloc[:, 4:].to_numpy())
    assert min(abs(np.corrcoef(ours[:, axis], theirs[:, axis])[0, 1]) for axis in (0, 1)) > 0.999


def test_the_roc_curve_is_scikit_learns():
    found = predictions_of(["benign", "malignant"])
    false_alarms, sensitivity, _ = metrics.roc_curve(
        found.truth, found.probabilities[:, 1], drop_intermediate=False
    )
    curve = tradeoff_figure(found, {}, roc=True).data[0]
    np.testing.assert_allclose([curve.x, curve.y], [false_alarms, sensitivity])
