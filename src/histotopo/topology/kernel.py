"""The Numba kernel: cubical persistence of an 8-bit image, as counts per level.

Holes of the sublevel sets are the 4-connected components of the superlevel sets that do not reach
the border, and components of the sublevel sets are the 8-connected ones of the inverted image. So
one routine, which follows bright regions as the level falls, serves both dimensions:

1. A stencil points each pixel at a higher neighbour and flags the few critical pixels: peaks, pits,
   and saddles, where two regions may meet. Of two equal pixels the earlier one counts as higher.
2. Each saddle becomes an edge between the two peaks that its sides climb to.
3. The edges are counting-sorted and merged by the elder rule.

The image lies in a flat buffer, inside a frame of one value: rows above and below, and one
column that serves as both right and left edge. The stencil only reads the first and last row, so
the frame is thick enough for neither to touch the image. Indices are unsigned throughout, because Numba
checks signed ones for wrap-around, which stops loops from being vectorised.
"""

import numpy as np
from numba import njit, uint8, uint32, uint64
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Indices = NDArray[np.uint32]
Counts = NDArray[np.int32]

# Bits of a pixel's flags. Bits 0 to 5 each stand for an edge to one neighbour: see `_edge_offsets`.
_PIT = 6
_PEAK = 7
_ONE = np.uint64(1)

_compiled = njit(cache=True, nogil=True)
_inlined = njit(inline="always")


@_compiled
def _frame(image: Bytes, invert: bool, value: int) -> Bytes:
    height, width = image.shape
    stride = width + 1
    framed = np.empty((height + 5) * stride + 2, np.uint8)
    framed[: 3 * stride + 1] = value
    flip = uint8(255 if invert else 0)
    for y in range(height):
        source, row = image[y], framed[(y + 3) * stride + 1 :]
        for x in range(uint64(width)):
            row[x] = source[x] ^ flip
        row[width] = value
    framed[(height + 3) * stride + 1 :] = value
    framed[(height + 4) * stride + 1 :] = 0  # never higher than the frame: it comes later
    return framed


