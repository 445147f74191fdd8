"""Each feature through each interface: python -m benchmarks.interfaces KATHER SCRATCH [IMAGES...]

In the browser, a time runs from the user's action to the frame after the last change that it causes.
"""

import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

import histotopo as ht
from benchmarks.measure import grown, process, report, side_by_side, use_workspace
from histotopo import Run, open_dataset
from histotopo.features.bands import class_bands
from histotopo.features.extraction import extract
from histotopo.features.presets import PRESETS, THIR, TOPOC, USUAL
from histotopo.features.store import load_features
from histotopo.images.decode import read_image
from histotopo.jobs.job import running_jobs
from histotopo.models.run_store import delete_run, list_runs
from histotopo.search.layout import pca_layout
from histotopo.search.query import query_from_row, search
from histotopo.storage.cache import clear_cache
from histotopo.studies.audit import audit
from tests.browser import Tab, launch, serve
from tests.samples import save

TARGETS = {
    "chart": "document.querySelector('.js-plotly-plot .main-svg')?.innerHTML",
    "map": "/PCA 1|UMAP 1/.test(document.querySelector('.xtitle')?.textContent)",
    "tiles": "[...document.querySelectorAll('figure.tile img')].map(each => each.alt).join()",
    "page": "document.title + (document.querySelector('[data-testid=stMain]')?.innerText ?? '')"
    " + document.querySelectorAll('.js-plotly-plot .main-svg, figure.tile').length",
}
WATCH = """() => {
    const read = () => %s, state = (window.watched = { seen: read(), began: 0, changed: 0 });
    for (const name of ["keydown", "pointerup"])
        addEventListener(name, (event) => (state.began ||= event.timeStamp), { capture: true, once: true });
    const look = () => {
        const now = read();
        if (now !== state.seen) Object.assign(state, { seen: now, changed: performance.now() });
        if (window.watched === state) requestAnimationFrame(look);
    };
    look();
}"""
DRAG = """async slider => {
    const began = performance.now();
    for (let level = 60; level < 220; level++) {
        slider.value = level;
        slider.dispatchEvent(new Event("input"));
        await new Promise(requestAnimationFrame);
    }
    return 160000 / (performance.now() - began);
}"""
EMPTY = "import streamlit as st\nst.title('Empty')\nst.write(st.slider('Resolution', 0, 100, 50))"


def timed(tab: Tab, action: Callable[[], object], target: str) -> float:
    """Milliseconds."""
    tab.page.evaluate(WATCH % TARGETS[target])
    action()
    tab.page.wait_for_function("watched.began && watched.changed > watched.began", polling=100)
    tab.page.wait_for_timeout(400)
    tab.settle()
    return tab.page.evaluate(
        "() => { const {began, changed} = watched; watched = null; return changed - began }"
    )


def slide(tab: Tab, label: str, share: float, target: str) -> float:
    """A drag of the slider's thumb to a share of its track."""
    thumb = tab.page.get_by_role("slider", name=label).first
    box, track = (
        thumb.bounding_box(),
        tab.page.get_by_test_id("stSlider").filter(has=thumb).first.bounding_box(),
    )
    y = box["y"] + box["height"] / 2
    tab.page.mouse.move(box["x"] + 4, y)
    tab.page.mouse.down()
    tab.page.mouse.move(track["x"] + share * track["width"], y, steps=2)
    return timed(tab, tab.page.mouse.up, target)


def visit(tab: Tab, title: str, target: str = "page") -> float:
    return timed(tab, tab.page.get_by_test_id("stSidebar").get_by_role("link", name=title).click, target)


def query(tab: Tab) -> float:
    return timed(tab, tab.page.get_by_role("button", name="Random").click, "tiles")


def pan(tab: Tab) -> list[float]:
    """Milliseconds from each move of a drag on the map to the next frame."""
    x, y = tab.point(0.5, 0.5)
    tab.page.mouse.move(x, y)
    tab.page.mouse.down()
    taken = []
    for step in range(1, 12):
        began = time.perf_counter()
        tab.page.mouse.move(x + 10 * step, y)
        tab.page.evaluate("new Promise(requestAnimationFrame)")
        taken.append(1000 * (time.perf_counter() - began))
    tab.page.mouse.up()
    assert tab.chart().evaluate("chart => chart._fullLayout.xaxis.range[0]") < -0.1
    return taken


