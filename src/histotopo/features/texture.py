"""The control Texture: the strongest cheap description of an image that has no topology in it.

It is frozen. Changing it would change what every run has been held against.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from histotopo.topology.blocks import Block, Measure, Measured
from histotopo.topology.compiling import compiled_when_called
from histotopo.topology.recipe import Channel
from histotopo.topology.sample import Sample

Image = NDArray[np.float32]
Part = Literal["grain", "contrast", "patterns", "haematoxylin", "eosin"]

_BINS = 16
_CHANNELS: tuple[Channel, ...] = ("haematoxylin", "gray")
_SIGMAS = (1.5, 3, 6)
_PATTERNS = ((1, 1), (1, 2), (2, 2), (4, 2))  # how many pixels a side go into one, and the radius in those
_POINTS = 12_000  # that are looked at in each image
PARTS: dict[Part, int] = {  # with their widths
    "grain": len(_CHANNELS) * _BINS,
    "contrast": len(_CHANNELS) * len(_SIGMAS) * _BINS,
    "patterns": len(_CHANNELS) * len(_PATTERNS) * (10 + _BINS),
    "haematoxylin": _BINS,
    "eosin": _BINS,
}


@dataclass(frozen=True)
class _Histograms(Measure):
    key = "texture1"

    def compute(self, sample: Sample) -> np.ndarray:
        from histotopo.topology.bandpass import band_pass, blurred, deviation, reduced

        sample = sample.trimmed()
        counts = [
            _histogram(
                reduced(sample, name, 1) - blurred(sample, name, 1.5, 1),
                _BINS / 2 / deviation(sample, name),
                _BINS / 2,
            )
            for name in _CHANNELS
        ]
        counts += [
            _histogram(band_pass(sample, name, sigma), _BINS / deviation(sample, name), _BINS / 2)
            for name in _CHANNELS
            for sigma in _SIGMAS
        ]
        for name in _CHANNELS:
            for factor, radius in _PATTERNS:
                counts += _patterns_and_gradients(reduced(sample, name, factor), radius)
        counts += [
            _histogram(reduced(sample, name, 1), _BINS / 256, 0.0) for name in ("haematoxylin", "eosin")
        ]
        return np.concatenate(counts).astype(np.float16)


@dataclass(frozen=True)
class Texture(Block):
    """One part of it: 16-bin histograms of differences of Gaussians; local binary patterns with histograms
    of the gradient; or a stain's histogram."""

    of: Part
    standardise = True
    distance = "cosine"

    @property
    def measures(self) -> Sequence[Measure]:
        return [_Histograms()]

    def vectors(self, images: Measured) -> np.ndarray:
        end = np.cumsum(list(PARTS.values()))[list(PARTS).index(self.of)]
        return np.sqrt(images.array(_Histograms())[:, end - PARTS[self.of] : end], dtype=np.float32)


@compiled_when_called()
def _histogram(image: Image, gain: float, shift: float) -> NDArray[np.float64]:
    counts, step = np.zeros(_BINS), max(1, int((image.size / _POINTS) ** 0.5))
    for y in range(0, image.shape[0], step):
        for x in range(0, image.shape[1], step):
            counts[min(max(int(image[y, x] * gain + shift), 0), _BINS - 1)] += 1
    return counts / counts.sum()


@compiled_when_called()
def _patterns_and_gradients(image: Image, r: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Ojala's uniform patterns of eight neighbours at a radius, whatever their turn; and the gradient's
    size."""
    codes, gradients, step = np.zeros(256), np.zeros(_BINS), max(1, int((image.size / _POINTS) ** 0.5))
    for y in range(r, image.shape[0] - r, step):
        above, level, below = image[y - r], image[y], image[y + r]
        for x in range(r, image.shape[1] - r, step):
            own, left, right = level[x], x - r, x + r
            code = (above[left] >= own) + 2 * (above[x] >= own) + 4 * (above[right] >= own)
            code += 8 * (level[right] >= own) + 16 * (below[right] >= own) + 32 * (below[x] >= own)
            codes[code + 64 * (below[left] >= own) + 128 * (level[left] >= own)] += 1
            size = abs(level[right] - level[left]) + abs(below[x] - above[x])
            gradients[min(int(np.sqrt(size)), _BINS - 1)] += 1
    patterns, total = np.zeros(10), max(1.0, codes.sum())
    for code in range(256):
        ones = changes = 0
        for bit in range(8):
            ones += code >> bit & 1
            changes += (code >> bit ^ code >> (bit + 1) % 8) & 1
        patterns[ones if changes <= 2 else 9] += codes[code]
    return patterns / total, gradients / total
