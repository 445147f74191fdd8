"""The few numbers that are kept of every image read. They serve the controls, the audit, and the test of
whether an image is familiar."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histotopo.features.appearance import TRAITS, appearance
from histotopo.topology.blocks import Measure
from histotopo.topology.sample import Sample

BINS = 32
SKETCH = 16
COLOUR = slice(0, 3 * BINS)  # the share of pixels in each bin of red, then green, then blue
STAINS = slice(3 * BINS, 5 * BINS)  # the same for haematoxylin and eosin
GRAY = slice(5 * BINS, 5 * BINS + SKETCH**2)  # the image, shrunk to SKETCH pixels a side
APPEARANCE = slice(GRAY.stop, GRAY.stop + len(TRAITS))
PADDING = APPEARANCE.stop  # the share of the image that it takes up
_ENOUGH_PIXELS = 20_000


@dataclass(frozen=True)
class Overview(Measure):
    key = "overview2"
    side_inputs = ()

    def compute(self, sample: Sample) -> NDArray[np.float16]:
        from PIL import Image

        rgb, content = sample.rgb, sample.unpadded().rgb
        shares = histograms(rgb, max(1, round((rgb.size / 3 / _ENOUGH_PIXELS) ** 0.5)))
        sketch = Image.fromarray(content[..., 1]).resize((SKETCH, SKETCH), Image.Resampling.BOX)
        parts: list[Any] = [
            shares,
            np.asarray(sketch).ravel(),
            appearance(content),
            [1 - content.size / rgb.size],
        ]
        return np.concatenate(parts).astype(np.float16)


def histograms(rgb: NDArray[np.uint8], step: int) -> np.ndarray:
    """COLOUR and STAINS, of every `step`th row and column."""
    from histotopo.topology.stains import colour_and_stain_counts

    counts = colour_and_stain_counts(rgb, step)
    return counts.reshape(5 * BINS, -1).sum(1) / counts[0].sum()
