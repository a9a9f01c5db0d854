"""The weights with which each method of resampling reads one axis of an image.

They are computed in float32 and in TensorFlow's order, since rounding decides which pixels count.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ops_registry.core import Array

_CUBIC_STEPS = 1024  # to a pixel; TensorFlow looks its weights up in a table
_LEAST_TOTAL = 1000 * np.finfo(np.float32).tiny  # of weights that can be normalised


class ResamplingMatrix(NamedTuple):
    """The sparse matrix that resamples one axis, in coordinate (COO) format, sorted by target.

    Each entry, or *tap*, adds its weight times the input pixel at its source to the output pixel at its target.
    """

    targets: Array
    sources: Array
    weights: Array

    @classmethod
    def of(cls, pixels: Array, weights: Array, kept: Any = True) -> "ResamplingMatrix":
        """Take the entries that are `kept` of tables with a row for each target."""
        kept = np.broadcast_to(kept, pixels.shape)
        return cls(kept.nonzero()[0], pixels[kept].astype(np.int64), weights[kept].astype(np.float32))

    def transposed(self) -> "ResamplingMatrix":
        order = self.sources.argsort(kind="stable")
        return ResamplingMatrix(self.sources[order], self.targets[order], self.weights[order])


def area_taps(original: int, resized: int, spacing: np.float32) -> ResamplingMatrix:
    """Return how much of each original pixel lies under each resized one. Past the end, the last pixel repeats."""
    edges = np.arange(resized + 1, dtype=np.float32)[:, None] * spacing
    low, high = edges[:-1], edges[1:]
    pixels = np.floor(low) + np.arange(int(spacing) + 3, dtype=np.float32)
    covered = np.where((pixels < low) & (pixels + 1 > high), spacing, np.fmin(pixels + 1, high) - np.fmax(pixels, low))
    return ResamplingMatrix.of(np.minimum(pixels, original - 1), covered, pixels < np.ceil(high))


def _keys_cubic(distances: Array, slope: float = -0.5) -> Array:
    """The kernel of Keys (1981), which has this slope at a distance of 1."""
    x = distances.astype(np.float64)
    near, far = ((slope + 2) * x - (slope + 3)) * x * x + 1, slope * (((x - 5) * x + 8) * x - 4)
    return np.select([x < 1, x < 2], [near, far]).astype(np.float32)


def cubic_taps(original: int, coordinates: Array, half_pixel_centers: bool) -> ResamplingMatrix:
    """Return four taps for each coordinate. Those outside repeat the edge, or with `half_pixel_centers` are dropped."""
    floors, steps = np.floor(coordinates)[:, None], np.arange(-1, 3)
    fractions = np.rint((coordinates[:, None] - floors) * _CUBIC_STEPS) / _CUBIC_STEPS
    pixels = (floors + steps).clip(0, original - 1)
    weights = _keys_cubic(abs(steps - fractions), -0.5 if half_pixel_centers else -0.75)
    return ResamplingMatrix.of(
        pixels, _normalized(weights * (pixels == floors + steps)) if half_pixel_centers else weights
    )


def _normalized(weights: Array) -> Array:
    totals = weights.cumsum(1)[:, -1:]
    return np.asarray(weights * (1 / np.where(abs(totals) >= _LEAST_TOTAL, totals, np.inf)))


def _lanczos(lobes: int, x: Array) -> Array:
    return np.select([x <= 1e-3, x <= lobes], [1, np.sinc(x) * np.sinc(x / lobes)])


def _mitchell(x: Array) -> Array:
    return np.select([x < 1, x < 2], [np.polyval([21, -36, 0, 16], x), np.polyval([-7, 36, -60, 32], x)]) / 18


KERNELS: dict[str, tuple[float, Callable[[Array], Array]]] = {
    **{f"lanczos{lobes}": (lobes, partial(_lanczos, lobes)) for lobes in (1, 3, 5)},
    "gaussian": (1.5, lambda x: np.exp(-2 * x * x) * (x < 1.5)),
    "box": (1, lambda x: np.heaviside(0.5 - x, 0.5)),
    "triangle": (1, lambda x: np.maximum(1 - x, 0)),
    "keyscubic": (2, _keys_cubic),
    "mitchellcubic": (2, _mitchell),
}
"""The radius of each kernel, and its weight at a distance."""


def kernel_taps(
    original: int, resized: int, scale: np.float32, shift: np.float32, name: str, antialias: bool
) -> ResamplingMatrix:
    """Return the taps of a kernel, which `antialias` widens to the resized pixels. A point outside has none."""
    (radius, kernel), spacing = KERNELS[name], 1 / scale
    width = max(spacing, np.float32(1)) if antialias else np.float32(1)
    points = (np.arange(resized, dtype=np.float32)[:, None] + 0.5) * spacing - spacing * shift
    first = np.ceil(points - radius * width - 0.5).clip(0, original - 1)
    last = np.floor(points + radius * width - 0.5).clip(0, original - 1)
    pixels = first + np.arange(int(min(2 * np.ceil(radius * width) + 1, original)), dtype=np.float32)
    kept = (pixels <= last) & (points >= 0) & (points <= original)
    weights = np.where(kept, kernel(abs((pixels + 0.5 - points) * (1 / width))), 0).astype(np.float32)
    return ResamplingMatrix.of(pixels, _normalized(weights), kept)
