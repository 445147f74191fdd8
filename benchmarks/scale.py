"""Large inputs: python -m benchmarks.scale KATHER SCRATCH [PART...]"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pyvips

from benchmarks.measure import grown, process, report, use_workspace
from histotopo import open_dataset
from histotopo.features import entries
from histotopo.features.extraction import extract
from histotopo.images.decode import read_image
from histotopo.models.settings import Training
from histotopo.storage.cache import Cache, clear_cache

EXPLORE = """
import sys, time
import histotopo as ht
data = ht.open_dataset(sys.argv[1])
ht.find_similar(data, data.table["path"][0], "topoc")
began = time.perf_counter()
ht.bands(data)
banded = time.perf_counter()
ht.find_similar(data, data.table["path"][9], "topoc")
open(sys.argv[2], "w").write(f"bands {banded - began:.2f} s, a query {time.perf_counter() - banded:.2f} s")
"""


def measured(seconds: float, megabytes: float) -> str:
    return f"{seconds:.1f} s, {megabytes:,.0f} MB"


def tiles(kather: Path, scratch: Path) -> None:
    root = grown(kather, 35_000, scratch)
    use_workspace(scratch / "scale")
    clear_cache()
    report("extracting 35,000 tiles, `topoc`", measured(*process("-m", "histotopo", "extract", root)))
    report("auditing them (`info`)", measured(*process("-m", "histotopo", "info", root, "--json")))


def network(kather: Path, scratch: Path) -> None:
    """Random numbers stand in for the backbone's maps: memory does not depend on their values."""
    root, settings = grown(kather, 35_000, scratch), Training("topoc-cnn")
    use_workspace(scratch / "scale")
    maps = np.random.default_rng(0).random(49 * 1024).astype(np.float16)
    with Cache() as cache:
        for digest in extract(open_dataset(root), [settings.method]).table["digest"]:
            cache.put([entries.entry(digest, settings.maps.key, maps)])
    command = ("train", root, "--model", "topoc-cnn", "--split", "image", "--epochs", 1)
    report(
        "TopOC-CNN on 35,000 tiles, one epoch, all processes",
        measured(*process("-m", "histotopo", *command, together=True)),
    )
    clear_cache()


def slide(kather: Path, scratch: Path) -> None:
    """A disc of real tiles on black, as UBC-OCEAN's slides are."""
    path, side = scratch / "giant.png", 40_000
    if not path.exists():
        images = [read_image(each) for each in open_dataset(kather).table["path"][:400]]
        patch = pyvips.Image.new_from_array(
            np.vstack([np.hstack(images[at : at + 20]) for at in range(0, 400, 20)])
        )
        place = pyvips.Image.xyz(side, side) - side / 2
        disc = place[0] * place[0] + place[1] * place[1] < (side / 4) ** 2
        disc.ifthenelse(patch.replicate(14, 14).crop(0, 0, side, side), 0).copy(
            interpretation="srgb"
        ).pngsave(path, compression=1)
    shutil.rmtree(out := scratch / "giant", ignore_errors=True)
    taken = process("-m", "histotopo", "tile", path, "--out", out, "--scanned-at", 20)
    report(f"a 40,000 × 40,000 PNG to {len(open_dataset(out)):,} tiles", measured(*taken))


def growth(kather: Path, scratch: Path) -> None:
    use_workspace(scratch / "scale")
    for count in (35_000, 350_000):
        root = grown(kather, count, scratch, side=32)
        clear_cache()
        began = time.perf_counter()
        open_dataset(root)
        report(f"listing {count:,} files", f"{time.perf_counter() - began:.1f} s")
        report(
            f"extracting {count:,} tiles of 32 pixels", measured(*process("-m", "histotopo", "extract", root))
        )
        taken = process("-c", EXPLORE, root, scratch / "explored.txt")
        report("reopening them; then", f"{measured(*taken)}; {(scratch / 'explored.txt').read_text()}")


if __name__ == "__main__":
    for part in (tiles, network, slide, growth):
        if not sys.argv[3:] or part.__name__ in sys.argv[3:]:
            part(*map(Path, sys.argv[1:3]))
