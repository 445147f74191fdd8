"""A small synthetic dataset that looks like stained tissue. No real tissue is in it."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from histotopo.progress import threaded

SIDE = 192
PATIENTS_PER_CLASS = 5
IMAGES_PER_VIEW = 4
MAGNIFICATIONS = {"20X": 1.0, "40X": 2.0}


@dataclass(frozen=True)
class _Tissue:
    glands: float  # each is a number per image at 20X
    nuclei: float
    fibres: float
    elongation: float


_CLASSES = {
    "glandular": _Tissue(glands=9, nuclei=70, fibres=40, elongation=1.3),
    "solid": _Tissue(glands=1, nuclei=380, fibres=25, elongation=1.2),
    "stromal": _Tissue(glands=1, nuclei=90, fibres=170, elongation=2.4),
}
# Light absorbed per unit of haematoxylin and of eosin, in red, green and blue.
_STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.30]], np.float32)


def write_demo(folder: Path) -> None:
    """Write the same images every time, as class/patient/magnification/file."""

    def write(view: tuple[tuple[int, str], int, str]) -> None:
        (kind, label), member, magnification = view
        patient = kind * PATIENTS_PER_CLASS + member + 1
        target = folder / label / f"patient-{patient:02d}" / magnification
        target.mkdir(parents=True)
        # Patients differ in staining and density, so that an image split flatters, as on real data.
        traits = np.random.default_rng(patient).uniform([0.85, 0.8, 0.6], [1.15, 1.2, 1.4])
        for number in range(IMAGES_PER_VIEW):
            rng = np.random.default_rng([patient, number, int(MAGNIFICATIONS[magnification])])
            image = _draw(_CLASSES[label], MAGNIFICATIONS[magnification], traits, rng)
            image.save(target / f"synthetic-{patient:02d}-{magnification}-{number + 1}.png", compress_level=1)

    list(threaded(write, product(enumerate(_CLASSES), range(PATIENTS_PER_CLASS), MAGNIFICATIONS)))


def _draw(tissue: _Tissue, zoom: float, traits: np.ndarray, rng: np.random.Generator) -> Image.Image:
    layers = Image.new("L", (SIDE, SIDE), 14), Image.new("L", (SIDE, SIDE), 62)
    haematoxylin, eosin = map(ImageDraw.Draw, layers)
    grain = rng.uniform(0, np.pi)
    turn = np.exp(1j * np.linspace(0, 2 * np.pi, 16, endpoint=False))

    def places(number: float) -> np.ndarray:
        return rng.uniform(0, SIDE, (rng.poisson(number * traits[2] / zoom**2), 2)) @ [1, 1j]

    def oval(centre: complex, radius: float, elongation: float, angle: float) -> list[float]:
        outline = centre + zoom * radius * (
            turn.real * elongation + 1j * turn.imag / elongation**0.5
        ) * np.exp(1j * angle)
        return outline.view(float).tolist()

    for centre in places(tissue.fibres):
        eosin.polygon(oval(centre, rng.uniform(2, 4), 7, rng.normal(grain, 0.25)), int(rng.integers(25, 115)))
    for centre in places(tissue.nuclei):
        shape = oval(
            centre, rng.uniform(2, 3.2), tissue.elongation, rng.normal(grain, 1 / tissue.elongation**2)
        )
        haematoxylin.polygon(shape, int(rng.integers(110, 200)))
    for centre in places(tissue.glands):
        radius, angle = rng.uniform(10, 18), rng.uniform(0, np.pi)
        for stain, wall, lumen in ((haematoxylin, 36, 3), (eosin, 80, 6)):
            stain.polygon(oval(centre, radius + 7, 1.15, angle), wall)
            stain.polygon(oval(centre, radius - 3, 1.15, angle), lumen)
        for x, y in np.reshape(oval(centre, radius + 4, 1.15, angle), (-1, 2)):
            haematoxylin.polygon(
                oval(complex(x, y), 2.4, 1.2, rng.uniform(0, np.pi)), int(rng.integers(130, 210))
            )

    amounts = np.stack(
        [np.asarray(layer.filter(ImageFilter.GaussianBlur(0.6 * zoom))) for layer in layers], -1
    )
    # Stain lies unevenly. On a flat ground, the grain's specks would outnumber all else at one threshold.
    patches = Image.fromarray(rng.standard_normal([int(12 / zoom)] * 2, np.float32))
    uneven = np.asarray(patches.resize((SIDE, SIDE), Image.Resampling.BICUBIC))[..., None]
    texture = 1 + 0.16 * uneven + 0.025 * rng.standard_normal(amounts.shape, np.float32)
    light = 246 * np.exp(-(amounts * texture * traits[:2] / 110).astype(np.float32) @ _STAINS)
    return Image.fromarray(light.clip(0, 255).astype(np.uint8)).filter(ImageFilter.GaussianBlur(0.5))
