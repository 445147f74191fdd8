"""The nucleus detector on BRCA-M2C's test images: python -m benchmarks.nuclei FOLDER"""

import sys
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.measure import report
from histotopo.images.decode import read_image
from histotopo.topology.cells import find_nuclei
from histotopo.topology.sample import Sample


def main(folder: Path) -> None:
    matched = found = marked = 0
    for name in (folder / "brca_ds_test.txt").read_text().split():
        truth = np.loadtxt(folder / "labels" / f"{Path(name).stem}_gt_class_coords.txt", ndmin=2)[:, 1::-1]
        near = cdist(find_nuclei(Sample(read_image(folder / "images" / name))), truth) <= 6
        matched += near[linear_sum_assignment(near, maximize=True)].sum()
        found, marked = found + len(near), marked + len(truth)
    report(
        f"F1 {2 * matched / (found + marked):.3f}",
        f"precision {matched / found:.3f}",
        f"recall {matched / marked:.3f}",
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
