"""The long jobs through each interface: python -m benchmarks.jobs KATHER SCRATCH [IMAGES...]

Each interface starts from its own copy of a workspace where the images are extracted and nothing is scored.
"""

import shutil
import sys
from collections import defaultdict
from pathlib import Path

import histotopo as ht
from benchmarks.interfaces import command, once
from benchmarks.measure import grown, report, use_workspace
from benchmarks.slides import large_slide
from histotopo.datasets.slide_plan import Tiling
from histotopo.datasets.tiling import tile_slides
from histotopo.features.methods import CONTROLS
from histotopo.features.presets import COMPARED, get_method
from histotopo.features.store import extracted, features_of, forget_loaded
from histotopo.jobs.job import running_jobs
from histotopo.studies.compare import compare
from tests.browser import Tab, launch, serve, wait_until

JOBS = ("Compare", "TopOC-1, with the controls", "`tile`")
TILES_AN_IMAGE = 2


def in_browser(root: Path, slide: Path, cap: int, home: Path) -> list[str]:
    with launch() as chromium, serve(home, root) as server, Tab(chromium, f"{server.url}/compare") as tab:
        found = [once(lambda: (tab.click("Compare"), tab.sees("what to expect of the winner")))]
        tab.go("Train")
        found.append(once(lambda: (tab.click("Train"), wait_until(lambda: not running_jobs(), 3600))))
        tab.go("Slides")
        tab.type("A slide, or a folder of slides", slide)
        tab.fill("Limit of tiles per slide", cap, "spinbutton")
        return [*found, once(lambda: (tab.press("Tile"), tab.sees(f"{cap:,} tiles from")))]


def in_cli(root: Path, slide: Path, cap: int, home: Path) -> list[str]:
    commands = ("compare", root), ("train", root), ("tile", slide, "--cap", cap, "--out", home / "tiles")
    return [f"{command(*each):.1f} s" for each in commands]


def in_python(root: Path, slide: Path, cap: int, home: Path) -> list[str]:
    forget_loaded()
    return [
        once(lambda: compare(features_of(ht.open_dataset(root)), list(map(get_method, COMPARED)))),
        once(lambda: ht.train(ht.open_dataset(root))),
        once(lambda: tile_slides([str(slide)], home / "tiles", Tiling(cap=cap))),
    ]


def main(kather: str, scratch: str, *counts: str) -> None:
    slide, rows, folder = large_slide(Path(kather), Path(scratch)), defaultdict(list), Path(scratch, "jobs")
    for count in map(int, counts or (400, 1500)):
        root = grown(Path(kather), count, Path(scratch))
        shutil.rmtree(folder, ignore_errors=True)
        ready = use_workspace(folder / "ready")
        extracted(ht.open_dataset(root), [*map(get_method, COMPARED), *CONTROLS.values()])
        for title, timed in (("Browser", in_browser), ("CLI", in_cli), ("Python", in_python)):
            home = shutil.copytree(ready, use_workspace(folder / title))
            for job, taken in zip(JOBS, timed(root, slide, TILES_AN_IMAGE * count, home), strict=True):
                rows[job, title].append(taken)
    for job in JOBS:
        for title in ("Browser", "CLI", "Python"):
            report(job, title, *rows[job, title])


if __name__ == "__main__":
    main(*sys.argv[1:])
