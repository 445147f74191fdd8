"""16-bit samples to 8 bits. Cameras often store 10, 12 or 14 bits in 16, and do not always say so."""

import numpy as np
from numpy.typing import NDArray

from histotopo.errors import InputError, UnreadableImage

_IN_DOUBT_BELOW = 2**14  # no bright-field image is this dark at 16 bits


def require_bits(bits: int | None) -> None:
    if bits is not None and bits not in range(8, 17):
        raise InputError(f"The depth must be a whole number of bits from 8 to 16; got {bits!r}.")


def to_8_bits(samples: NDArray[np.uint16], stated: int | None, given: int | None) -> NDArray[np.uint8]:
    """Scale by the depth that the file has `stated`, or else by the one that the user has `given`.

    A depth that the values do not fit in cannot be theirs, and is passed over.

    >>> to_8_bits(np.uint16([0, 2048, 4095]), None, 12)
    array([  0, 128, 255], dtype=uint8)
    """
    largest = int(samples.max())
    fitting = [depth for depth in (stated if stated != 16 else None, given) if depth and largest < 2**depth]
    if not fitting and largest < _IN_DOUBT_BELOW and not _widened_from_8_bits(samples):
        likely = max(8, largest.bit_length() + largest.bit_length() % 2)
        raise UnreadableImage(
            f"its 16-bit pixels all lie under {2**likely}, and it states no depth; give the camera's, as in "
            f"--bits {likely}"
        )
    return (samples >> max(0, (fitting or [16])[0] - 8)).astype(np.uint8)


def _widened_from_8_bits(samples: NDArray[np.uint16]) -> bool:
    return not (samples % 257).any() or (samples.max() >= 2**12 and not (samples % 256).any())
