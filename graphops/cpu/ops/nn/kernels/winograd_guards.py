"""What the Winograd kernel must know of a filter and of the images, to be used only where it is accurate."""

import math

import numpy as np

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import Pointer, T, any_lane, bits, full, independent, lanes, load, panel_wide, store
from graphops.cpu.dialect.accumulators import across_lanes
from graphops.kernels.formulas.arithmetic import add, maximum, minimum

_TAPS = 9
_MAX_TAP_RANGE = 256
_NOISE = 2.0**-15  # of the mean weight: several times the rounding error of an output whose pixels have a norm of 1
_LOW_BITS = 0xFFFF  # They are zero in a small whole number, and in such a number over a power of two.


def inspect_filter(
    start: int,
    stop: int,
    filter: Pointer[T],
    noise: Pointer[T],
    is_suitable: Pointer[np.uint8],
    depth: int,
    outputs: int,
) -> int:
    """A filter is not suitable if an output channel all but ignores a tap, has one sign only, or is not finite.

    Those are the masked filters, such as causal ones, and the filters whose sums must keep their sign. Nor is one
    in which some of a channel's taps are zero, since the transform would give the pixels under them an effect.
    Nor is one of short numbers, such as integers, whose direct sums may be exact.
    """
    weights, is_suitable[0] = panel_wide(filter), 1
    digits = bits(full(weights, 0))
    for column in range(0, outputs, lanes(weights)):
        count, faintest = outputs - column, full(weights, math.inf)
        total = strongest = low = high = full(weights, 0)
        for tap in range(_TAPS):
            mass = full(weights, 0)
            for c in range(depth):
                weight = load(weights + ((tap * depth + c) * outputs + column), count)
                mass, low, high = mass + abs(weight), minimum(low, weight), maximum(high, weight)
            total, faintest, strongest = total + mass, minimum(faintest, mass), maximum(strongest, mass)
        for c in range(depth):
            smallest, largest = full(weights, math.inf), full(weights, 0)
            for tap in range(_TAPS):
                size = abs(load(weights + ((tap * depth + c) * outputs + column), count))
                smallest, largest, digits = minimum(smallest, size), maximum(largest, size), digits | bits(size)
            if any_lane((smallest == 0) & (largest > 0)):
                is_suitable[0] = 0
        if any_lane((faintest * _MAX_TAP_RANGE < strongest) | ((low < 0) ^ (high > 0)) | (total - total != 0)):
            is_suitable[0] = 0
        store(panel_wide(noise) + column, total * (_NOISE / (_TAPS * depth)), count)
    if not any_lane((digits & _LOW_BITS) != 0):
        is_suitable[0] = 0
    return DONE


@independent
def pixel_norms(start: int, stop: int, images: Pointer[T], norms: Pointer[T], depth: int) -> int:
    """Sum the magnitudes of each pixel's channels. A unit is a pixel."""
    for pixel in range(start, stop):
        total, c = full(images, 0), 0
        while c < depth:
            total, c = total + abs(load(images + (pixel * depth + c), depth - c)), c + lanes(images)
        store(norms + pixel, across_lanes(add, total), 1)
    return DONE
