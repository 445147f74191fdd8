"""False alarms and power of the test of curves: python -m benchmarks.differences SCRATCH DATASET...

Each dataset is a folder or a listed name. Its real `topoc` vectors get random labels. In a mixed cohort, a
random half of every second patient's images has the other label. A planted difference raises ten thresholds
of gray b0 in one class, by some standard deviations between patients.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

import histotopo as ht
from benchmarks.measure import report, use_workspace
from histotopo.evaluation.curve_test import LEVEL, curve_test
from histotopo.evaluation.groups import codes
from histotopo.features.means import group_means
from histotopo.features.presets import TOPOC
from histotopo.features.store import load_features

PLANTED = slice(320, 330)


def rejections(vectors, owners, patients: int, mixed: bool, classes=2, gap=0.0, shuffles=500) -> float:
    found = []
    for seed in range(shuffles):
        rng = np.random.default_rng([patients, seed])
        places = rng.permutation(owners.max() + 1)[owners]  # the first few are this cohort
        labels = (places + (mixed and places % 4 < 2) * rng.integers(2, size=len(owners))) % classes
        keys, cells = np.unique(
            np.where(places < patients, places * classes + labels, -1), return_inverse=True
        )
        means, keys = group_means(cells - (keys[0] < 0), vectors), keys[keys >= 0]
        contrasts = np.array([keys % classes == each for each in range(classes == 2, classes)], float)
        means[:, PLANTED] += gap * np.outer(contrasts[0], means[:, PLANTED].std(axis=0))
        found.append(curve_test(means, keys // classes, contrasts).p <= LEVEL)
    return float(np.mean(found))


def main(scratch: str, *datasets: str) -> None:
    use_workspace(Path(scratch))
    print("Dataset, patients, mixed; false alarms with 2 and 3 classes; power at 1, 2 and 3 deviations")
    for name in datasets:
        features = load_features(ht.open_dataset(name), TOPOC)
        print(name, ht.differences(features.dataset).sentence)
        vectors, owners = features.vectors(TOPOC), codes(features.table["patient"])
        for patients, mixed in product((10, 20, 60), (False, True)):
            if patients <= owners.max() + 1:
                alarms = [rejections(vectors, owners, patients, mixed, classes) for classes in (2, 3)]
                power = [rejections(vectors, owners, patients, mixed, 2, gap, 100) for gap in (1, 2, 3)]
                report(name, patients, mixed, *(f"{each:.1%}" for each in alarms + power))


if __name__ == "__main__":
    main(*sys.argv[1:])
