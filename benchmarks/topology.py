"""The kernel, extraction and search: python -m benchmarks.topology BREAKHIS KATHER SCRATCH"""

import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from gudhi.sklearn.cubical_persistence import CubicalPersistence
from PIL import Image

from benchmarks.measure import grown, process, report, side_by_side, use_workspace
from histotopo import BettiFeatures, betti_curves, open_dataset
from histotopo.features.presets import PRESETS
from histotopo.features.store import load_features
from histotopo.images.decode import read_image
from histotopo.progress import cores, threaded
from histotopo.search.nearest import nearest
from histotopo.topology.channels import resized

PEER = CubicalPersistence([0, 1], n_jobs=1).fit([])
LEVELS = np.linspace(0, 255, 50)


def kernel(name: str, channels: list[np.ndarray]) -> None:
    """The peer gets whichever type it is fastest on, already converted, and only has to find the bars."""
    typed = [[each.astype(dtype) for each in channels] for dtype in (np.uint8, np.float32, np.float64)]
    peers = [partial(PEER.transform, arrays) for arrays in typed]
    ours, *theirs = side_by_side(lambda: [betti_curves(each) for each in typed[0]], *peers)
    each = 1000 / len(channels)
    report(f"`betti_curves`, {name}", f"{ours * each:.2f} ms, {min(theirs) / ours:.1f}x the peer")


def peer_vector(image: str | Image.Image) -> np.ndarray:
    rgb = np.asarray((Image.open(image) if isinstance(image, str) else image).convert("RGB"), np.float32)
    channels = [*np.moveaxis(rgb, 2, 0).copy(), np.rint((rgb[..., 0] + rgb[..., 1] + rgb[..., 2]) / 3)]
    ends = [np.sort(bars, axis=0).T for both in PEER.transform(channels) for bars in both]
    return np.concatenate(
        [b.searchsorted(LEVELS, "right") - d.searchsorted(LEVELS, "right") for b, d in ends]
    )


def files(name: str, paths: list[str]) -> None:
    assert (peer_vector(paths[0]) == BettiFeatures().transform(paths[:1])).all()
    with ThreadPoolExecutor(cores()) as pool:
        ours, robust, theirs, decoding = side_by_side(
            lambda: BettiFeatures().transform(paths),
            lambda: BettiFeatures("robust").transform(paths),
            lambda: list(pool.map(peer_vector, paths)),
            lambda: list(threaded(lambda path: read_image(path).shape, paths)),
            rounds=3,
        )
    report(
        f"{len(paths):,} {name} files to `topoc` vectors",
        f"{ours:.2f} s, {theirs / ours:.1f}x Pillow and the peer; {ours / decoding:.1f} times decoding alone",
    )
    report("the same to `robust` vectors", f"{robust:.2f} s, {robust / ours:.1f} times as long")


def cached(root: Path) -> None:
    for name in ("topoc", "thir"):
        preset = PRESETS[name]
        features = load_features(open_dataset(root), preset)
        tuned = replace(preset, resolution=preset.resolution + 1, threshold_range=(10, 240))
        (seconds,) = side_by_side(partial(features.raw_vectors, tuned), rounds=15)
        report(f"8,000 cached `{name}` vectors at a new resolution and range", f"{seconds * 1000:.1f} ms")
    vectors = np.resize(features.vectors(preset), (100_000, 600))
    (seconds,) = side_by_side(lambda: nearest(vectors, vectors[5] + 1, 10), rounds=15)
    report("exact top 10 of 100,000 `thir` vectors", f"{seconds * 1000:.1f} ms")
    code = (
        "import sys; from histotopo import Recipe, open_dataset;"
        "from histotopo.features.store import load_features;"
        "load_features(open_dataset(sys.argv[1]), Recipe()).vectors(Recipe())"
    )
    seconds = statistics.median(process("-c", code, root)[0] for _ in range(5))
    report("reopening 8,000 cached images in a new process, to vectors", f"{seconds:.2f} s")


def main(breakhis: Path, kather: Path, scratch: Path) -> None:
    use_workspace(scratch)
    large, small = (open_dataset(root).table["path"].tolist() for root in (breakhis, kather))
    kernel("150 × 150", [read_image(path)[..., 1] for path in small[::25]])
    kernel("240 × 240", [resized(read_image(path), 240)[..., 1] for path in large[::5]])
    kernel("700 × 460", [read_image(path)[..., 1] for path in large[::15]])
    files("BreaKHis", large)
    files("Kather", small)
    cached(grown(kather, 8000, scratch))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
