"""The few numbers that are kept of every image read: they serve the controls and the audit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

BINS = 32
SKETCH = 16
COLOUR = slice(0, 3 * BINS)  # the share of pixels in each bin of red, then green, then blue
STAINS = slice(3 * BINS, 5 * BINS)  # the same for haematoxylin and eosin
GRAY = slice(5 * BINS, None)  # the image, shrunk to SKETCH pixels a side
_ENOUGH_PIXELS = 20_000


@dataclass(frozen=True)
class Overview:
    key = "overview1"


def overview(rgb: NDArray[np.uint8]) -> NDArray[np.float16]:
    from PIL import Image

    from histotopo.topology.channels import planes

    step = max(1, int((rgb.size / 3 / _ENOUGH_PIXELS) ** 0.5))
    sample = Image.fromarray(rgb[::step, ::step])
    stains = map(Image.fromarray, planes(np.asarray(sample), "eosin").values())
    counts = np.concatenate([image.histogram() for image in (sample, *stains)])
    shares = counts.reshape(5 * BINS, -1).sum(1) / (sample.width * sample.height)
    sketch = Image.fromarray(rgb[..., 1]).resize((SKETCH, SKETCH), Image.Resampling.BOX)
    return np.concatenate([shares, np.asarray(sketch).ravel()]).astype(np.float16)
