"""Leaves Numba's compiled kernels on disk: python -m tests.compiling"""

import os
import tempfile
from pathlib import Path

import histotopo as ht
from histotopo.progress import collect_rarely
from tests.samples import write_cohort

if __name__ == "__main__":
    collect_rarely()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HISTOTOPO_HOME"] = str(Path(folder, "home"))
        data = ht.open_dataset(write_cohort(Path(folder, "cohort"), 3, 2))
        for recipe in ("thir", "architecture"):
            ht.evaluate(data, recipe)
            ht.find_similar(data, data.table["path"][0], recipe)
        ht.embed(data)