@_compiled
def _flag_pixels(framed: Bytes, stride: int, diagonal: bool) -> Bytes:
    """Flag peaks, pits, and the edges to higher neighbours that nothing nearby makes redundant."""
    count = len(framed) - 2 * stride - 2
    flags = np.zeros((len(framed) + 63) // 64 * 64, np.uint8)
    out, above, level, below = flags[stride + 1 :], framed, framed[stride:], framed[2 * stride :]
    two = uint64(2)
    for i in range(uint64(count)):
        v = level[i + _ONE]
        nw, n, ne, w = above[i] >= v, above[i + _ONE] >= v, above[i + two] >= v, level[i] >= v
        e, sw, s, se = level[i + two] > v, below[i] > v, below[i + _ONE] > v, below[i + two] > v
        if diagonal:
            flag = (
                uint8(n & s & ~w & ~e)
                | uint8(w & e & ~n & ~s) << 1
                | uint8(nw & ~n & ~w) << 2
                | uint8(ne & ~n & ~e) << 3
                | uint8(sw & ~s & ~w) << 4
                | uint8(se & ~s & ~e) << 5
            )
        else:
            round_west, round_east = nw & w & sw, ne & e & se
            flag = (
                uint8(n & s & ~round_west & ~round_east)
                | uint8(e & (n | s | w) & ~(n & ne) & ~(s & se)) << 1
                | uint8(w & (n | s) & ~(n & nw) & ~(s & sw)) << 2
                | uint8(n & s & round_west & round_east) << _PIT
            )
        out[i] = flag | uint8(~(n | s | w | e)) << _PEAK
    return flags


@_compiled
def _edge_offsets(stride: int, diagonal: bool) -> NDArray[np.int64]:
    if diagonal:
        return np.array([stride, 1, -stride - 1, -stride + 1, stride - 1, stride + 1])
    return np.array([stride, 1, -1])


@_compiled
def _point_uphill(framed: Bytes, stride: int, up: Indices) -> None:
    """Point each pixel at one that it can climb to. Vertical runs are skipped whole, a row at once."""
    rows = (len(framed) - 2) // stride - 1
    step = uint64(stride)
    up[: stride + 1] = 0
    for y in range(1, rows):
        start = y * stride + 1
        above, level, below = framed[start - stride :], framed[start - 1 :], framed[start + stride :]
        inherited, out = up[start - stride :], up[start:]
        for x in range(step):
            v = level[x + _ONE]
            here = uint32(uint32(start) + uint32(x))
            target = uint32(here + uint32(1)) if level[x + uint64(2)] > v else here
            target = uint32(here - uint32(1)) if level[x] >= v else target
            target = uint32(here + uint32(stride)) if below[x] > v else target
            north = inherited[x]
            out[x] = north if above[x] >= v else target
    for y in range(rows - 2, 0, -1):
        start = y * stride + 1
        inherited, out = up[start + stride :], up[start:]
        for x in range(step):
            target, south = out[x], inherited[x]
            out[x] = south if target == uint32(uint32(start + stride) + uint32(x)) else target


@_compiled
def _flagged(flags: Bytes, bit: int, out: Indices) -> Indices:
    """Write the positions whose flags have `bit` into `out`, and return the part that was filled."""
    words = flags.view(np.uint64)
    count = uint64(0)
    for block in range(uint64(len(words) // 8)):
        # Bit 8 * i + j of the mask is byte i of word j: one loop then serves 64 pixels.
        mask = uint64(0)
        for j in range(uint64(8)):
            mask |= (words[block * uint64(8) + j] >> uint64(bit) & uint64(0x0101010101010101)) << j
        while mask:
            at = trailing_zeros(mask)
            out[count] = block * uint64(64) + (at & uint64(7)) * uint64(8) + (at >> uint64(3))
            count += _ONE
            mask &= mask - _ONE
    return out[:count]


@_inlined
def _root(up: Indices, start: np.uint32) -> np.uint32:
    # Most walks are short. Taking their steps blindly is cheaper than a mispredicted branch.
    node = up[up[start]]
    while up[node] != node:
        up[node] = up[up[node]]
        node = up[node]
    up[start] = node
    return node


@_compiled
def _events(image: Bytes, components: bool, lifespan: int) -> Counts:
    """Follow the holes of one C-contiguous channel or, inverting it, its `components`.

    Returns (3, 256): at each level, the bars that begin in a merge, those that end in a peak, and
    pits less loops. For holes the last is the change in b0 below level 255, by Euler's formula.
    Bars shorter than `lifespan` are left out of the first two.
    """
    stride = image.shape[1] + 1
    framed = _frame(image, components, 0 if components else 255)
    size = len(framed)
    flags = _flag_pixels(framed, stride, components)
    events = np.zeros((3, 256), np.int32)
    merges, peaks, change = events[0], events[1], events[2]

    # No two peaks touch, so half the pixels is room for them all. They get compact nodes after the
    # pixels' own, which keeps the merging in the processor's cache. The frame is the first.
    up = np.empty(size + size // 2 + 2, np.uint32)
    _point_uphill(framed, stride, up)
    found = np.empty(2 * size, np.uint32)
    for pixel in _flagged(flags, _PIT, found):
        change[framed[pixel]] += 1
    summits = _flagged(flags, _PEAK, found)
    first = uint32(size)
    height = np.empty(len(summits) + 1, np.uint8)
    height[0], up[0], up[first] = framed[0], first, first
    for i in range(uint64(len(summits))):
        node = first + i + _ONE
        up[summits[i]], up[node], height[i + _ONE] = node, node, framed[summits[i]]

    offsets = _edge_offsets(stride, components)
    ends = np.zeros(len(offsets) + 1, np.int64)
    for bit in range(len(offsets)):
        ends[bit + 1] = ends[bit] + len(_flagged(flags, bit, found[ends[bit] :]))
    slot = np.zeros(256, np.uint32)
    for pixel in found[: ends[-1]]:
        slot[framed[pixel]] += 1
    total = 0
    for level in range(256):
        total, slot[level] = total + slot[level], total
    edges = np.empty((total, 2), np.uint32)
    for bit in range(len(offsets)):
        for pixel in found[ends[bit] : ends[bit + 1]]:
            at = slot[framed[pixel]]
            slot[framed[pixel]] = at + 1
            edges[at, 0] = up[up[up[up[pixel]]]]
            edges[at, 1] = up[up[up[up[uint32(pixel + offsets[bit])]]]]
    for at in range(uint64(total)):
        edges[at, 0] = _root(up, edges[at, 0])
        edges[at, 1] = _root(up, edges[at, 1])

    for level in range(255, -1, -1):
        loops = merged = 0
        for at in range(uint64(slot[level - 1] if level else 0), uint64(slot[level])):
            a, b = _root(up, edges[at, 0]), _root(up, edges[at, 1])
            height_a, height_b = height[uint32(a - first)], height[uint32(b - first)]
            swap = uint32(a ^ b) if height_a < height_b else uint32(0)
            up[uint32(b ^ swap)] = a ^ swap
            younger = min(height_a, height_b)
            counted = (a != b) & (younger >= level + lifespan)
            peaks[younger] += counted
            merged += counted
            loops += a == b
        merges[level] = merged
        change[level] -= loops
    return events


@_compiled
def level_counts(image: Bytes) -> Counts:
    """b0, b1 and the deaths of b1 at each level, from one pass: (3, 256)."""
    counts = np.empty((3, 256), np.int32)
    merges, peaks, change = _events(image, np.bool_(False), np.int64(1))  # typed, to compile it once
    b0 = b1 = 0
    for level in range(256):
        b0 += change[level]
        b1 += merges[level] - peaks[level]
        counts[0, level], counts[1, level], counts[2, level] = b0, b1, peaks[level]
    counts[0, 255] = 1
    return counts


@_compiled
def dimension_counts(image: Bytes, dimension: int, lifespan: int) -> Counts:
    """For the bars of one dimension that last `lifespan` or longer, how many are alive and how many
    die at each level; then the image's quantiles, at (i + 0.5) / 256: (3, 256)."""
    counts = np.empty((3, 256), np.int32)
    merges, peaks, _ = _events(image, dimension == 0, lifespan)
    flat = image.reshape(-1)
    lanes = np.zeros((4, 256), np.int64)  # neighbours are alike, and would queue for one counter
    for i in range(uint64(len(flat))):
        lanes[i & uint64(3), flat[i]] += 1
    alive = area = quantile = 0
    for level in range(256):
        born, dead = (merges[level], peaks[level]) if dimension else (peaks[255 - level], merges[255 - level])
        alive += born - dead
        area += lanes[0, level] + lanes[1, level] + lanes[2, level] + lanes[3, level]
        counts[0, level], counts[1, level] = alive + (dimension == 0 and area > 0), dead
        while quantile < 256 and (2 * quantile + 1) * len(flat) <= 512 * area:
            counts[2, quantile] = level
            quantile += 1
    return counts
