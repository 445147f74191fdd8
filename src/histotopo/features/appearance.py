"""What an image looks like, whatever the recipe: its contrast, sharpness, grain and colour."""

import numpy as np
from numpy.typing import NDArray

from histotopo.topology.compiling import compiled_when_called, read_only

# For each trait: a difference that is about as telling as any other trait's, and what too little and too
# much of it means.
_BLURRED, _NOISY, _COLOUR = "is blurred or enlarged", "is noisy or at a smaller scale", "has other colours"
TRAITS = {
    "contrast": (0.5, "has too little detail", "has too much contrast"),
    "fine detail": (0.1, _BLURRED, _NOISY),
    "sharpness": (0.08, _BLURRED, _NOISY),
    "finest detail": (0.08, _BLURRED, _NOISY),
    "colour noise": (0.15, "has smoother colours", "has noisier colours"),
    "flatness": (0.05, _NOISY, _BLURRED),
    "brightness": (0.2, "is darker", "is brighter"),
    "red": (0.1, _COLOUR, _COLOUR),
    "blue": (0.1, _COLOUR, _COLOUR),
}
CONTRAST, FINE_DETAIL, SHARPNESS, COLOUR_NOISE = map(
    list(TRAITS).index, ("contrast", "fine detail", "sharpness", "colour noise")
)
NO_DETAIL = np.log(8 + 8)  # a contrast below this is that of glass
_POINTS = 1600


def appearance(rgb: NDArray[np.uint8]) -> NDArray[np.float64]:
    """A value for each of TRAITS.

    Detail is the green channel's second difference over 1, 2, 4 and 8 pixels. Its ratios depend little on
    the stain or the tissue, and much on focus, scale and noise. They fade where there is no detail to take
    a ratio of, so that all blank images look alike.
    """
    *details, flat, red, green, blue = _sums(read_only(rgb))
    one, two, four, eight, colour = np.log(np.add(details, 0.3))
    ratios = (
        np.array([one - four, two - eight, one - two, colour - one, flat]) * details[3] / (details[3] + 3)
    )
    return np.array([np.log(details[3] + 8), *ratios, green / 255, (red - green) / 255, (blue - green) / 255])


def are_blurred(appearances: np.ndarray) -> np.ndarray:
    """Which of some images at one magnification are soft, and much softer than the sharper ones among
    them."""
    detail = np.exp(appearances[:, CONTRAST]) - 8
    usable = appearances[:, CONTRAST] > NO_DETAIL
    if not usable.any():
        return usable
    sharpness = appearances[:, SHARPNESS] * (detail + 3) / detail.clip(1)
    return usable & (sharpness < min(-1.4, np.quantile(sharpness[usable], 0.75) - 0.65))


@compiled_when_called()
def _sums(rgb: NDArray[np.uint8]) -> NDArray[np.float64]:
    height, width = rgb.shape[:2]
    step = int((height * width / _POINTS) ** 0.5) | 1  # odd, so that it is in step with no codec's blocks
    sums, margin = np.zeros(9, np.int64), 8
    if min(height, width) <= 2 * margin:
        return sums / 1
    rows, columns = range(margin, height - margin, step), range(margin, width - margin, step)
    for y in rows:
        for x in columns:
            red, green = np.int64(rgb[y, x, 0]), np.int64(rgb[y, x, 1])
            for index in range(4):
                reach = 1 << index
                sums[index] += abs(2 * green - rgb[y, x - reach, 1] - rgb[y, x + reach, 1])
                sums[index] += abs(2 * green - rgb[y - reach, x, 1] - rgb[y + reach, x, 1])
            beside = np.int64(rgb[y, x - 1, 0]) - rgb[y, x - 1, 1] + rgb[y, x + 1, 0] - rgb[y, x + 1, 1]
            sums[4] += 2 * abs(2 * (red - green) - beside)
            sums[5] += green == rgb[y, x + 1, 1]
            sums[6] += red
            sums[7] += green
            sums[8] += rgb[y, x, 2]
    return sums / (len(rows) * len(columns))