def once(work: Callable[[], object]) -> str:
    """Of work that leaves its result in the cache."""
    began = time.perf_counter()
    work()
    return f"{time.perf_counter() - began:.1f} s"


def command(*arguments: object) -> float:
    return process("-m", "histotopo", *arguments)[0]


def first_work(root: Path) -> tuple[dict[tuple[str, str], str], Run]:
    """From an empty cache. Each interface gets a recipe of its own, so that none finds another's result."""
    clear_cache()
    for run in list_runs()[0]:
        delete_run(run.id)
    model = ("--model", "auto", "--preset", "topoc")
    found = {
        ("CLI", "`extract`, the first time"): f"{command('extract', root):.1f} s",
        ("Python", "extracting the other usual recipes"): once(lambda: extract(open_dataset(root), USUAL)),
        ("CLI", "`evaluate`, with the controls"): f"{command('evaluate', root, '--preset', 'topoc'):.1f} s",
        ("CLI", "`train --model auto`, with the controls"): f"{command('train', root, *model):.1f} s",
    }
    features, other = load_features(open_dataset(root), TOPOC), PRESETS["topoc-code"]
    data = features.dataset
    found["Python", "`evaluate`, with the controls"] = once(lambda: ht.evaluate(data, other))
    found["Python", "`train`, the same model"] = once(lambda: ht.train(data, "auto", other))
    found["Python", "`audit`"] = once(lambda: audit(features))
    return found, list_runs()[0][0]


def in_browser(chromium, home: Path, root: Path) -> dict[str, str]:
    taken: dict[str, list[float]] = defaultdict(list)
    began = time.perf_counter()
    with serve(home, root) as server, Tab(chromium, server.url, wait=False) as tab:
        tab.page.wait_for_function("document.querySelector('.js-plotly-plot .scatterlayer path')")
        found = {"`serve` to the first chart": f"{time.perf_counter() - began:.1f} s"}
        tab.settle()
        for share in (0.3, 0.15, 0.35, 0.2, 0.4):
            taken["resolution to bands"].append(slide(tab, "Resolution", share, "chart"))
            taken["range to bands"].append(slide(tab, "Threshold range", share, "chart"))
        taken["the Map's first picture"].append(visit(tab, "Map", "map"))
        found["from there to UMAP"] = once(lambda: tab.sees("UMAP 1"))
        for edge in (0.3, 0.5, 0.7):
            tab.drag((0, 0), (0, 1), (edge, 1), (edge, 0), release=False)
            taken["lasso to gallery"].append(timed(tab, tab.page.mouse.up, "tiles"))
        tab.press("Click and pan")
        taken["a step of panning the map"] = pan(tab)
        tab.go("Search")
        taken["query to thumbnails"] = [query(tab) for _ in range(5)]
        found["Evaluation to its scores"] = once(lambda: (tab.press("Evaluation"), tab.sees("Precision@5")))
        for job in running_jobs():  # the same at other resolutions
            job.cancel()
        tab.open(f"{server.url}/results?positive=01_TUMOR")
        taken["decision threshold to matrix"] = [
            slide(tab, "Decision", share, "chart") for share in (0.2, 0.8, 0.3, 0.9, 0.1)
        ]
        for turn in range(4):
            for title in (
                "Datasets",
                "Betti curves",
                "Map",
                "Inspector",
                "Search",
                "Train",
                "Results",
                "Compare",
            ):
                seconds = visit(tab, title)
                taken[f"warm page: {title}"] += [seconds] * (turn > 0)
        found |= {name: f"{statistics.median(each):,.0f} ms" for name, each in taken.items()}
        peak = next(
            line
            for line in Path(f"/proc/{server.process.pid}/status").read_text().splitlines()
            if "VmHWM" in line
        )
        return found | {"the server's peak memory": f"{int(peak.split()[1]) / 1024:,.0f} MB"}


