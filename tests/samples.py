"""Small datasets and a way to run the CLI."""

import contextlib
import io
import json
import shutil
import sys
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

import histotopo
from histotopo import cli


def texture(seed, grain=1.0, shape=(48, 48)):
    """Smoothed noise. A coarser grain has fewer components and holes."""
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(*shape, 3)), (grain, grain, 0))
    return np.clip(140 + 40 * (noise - noise.mean((0, 1))) / noise.std(), 0, 255).astype(np.uint8)


def save(path, pixels=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.zeros((4, 4, 3), np.uint8) if pixels is None else pixels).save(path, **options)
    return path


def write_cohort(root, patients=5, images=4, grains=(("coarse", 2.0), ("fine", 0.7)), shape=(48, 48)):
    """class/patient/file, with classes that differ in topology."""
    seed = 0
    for label, grain in grains:
        for patient in range(patients):
            for image in range(images):
                seed += 1
                save(
                    root / label / f"patient-{label[0]}{patient}" / f"{image}.png",
                    texture(seed, grain, shape),
                )
    return root


def run(*arguments):
    """What a command printed. A user's mistake raises SystemExit with the message."""
    out = io.StringIO()
    with mock.patch.object(sys, "argv", ["histotopo", *map(str, arguments)]), contextlib.redirect_stdout(out):
        try:
            cli.main()
        except SystemExit as end:
            if end.code:
                raise
    return out.getvalue()


def run_json(*arguments):
    return json.loads(run(*arguments, "--json"))


def write_slide(path, size=(900, 700), background=255, tissue=(224, 224, 672, 448)):
    """A flat slide with one block of stained texture: left, top, right and bottom."""
    pixels = np.full((*size[::-1], 3), background, np.uint8)
    left, top, right, bottom = tissue
    pixels[top:bottom, left:right] = texture(0, 2.0, (bottom - top, right - left)) * [0.9, 0.5, 0.9] + 20
    return save(path, pixels)


def lend_compiled_code(site):
    """To another copy of the package. Numba takes it for a source that has the same size and time."""
    ours = Path(histotopo.__file__).parent
    for source in ours.rglob("*.py"):
        theirs = site / source.relative_to(ours.parent)
        if theirs.exists() and theirs.read_bytes() == source.read_bytes():
            shutil.copystat(source, theirs)
            (folder := theirs.with_name("__pycache__")).mkdir(exist_ok=True)
            for compiled in source.parent.glob(f"__pycache__/{source.stem}.*.nb[ic]"):
                shutil.copy(compiled, folder)
