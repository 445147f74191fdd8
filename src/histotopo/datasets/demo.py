"""A small synthetic dataset that looks like stained tissue. No real tissue is in it.

It is built to show what topology sees: its classes have the same stain and the same number of nuclei, and
differ only in how those are arranged.
"""

from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from histotopo.progress import threaded

SIDE = 192
PATIENTS_PER_CLASS = 5
IMAGES_PER_VIEW = 4
MAGNIFICATIONS = {"20X": 1.0, "40X": 2.0}

_CLASSES = ("cords", "glands", "scattered")
_NUCLEI = 200  # in an image at 20X
_RADIUS, _SPACING = 2.9, 6.1  # in pixels at 20X: of a nucleus, and between two that touch
_STRAYS = 0.25  # the share that lies singly in any class
# Light absorbed per unit of haematoxylin and of eosin, in red, green and blue.
_STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.30]], np.float32)


def write_demo(folder: Path) -> None:
    """Write the same images every time, as class/patient/magnification/file."""

    def write(view: tuple[tuple[int, str], int, str]) -> None:
        (kind, label), member, magnification = view
        patient = kind * PATIENTS_PER_CLASS + member + 1
        target = folder / label / f"patient-{patient:02d}" / magnification
        target.mkdir(parents=True)
        # Patients differ in staining and density, as real ones do; but each class has the same five kinds.
        traits = np.random.default_rng(member).uniform([0.85, 0.8, 0.8], [1.15, 1.2, 1.2])
        for number in range(IMAGES_PER_VIEW):
            rng = np.random.default_rng([patient, number, int(MAGNIFICATIONS[magnification])])
            image = _draw(label, MAGNIFICATIONS[magnification], traits, rng)
            image.save(target / f"synthetic-{patient:02d}-{magnification}-{number + 1}.png", compress_level=1)

    list(threaded(write, product(enumerate(_CLASSES), range(PATIENTS_PER_CLASS), MAGNIFICATIONS)))


def _group(label: str, size: int, rng: np.random.Generator) -> np.ndarray:
    """Nuclei that touch, about the origin, as complex numbers."""
    if label == "glands":
        ring = np.exp(2j * np.pi * (np.arange(size) / size + rng.random())) * size * _SPACING / 2 / np.pi
        return ring + 0.08 * ring.conj() * np.exp(2j * np.pi * rng.random())
    path = np.cumsum(
        _SPACING * np.exp(1j * (2 * np.pi * rng.random() + np.cumsum(rng.normal(0, 0.25, size))))
    )
    return path - path.mean()


def _arranged(label: str, count: int, side: float, rng: np.random.Generator) -> np.ndarray:
    """All lie inside the image, and none on another. A group that finds no room comes as single nuclei."""
    placed, rings, strays = (
        np.empty(0, complex),
        list[tuple[complex, float]](),
        count if label == "scattered" else _STRAYS * count,
    )
    for turn in range(100 * count):
        if (left := count - len(placed)) == 0:
            break
        single = left - 9 < strays or turn > 20 * count
        centre = complex(*rng.uniform(0, side, 2))
        group = centre + (
            np.zeros(1) if single else _group(label, int(rng.integers(9, 15).clip(max=left)), rng)
        )
        reach = np.abs(group - centre).max() if label == "glands" else 0
        inside = (np.abs(group.view(float) - side / 2) < side / 2 - _RADIUS).all()
        clear = np.abs(group[:, None] - placed).min(initial=side) > 1.35 * _SPACING
        if inside and clear and all(abs(centre - other) > own + reach for other, own in rings):
            placed = np.r_[placed, group]
            rings += [(centre, reach)] if reach else []
    return placed


def _draw(label: str, zoom: float, traits: np.ndarray, rng: np.random.Generator) -> Image.Image:
    fine = 3  # it is drawn this much larger, so that a nucleus has one area wherever it lies
    layers = Image.new("L", (fine * SIDE,) * 2, 14), Image.new("L", (fine * SIDE,) * 2, 62)
    haematoxylin, eosin = map(ImageDraw.Draw, layers)
    grain, turn = rng.uniform(0, np.pi), np.exp(1j * np.linspace(0, 2 * np.pi, 16, endpoint=False))

    def oval(centre: complex, radius: float, elongation: float, angle: float) -> list[float]:
        outline = radius * (turn.real * elongation + 1j * turn.imag / elongation**0.5) * np.exp(1j * angle)
        return (fine * zoom * (centre + outline)).view(float).tolist()

    for centre in rng.uniform(0, SIDE / zoom, (round(70 / zoom**2), 2)) @ [1, 1j]:
        eosin.polygon(oval(centre, rng.uniform(2, 4), 7, rng.normal(grain, 0.25)), int(rng.integers(30, 95)))
    for centre in _arranged(label, round(_NUCLEI * traits[2] / zoom**2), SIDE / zoom, rng):
        shape = oval(centre, _RADIUS * rng.uniform(0.92, 1.08), 1.1, rng.uniform(0, np.pi))
        haematoxylin.polygon(shape, int(rng.integers(130, 200)))

    amounts = np.stack(
        [np.asarray(layer.reduce(fine).filter(ImageFilter.GaussianBlur(0.6 * zoom))) for layer in layers], -1
    )
    # Stain lies unevenly. On a flat ground, the grain's specks would outnumber all else at one threshold.
    patches = Image.fromarray(rng.standard_normal([int(12 / zoom)] * 2, np.float32))
    uneven = np.asarray(patches.resize((SIDE, SIDE), Image.Resampling.BICUBIC))[..., None]
    texture = 1 + 0.16 * uneven + 0.025 * rng.standard_normal(amounts.shape, np.float32)
    light = 246 * np.exp(-(amounts * texture * traits[:2] / 110).astype(np.float32) @ _STAINS)
    return Image.fromarray(light.clip(0, 255).astype(np.uint8)).filter(ImageFilter.GaussianBlur(0.5))
