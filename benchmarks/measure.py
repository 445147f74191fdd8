"""What the benchmarks share: timing, memory, and larger datasets made from real images."""

import contextlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from histotopo import open_dataset


def side_by_side(*works: Callable[[], object], rounds: int = 5) -> list[float]:
    """The median seconds of each piece of work, taken in turns, after one round to warm up."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds + 1):
        for work, taken in zip(works, times, strict=True):
            began = time.perf_counter()
            work()
            taken.append(time.perf_counter() - began)
    return [statistics.median(taken[1:]) for taken in times]


def process(*arguments: object, together: bool = False) -> tuple[float, float]:
    """The seconds and peak megabytes of a new Python process; `together`, summed with its helpers'."""
    if together:
        began, peak, running = (
            time.perf_counter(),
            0,
            psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL),
        )
        while running.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in (running, *running.children(True))))
            time.sleep(0.1)
        assert running.returncode == 0
        return time.perf_counter() - began, peak / 2**20
    # A child's peak starts at its parent's, so a small parent stands in between.
    code = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    command = [sys.executable, "-S", "-c", code, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak


def report(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def use_workspace(scratch: Path) -> Path:
    os.environ["HISTOTOPO_HOME"] = str(scratch / "home")
    return scratch / "home"


def grown(kather: Path, count: int, scratch: Path, side: int = 150) -> Path:
    """`count` distinct tiles: Kather's, then shifted copies of them under new patient ids."""
    root = scratch / f"tiles-{count}-{side}"
    if not root.exists():
        rows = (
            open_dataset(kather).table.sample(frac=1, random_state=0)[["path", "label", "patient"]].to_numpy()
        )
        for row, (path, label, patient) in enumerate(rows[:count]):
            pixels = np.asarray(Image.open(path))
            for copy, index in enumerate(range(row, count, len(rows))):
                target = root / label / f"patient-{patient}-{copy}" / f"{index}.bmp"
                target.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(np.roll(pixels, (11 * copy, 37 * copy), (0, 1))[:side, :side]).save(target)
    return root
