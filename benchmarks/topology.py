"""The kernel, extraction and search: python -m benchmarks.topology BREAKHIS KATHER GLAS SCRATCH"""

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
from histotopo.topology.channels import smoothed_channel
from histotopo.topology.sample import Sample

PEER = CubicalPersistence([0, 1], n_jobs=1).fit([])
LEVELS = np.linspace(0, 255, 50)


def kernel(name: str, images: list[np.ndarray]) -> None:
    """The peer gets whichever type it is fastest on, already converted, and only has to find the bars."""
    times = []
    for channel in ("red", "green", "blue", "gray", "haematoxylin"):
        planes = [smoothed_channel(Sample(each), channel) for each in images]
        typed = [[each.astype(dtype) for each in planes] for dtype in (np.uint8, np.float32, np.float64)]
        peers = [partial(PEER.transform, arrays) for arrays in typed]
        ours, *theirs = side_by_side(lambda planes=planes: list(map(betti_curves, planes)), *peers, rounds=3)
        times.append((1000 * ours / len(images), min(theirs) / ours))
    (fastest, least), (slowest, most) = np.min(times, axis=0), np.max(times, axis=0)
    report(
        f"`betti_curves`, {name}", f"{fastest:.2f} to {slowest:.2f} ms, {least:.1f} to {most:.1f}x the peer"
    )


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
        ours, robust, architecture, theirs, decoding = side_by_side(
            lambda: BettiFeatures().transform(paths),
            lambda: BettiFeatures("robust").transform(paths),
            lambda: BettiFeatures("architecture").transform(paths),
            lambda: list(pool.map(peer_vector, paths)),
            lambda: list(threaded(lambda path: read_image(path).shape, paths)),
            rounds=2,
        )
    report(
        f"{len(paths):,} {name} files to `topoc` vectors",
        f"{ours:.2f} s, {theirs / ours:.1f}x Pillow and the peer; {ours / decoding:.1f} times decoding alone",
    )
    report("the same to `robust` vectors", f"{robust:.2f} s, {robust / ours:.1f} times as long")
    report(
        "the same to `architecture` vectors",
        f"{architecture:.2f} s, {architecture / robust:.1f} times `robust`'s",
    )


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


def main(breakhis: Path, kather: Path, glas: Path, scratch: Path) -> None:
    use_workspace(scratch)
    large, small = (open_dataset(root).table["path"].tolist() for root in (breakhis, kather))
    kernel("Kather, 150 × 150", list(map(read_image, small[::40])))
    kernel("BreaKHis, 700 × 460", list(map(read_image, large[::40])))
    kernel("GlaS, about 775 × 522", list(map(read_image, open_dataset(glas).table["path"][::20])))
    files("BreaKHis", large)
    files("Kather", small)
    cached(grown(kather, 8000, scratch))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
