"""Whole slides: python -m benchmarks.slides KATHER SCRATCH [PART...]

The slides are mosaics of Kather's tiles, saved as JPEG pyramids at 20x.
"""

import shutil
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openslide
import pandas as pd
import psutil
import pyvips

import histotopo as ht
from benchmarks.measure import process, report, use_workspace
from benchmarks.scale import EXPLORE, measured
from benchmarks.topology import peer_vector
from histotopo.api.heat import run_heat
from histotopo.features.extraction import extract
from histotopo.features.presets import TOPOC
from histotopo.images.decode import read_image
from histotopo.progress import cores
from histotopo.storage.cache import cache_bytes, clear_cache
from tests.browser import Tab, launch, serve

TUMOUR = "01_TUMOR"


def mosaic(paths, columns: int) -> np.ndarray:
    images = list(map(read_image, paths))
    return np.vstack([np.hstack(images[at : at + columns]) for at in range(0, len(images), columns)])


def save_slide(image: pyvips.Image, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {
        "tile": True,
        "tile_width": 256,
        "tile_height": 256,
        "pyramid": True,
        "compression": "jpeg",
        "Q": 80,
    }
    image.copy(interpretation="srgb").tiffsave(path, xres=2000, yres=2000, resunit="cm", **options)
    return path


def tissue(kather: Path) -> pd.DataFrame:
    return ht.open_dataset(kather, where=["label!=07_ADIPOSE", "label!=08_EMPTY"]).table


def large_slide(kather: Path, scratch: Path) -> Path:
    if not (path := scratch / "large" / "slide.tif").exists():
        patch = pyvips.Image.new_from_array(mosaic(tissue(kather)["path"].sample(1600, random_state=0), 40))
        save_slide(patch.replicate(3, 3).embed(2000, 2000, 22_000, 22_000, background=[243] * 3), path)
    return path


def speed(kather: Path, scratch: Path) -> None:
    """From an empty cache, so ours also has to find the tissue. The peer is given the tiles' places."""
    path, times = large_slide(kather, scratch), []
    for _ in range(2):
        clear_cache()
        began = time.perf_counter()
        data = extract(ht.open_dataset(path.parent), [TOPOC])
        middle, slide = time.perf_counter(), openslide.OpenSlide(path)
        with ThreadPoolExecutor(cores()) as pool:
            places = data.table[["x", "y"]].to_numpy().tolist()
            theirs = list(
                pool.map(
                    lambda place, slide=slide: peer_vector(slide.read_region(place, 0, (224, 224))), places
                )
            )
        times.append((middle - began, time.perf_counter() - middle))
    (ours, peer), table = np.min(times, axis=0), ht.extract(data)
    same = (table.iloc[:, 4:].to_numpy() == theirs).all(axis=1).mean()
    report(
        f"{len(table):,} tiles to cached `topoc` vectors",
        f"{ours:.1f} s, {peer / ours:.1f}x the peer; {same:.1%} equal",
    )
    clear_cache()
    report(
        "the same by the CLI",
        measured(*process("-m", "histotopo", "extract", path.parent)),
        f"{cache_bytes() / len(table) / 1000:.1f} kB a tile",
    )


def viewer(kather: Path, scratch: Path) -> None:
    path, taken = large_slide(kather, scratch), []
    ht.extract(ht.open_dataset(path.parent))
    sharp = """async ([canvas, deltaY]) => {
        const began = performance.now(), box = canvas.getBoundingClientRect();
        canvas.dispatchEvent(new WheelEvent("wheel", { deltaY, clientX: box.x + 200, clientY: box.y + 150 }));
        do await new Promise(requestAnimationFrame); while (canvas.dataset.sharp !== "true");
        return performance.now() - began;
    }"""
    with (
        serve(scratch / "home", path.parent) as server,
        launch() as chromium,
        Tab(chromium, f"{server.url}/slides?field=11000_11000_6000") as tab,
    ):
        for delta in (-150, -150, -150, -150, -150, 130, 130, 130, 130):
            taken.append(tab.page.evaluate(sharp, [tab.page.locator("#slide").element_handle(), delta]))
            tab.settle()
    report("a new view is sharp in", f"{statistics.median(taken):.0f} ms; at most {max(taken):.0f}")


def cohort(tiles: pd.DataFrame, root: Path, slides: int, seed: int) -> dict[str, np.ndarray]:
    """Slides of 100 tiles, each from one patient. In every second one, ten are tumour: those are returned."""
    rng, patients, tumours = np.random.default_rng(seed), tiles["patient"].unique(), {}
    for number in range(slides):
        own = tiles[tiles["patient"] == patients[number // 2 % len(patients)]]
        tumour = rng.permutation(100) < 10 * (number % 2)
        paths = [rng.choice(own["path"][(own["label"] == TUMOUR) == each].to_numpy()) for each in tumour]
        save_slide(
            pyvips.Image.new_from_array(mosaic(paths, 10)),
            root / ("normal", "tumour")[number % 2] / f"s{seed}-{number}.tif",
        )
        tumours[f"s{seed}-{number}"] = tumour
    return tumours


def small_tumours(kather: Path, scratch: Path) -> None:
    """Trained on 60 slides of half the patients, and scored on 60 of the others; then the other way."""
    tiles = tissue(kather)
    halves, cohorts = [tiles[tiles["patient"].astype(int) % 2 == half] for half in (0, 1)], []
    for seed, half in enumerate(halves):
        shutil.rmtree(root := scratch / f"cohort-{seed}", ignore_errors=True)
        tumours = cohort(half, root, 60, seed)
        cohorts.append((ht.open_dataset(root, whole_slides=True, size=150, unit="slide"), tumours))
    for model in ("auto", "topoc-1"):
        for (own, _), (other, tumours) in (cohorts, cohorts[::-1]):
            run, hits = ht.train(own, model, backbone="none"), []
            for name in [name for name, each in tumours.items() if each.any()]:
                top = run_heat(run, other.select(where=f"slide={name}"), "tumour").tiles.nlargest(5, "value")
                hits += tumours[name][top["y"] // 150 * 10 + top["x"] // 150].tolist()
            scores = run.score(other)
            report(
                model,
                f"AUC {scores.auc:.3f}",
                f"texture {scores.controls['Texture']['auc']:.3f}",
                f"{np.mean(hits):.0%} of the five highest tiles are tumour",
            )


def many(kather: Path, scratch: Path, slides: int = 200, side: int = 2272) -> None:
    """Slides of small tiles, since the cost of reopening does not depend on a tile's size."""
    if not (root := scratch / f"many-{slides}-{side}").exists():
        paths = tissue(kather)["path"]
        for number in range(slides):
            pixels = np.roll(mosaic(paths.sample(256, random_state=number), 16), number, 1)[:side, :side]
            save_slide(pyvips.Image.new_from_array(pixels), root / "ab"[number % 2] / f"{number}.svs")
    report("extracting them", measured(*process("-m", "histotopo", "extract", root, "--size", 32)))
    for what, where in (("reopening them", ""), ("the first time with a filter", ", where='label=a'")):
        code = EXPLORE.replace("argv[1])", f"argv[1], size=32{where})")
        taken = process("-c", code, root, scratch / "explored.txt")
        report(f"{what}; then", f"{measured(*taken)}; {(scratch / 'explored.txt').read_text()}")
    with launch() as chromium:
        began = time.perf_counter()
        with (
            serve(scratch / "home", root, "--size", 32) as server,
            Tab(chromium, server.url, wait=False) as tab,
        ):
            tab.traces()
            report("`serve` to the first chart", f"{time.perf_counter() - began:.1f} s")
            tab.settle()
            for what, act in {
                "another channel's bands": lambda: tab.choose("Channel", "red"),
                "bands by slide": lambda: tab.choose("Unit", "Slide"),
                "bands by tile again": lambda: tab.choose("Unit", "Tile"),
                "the Search page": lambda: tab.open(f"{server.url}/search?recipe=topoc"),
                "another query": lambda: tab.click("Random"),
            }.items():
                began = time.perf_counter()
                act()
                report(what, f"{time.perf_counter() - began:.1f} s")
            memory = psutil.Process(server.process.pid).memory_info().rss
            report("the server's memory", f"{memory / 2**20:,.0f} MB")
            tab.go("Betti curves")
            for what in ("the first move of Resolution", "the next"):
                began = time.perf_counter()
                tab.nudge("Resolution")
                report(what, f"{time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    use_workspace(Path(sys.argv[2]))
    for part in (speed, viewer, small_tumours, many):
        if not sys.argv[3:] or part.__name__ in sys.argv[3:]:
            part(*map(Path, sys.argv[1:3]))