def in_cli(root: Path, run: Run) -> dict[str, str]:
    image = next(root.rglob("*.bmp"))
    commands = {
        "--help": (),
        "search": (root, image),
        "extract": (root,),
        "info": (root,),
        "differences": (root,),
        "explain": (run.id, image, "--out", root.with_suffix(".png")),
        "predict": (run.id, image),
        "report": (root, "--no-umap", "--out", root.with_suffix(".html")),
    }
    return {
        f"`{name}`": f"{min(command(name, *rest) for _ in range(2)):.2f} s" for name, rest in commands.items()
    }


def in_python(root: Path, run: Run) -> dict[str, str]:
    features, sizes = load_features(open_dataset(root), THIR), iter(range(20, 99))
    curve, classes, predictions = (
        replace(TOPOC, channels=("gray",), dimensions=(0,)),
        features.dataset.classes,
        run.scores.predictions,
    )
    works = {
        "`open_dataset`": lambda: open_dataset(root),
        "bands": lambda: class_bands(
            features.vectors(replace(curve, resolution=next(sizes))), features.table, classes
        ),
        "`differences` at a new resolution": lambda: ht.differences(
            features.dataset, replace(TOPOC, resolution=next(sizes) + 25)
        ),
        "a query": lambda: search(features, query_from_row(features, 7), THIR),
        "a PCA map": lambda: pca_layout(features, replace(TOPOC, resolution=next(sizes))),
        "a matrix at a threshold": lambda: predictions.matrix(predictions.guesses(0.3, 0)),
    }
    return {
        name: f"{1000 * seconds:,.1f} ms"
        for name, seconds in zip(works, side_by_side(*works.values(), rounds=3), strict=True)
    }


def main(kather: str, scratch: str, *counts: str) -> None:
    home, columns = use_workspace(Path(scratch)), []
    with launch() as chromium:
        for count in counts or (400, 8000, 35_000):
            root = grown(Path(kather), int(count), Path(scratch))
            first, run = first_work(root)
            parts = {
                "Browser": in_browser(chromium, home, root),
                "CLI": in_cli(root, run),
                "Python": in_python(root, run),
            }
            rows = {(part, name): value for part, found in parts.items() for name, value in found.items()}
            columns.append(dict(sorted((rows | first).items(), key=lambda row: row[0][0])))
        for key in columns[0]:
            report(*key, *(column[key] for column in columns))

        (script := Path(scratch, "empty.py")).write_text(EMPTY)
        plain = [
            sys.executable,
            "-m",
            "streamlit",
            "run",
            script,
            "--server.port={port}",
            "--server.address=127.0.0.1",
        ]
        with (
            serve(
                home, "--server.headless=true", "--browser.gatherUsageStats=false", command=plain
            ) as server,
            Tab(chromium, server.url) as tab,
        ):
            TARGETS["echo"] = "document.querySelector('[data-testid=stMain] code')?.innerText"
            empty = statistics.median(
                slide(tab, "Resolution", share, "echo") for share in (0.3, 0.15, 0.35, 0.2, 0.4)
            )
            report("a slider on an empty Streamlit page", f"{empty:.0f} ms")
        imports = min(process("-c", "import numba.np.arraymath, pandas")[0] for _ in range(2))
        report("a Python that only imports pandas and Numba", f"{imports:.2f} s")
        mosaic = Path(scratch, "mosaic", "700x460.png")
        tiles = [read_image(path) for path in open_dataset(kather).table["path"][:20]]
        save(mosaic, np.vstack([np.hstack(tiles[at : at + 5]) for at in range(0, 20, 5)])[:460, :700])
        extract(open_dataset(mosaic.parent))
        with serve(home, mosaic.parent) as server, Tab(chromium, f"{server.url}/inspector") as tab:
            report(
                "dragging the threshold on 700 × 460",
                f"{tab.page.locator('#threshold').evaluate(DRAG):.0f} frames a second",
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
