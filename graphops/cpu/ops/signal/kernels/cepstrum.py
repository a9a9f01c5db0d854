"""Mel-frequency cepstral coefficients, computed in double precision."""

import math

import numpy as np

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import Pointer, Table, convert, fma, full, independent, lanes, load, sqrt, store
from graphops.cpu.dialect.stack import stack_array

_MAX_CHANNELS = 256  # The binder has no more filters.
_MAX_LANES = 8


@independent
def cepstrum(
    start: int,
    stop: int,
    spectrogram: Pointer[np.float32],
    out: Pointer[np.float32],
    filters: Pointer[np.float64],
    bands: Table,
    cosines: Pointer[np.float64],
    bins: int,
    channels: int,
    count: int,
    floor: float,
) -> int:
    """Each filter is a row of weights, which are zero outside its pair of `bands`. A unit is a window."""
    logarithms, parts = stack_array(filters, _MAX_CHANNELS), stack_array(filters, _MAX_LANES)
    for window in range(start, stop):
        for channel in range(channels):
            end, sums = bands[2 * channel + 1], full(filters, 0)
            for i in range(bands[2 * channel], end, lanes(filters)):
                magnitudes = sqrt(convert(load(spectrogram + (window * bins + i), end - i), np.float64))
                sums = fma(magnitudes, load(filters + (channel * bins + i), end - i), sums)
            store(parts, sums)
            energy = 0.0
            for lane in range(lanes(filters)):
                energy += parts[lane]
            logarithms[channel] = math.log(max(energy, floor))
        for i in range(0, count, lanes(filters)):
            sums = full(filters, 0)
            for channel in range(channels):
                sums = fma(logarithms[channel], load(cosines + (channel * count + i), count - i), sums)
            store(out + (window * count + i), sums, count - i)
    return DONE
