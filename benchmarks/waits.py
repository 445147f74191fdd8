"""The longest waits, each against its plain alternative: python -m benchmarks.waits KATHER SCRATCH
[PART...]"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import histotopo as ht
from benchmarks.measure import grown, report, side_by_side, use_workspace
from histotopo.features.extraction import extract
from histotopo.features.methods import CONTROLS
from histotopo.features.presets import TOPOC

RELEASED = "6b5ddc0"
EVALUATE = """
import sys, time
from histotopo import open_dataset
from histotopo.evaluation.splits import make_split
from histotopo.features.presets import TOPOC
from histotopo.features.store import load_features
from histotopo.search.evaluate import evaluate_search, neighbours
features = load_features(open_dataset(sys.argv[1]), TOPOC)
split, began = make_split(features.table), time.perf_counter()
rows = neighbours(features, TOPOC, split)["rows"]
searched = time.perf_counter()
evaluate_search(features, TOPOC, split)
print(searched - began, time.perf_counter() - began, rows[:, :5].sum())
"""


def evaluation(kather: Path, scratch: Path) -> None:
    """Against release 0.1.0, which has one control fewer. Both have extracted all that they need."""
    root, old, found = grown(kather, 35_000, scratch, side=64), scratch / "released", []
    old.mkdir(exist_ok=True)
    subprocess.run(
        ["tar", "x", "-C", old],
        input=subprocess.check_output(["git", "archive", RELEASED, "src"]),
        check=True,
    )
    for name, source in (("old", {"PYTHONPATH": str(old / "src")}), ("new", {})):
        shutil.rmtree(home := use_workspace(scratch / name), ignore_errors=True)
        if name == "new":
            extract(ht.open_dataset(root), [TOPOC, *CONTROLS.values()])
        command = [sys.executable, "-c", EVALUATE, root]
        found.append(
            list(
                map(
                    float,
                    subprocess.check_output(
                        command, env=os.environ | source | {"HISTOTOPO_HOME": str(home)}
                    ).split(),
                )
            )
        )
    (old_search, old_whole, old_rows), (search, whole, rows) = found
    report(
        "searching with each of 35,000 images",
        f"{search:.1f} s, {old_search / search:.1f}x 0.1.0",
        f"the same neighbours: {rows == old_rows}",
    )
    report("the same with the controls", f"{whole:.1f} s, {old_whole / whole:.1f}x 0.1.0")


def backbone(kather: Path, scratch: Path) -> None:
    os.environ["HISTOTOPO_DEVICE"] = "cpu"
    import timm
    import torch

    from histotopo.features import networks
    from histotopo.features.given_images import sample_of
    from histotopo.features.presets import BACKBONE

    ours, paths = BACKBONE.pinned(), ht.open_dataset(kather).table["path"]
    images = np.stack([ours.compute(sample_of(path)) for path in paths[:: max(1, len(paths) // 64)][:64]])
    network = timm.create_model(ours.name, pretrained=True, num_classes=0, img_size=224).eval()
    config = timm.data.resolve_model_data_config(network)
    batch = (
        torch.tensor((images / 255 - config["mean"]) / config["std"], dtype=torch.float32)
        .permute(0, 3, 1, 2)
        .contiguous()
    )
    with torch.inference_mode():
        fast, plain = side_by_side(
            lambda: networks.outputs(ours, images), lambda: list(map(network, batch.split(32))), rounds=2
        )
        cosine = torch.cosine_similarity(
            torch.tensor(networks.outputs(ours, images[:8])).float(), network(batch[:8])
        ).min()
    report(
        f"DINOv2 on the CPU, in {ours.precision}",
        f"{len(images) / fast:.0f} images a second, "
        f"{plain / fast:.2f}x plain timm; least cosine {cosine:.4f}",
    )


def first_map(kather: Path, scratch: Path) -> None:
    """With nothing compiled, as after installing."""
    from tests.browser import Tab, launch, serve

    for name in ("compiled", "fresh"):
        shutil.rmtree(scratch / name, ignore_errors=True)
    with (
        serve(scratch / "fresh", env={"NUMBA_CACHE_DIR": str(scratch / "compiled")}, compiles=True) as server,
        launch() as chromium,
    ):
        began = time.perf_counter()
        with Tab(chromium, server.url) as tab:
            time.sleep(max(0, 120 - (time.perf_counter() - began)))
            began = time.perf_counter()
            tab.go("Map")
            tab.sees("UMAP 1")
            report(
                "the demo's first UMAP, two minutes after the first start",
                f"{time.perf_counter() - began:.1f} s",
            )


if __name__ == "__main__":
    use_workspace(Path(sys.argv[2]))
    for part in (evaluation, first_map, backbone):
        if not sys.argv[3:] or part.__name__ in sys.argv[3:]:
            part(*map(Path, sys.argv[1:3]))
