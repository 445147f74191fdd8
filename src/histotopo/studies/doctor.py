"""Checks of this computer, and what a bug report needs."""

import io
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from histotopo import torch_process
from histotopo.errors import InputError
from histotopo.progress import cores

_PACKAGES = (
    "histotopo",
    "numpy",
    "numba",
    "pandas",
    "pillow",
    "gudhi",
    "scikit-learn",
    "xgboost",
    "torch",
    "timm",
    "streamlit",
)


class Check(NamedTuple):
    name: str
    ok: bool
    detail: str


def about() -> dict[str, str]:
    own = {"system": platform.platform(), "python": sys.version.split()[0], "cores": str(cores())}
    return own | {name: version(name) for name in _PACKAGES}


def checks() -> Iterator[Check]:
    tried: dict[str, Callable[[], str]] = {
        "workspace": _workspace,
        "extraction": _extraction,
        "slides": _slides,
        "xgboost": _boosting,
        "torch": lambda: torch_process.call("histotopo.models.network:self_test"),
    }
    for name, check in tried.items():
        try:
            yield Check(name, True, check())
        except Exception as error:  # whatever went wrong is the finding
            yield Check(name, False, f"{type(error).__name__}: {str(error).strip().rpartition(chr(10))[2]}")


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise InputError(otherwise)


def _workspace() -> str:
    from histotopo.models.run_store import list_runs
    from histotopo.storage.cache import Cache, cache_bytes, pack
    from histotopo.storage.home import workspace_folder
    from histotopo.workspace.registry import list_entries

    with Cache() as cache:
        cache.put([("doctor", pack(b"written"))])
        _require(cache.get("doctor") == b"written", "the cache does not keep what is written to it")
    runs, damaged = list_runs()
    _require(not damaged, " ".join(damaged.values()))
    free, missing = (
        shutil.disk_usage(workspace_folder()).free,
        [each for each in list_entries() if not Path(each.source.path).exists()],
    )
    return (
        f"{free / 1e9:,.1f} GB free; cache {cache_bytes() / 1e6:,.0f} MB; runs {len(runs)}; "
        f"datasets {len(list_entries())}, of which {len(missing)} are not in their place"
    )


def _picture() -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)


def _extraction() -> str:
    from PIL import Image

    from histotopo.images.decode import decode
    from histotopo.topology.counts import betti_curves
    from histotopo.topology.diagrams import finite_bars

    Image.fromarray(_picture()).save(encoded := io.BytesIO(), "PNG")
    channel = decode(encoded.getvalue())[..., 1]
    births, deaths = finite_bars(channel, 1).T
    levels = np.arange(256)[:, None]
    _require(
        (betti_curves(channel)[1] == ((births <= levels) & (levels < deaths)).sum(axis=1)).all(),
        "it differs from gudhi",
    )
    return "a PNG's Betti curve equals gudhi's"


def _slides() -> str:
    import openslide
    import pyvips

    with tempfile.TemporaryDirectory() as folder:
        pyvips.Image.new_from_array(_picture(), interpretation="srgb").tiffsave(
            path := f"{folder}/slide.tif", tile=True
        )
        with openslide.OpenSlide(path) as slide:
            read = np.asarray(slide.read_region((0, 0), 0, (256, 256)))[..., :3]
    _require((read == _picture()).all(), "OpenSlide reads other pixels than libvips wrote")
    return (
        f"OpenSlide {openslide.__library_version__} reads what libvips "
        f"{pyvips.version(0)}.{pyvips.version(1)} writes"
    )


def _boosting() -> str:
    import xgboost

    from histotopo.models.boosting import best_device

    vectors = np.random.default_rng(0).integers(0, 20, (200, 5))
    data = xgboost.DMatrix(vectors, vectors[:, 0] > 9)
    ours, on_cpu = (
        xgboost.train({"device": device}, data, 5).predict(data) for device in (best_device(), "cpu")
    )
    _require(
        np.allclose(ours, on_cpu, atol=0.01) and np.allclose(ours, vectors[:, 0] > 9, atol=0.2),
        "its trees are wrong",
    )
    return f"it learns a threshold on {best_device()}"
