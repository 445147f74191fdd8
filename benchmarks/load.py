"""Ten browsers on 8,000 images while a model trains: python -m benchmarks.load KATHER SCRATCH [SECONDS]"""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from benchmarks.interfaces import query, slide, visit
from benchmarks.measure import grown, report, use_workspace
from histotopo import open_dataset
from histotopo.features.extraction import extract
from histotopo.features.presets import USUAL
from histotopo.jobs.requests import training_job
from histotopo.models.settings import Training
from histotopo.workspace.registry import Selection, Source
from tests.browser import Tab, launch, serve

PAUSE_SECONDS = (2, 8)  # a visitor looks at each result


def explore(link: str, visitor: int, seconds: float) -> list[float]:
    """Each visitor asks for a number of results of their own, and checks that they get it."""
    rng, taken, end = random.Random(visitor), [], time.monotonic() + seconds
    with launch() as chromium, Tab(chromium, link.replace("?", f"search?k={visitor + 1}&")) as tab:
        tab.go("Betti curves")
        while time.monotonic() < end:
            for action in (
                lambda: slide(tab, "Resolution", 0.2 + 0.05 * (len(taken) // 5 % 7) + 0.1, "chart"),
                lambda: visit(tab, "Search"),
                lambda: query(tab),
                lambda: query(tab),
                lambda: visit(tab, "Betti curves"),
            ):
                taken.append(action())
                assert not tab.page.get_by_test_id("stAlertContentError").count()
                assert len(tab.tiles) in (0, visitor + 2)
                time.sleep(rng.uniform(*PAUSE_SECONDS))
    return taken


def main(kather: str, scratch: str, seconds: str = "300") -> None:
    home, root = use_workspace(Path(scratch)), grown(Path(kather), 8000, Path(scratch))
    extract(open_dataset(root), USUAL)
    job = training_job(Selection(Source(str(root))), Training())
    with serve(home, root, "--share", "--address", "127.0.0.1") as server, ThreadPoolExecutor(10) as pool:
        for visitors, length in ((1, 60), (10, float(seconds))):
            running, memory = (
                [pool.submit(explore, server.link("Guest"), each, length) for each in range(visitors)],
                [],
            )
            while not all(each.done() for each in running):
                job.start()
                memory.append(psutil.Process(server.process.pid).memory_info().rss / 2**20)
                time.sleep(2)
            taken = [each for visitor in running for each in visitor.result()]
            thirds = ", ".join(f"{part.max():,.0f}" for part in np.array_split(memory, 3))
            report(
                visitors,
                len(taken),
                *(f"{each:,.0f} ms" for each in np.percentile(taken, [50, 95])),
                f"{thirds} MB",
            )
        job.cancel()
        assert "Traceback" not in server.log.read_text()


if __name__ == "__main__":
    main(*sys.argv[1:])
