"""Fourier transforms of real signals whose length is a power of two, computed in double precision.

A signal's even and odd samples are taken as one complex signal of `half` the length. Its transform is
Pease's, whose stages all pair the same places, so that whole vectors serve each. It leaves the terms
in the order of their reversed bits, which `places` undoes. The binder makes the tables.
"""

import math
from typing import Annotated

import numpy as np

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import (
    Pointer,
    Scratch,
    Table,
    convert,
    deinterleave,
    fma,
    independent,
    inline,
    interleave,
    lanes,
    load,
    store,
)
from graphops.cpu.dialect.widths import twice_as_wide

Singles = Pointer[np.float32]
Doubles = Pointer[np.float64]

_IMAGINARY = 2048 + 24  # from a term's real part to its other; the binder's signals have no more terms
_Terms = Annotated[Doubles, Scratch(2 * _IMAGINARY)]


@inline
def _transform(terms: Doubles, spare: Doubles, twiddles: Doubles, half: int) -> Doubles:
    """Return which of the two arrays holds the transform of `terms`."""
    middle, done = half // 2, 1
    while done < half:
        for i in range(0, middle, lanes(terms)):
            a, b = load(terms + i), load(terms + (i + middle))
            c, d = load(terms + (_IMAGINARY + i)), load(terms + (_IMAGINARY + i + middle))
            cosine, sine = load(twiddles + i), load(twiddles + (i + middle))
            store(twice_as_wide(spare + 2 * i), interleave(a + b, fma(a - b, cosine, (c - d) * sine)))
            store(twice_as_wide(spare + (_IMAGINARY + 2 * i)), interleave(c + d, fma(c - d, cosine, (b - a) * sine)))
        terms, spare, twiddles, done = spare, terms, twiddles + half, 2 * done
    return terms


@independent
def spectrum(
    start: int,
    stop: int,
    signals: Singles,
    out: Singles,
    window: Doubles,
    twiddles: Doubles,
    turns: Doubles,
    places: Table,
    half: int,
    samples: int,
    stride: int,
    power: int,
    terms: _Terms,
    spare: _Terms,
) -> int:
    """A unit is a signal, of which `samples` are weighted by `window` and the rest are zero.

    It gives complex numbers, or if `power` is 1 or 2, that power of their magnitudes.
    """
    for unit in range(start, stop):
        for i in range(0, half, lanes(terms)):
            pairs = load(twice_as_wide(signals + (unit * stride + 2 * i)), max(samples - 2 * i, 0))
            even, odd = deinterleave(convert(pairs, np.float64) * load(twice_as_wide(window + 2 * i)))
            store(terms + i, even)
            store(terms + (_IMAGINARY + i), odd)
        found = _transform(terms, spare, twiddles, half)
        bins = out + unit * (half + 1) * (1 if power else 2)
        for low in range(half // 2 + 1):
            high, term, mirror = half - low, found + places[low], found + places[half - low]
            even_real, even_imaginary = (term[0] + mirror[0]) / 2, (term[_IMAGINARY] - mirror[_IMAGINARY]) / 2
            real, imaginary = (term[_IMAGINARY] + mirror[_IMAGINARY]) / 2, (mirror[0] - term[0]) / 2
            cosine, sine = turns[2 * low], turns[2 * low + 1]
            odd_real, odd_imaginary = real * cosine + imaginary * sine, imaginary * cosine - real * sine
            _put(bins, high, even_real - odd_real, odd_imaginary - even_imaginary, power)
            _put(bins, low, even_real + odd_real, odd_imaginary + even_imaginary, power)
    return DONE


@inline
def _put(bins: Singles, position: int, real: float, imaginary: float, power: int) -> None:
    if power:
        squared = real * real + imaginary * imaginary
        bins[position] = squared if power == 2 else math.sqrt(squared)
    else:
        bins[2 * position], bins[2 * position + 1] = real, imaginary


@independent
def signal(
    start: int,
    stop: int,
    spectra: Singles,
    out: Singles,
    twiddles: Doubles,
    turns: Doubles,
    places: Table,
    half: int,
    stride: int,
    terms: _Terms,
    spare: _Terms,
) -> int:
    """The inverse of `spectrum`. Swapping real and imaginary parts, before and after, reverses the transform."""
    scale = 0.5 / half
    for unit in range(start, stop):
        for i in range(half):
            term, mirror = spectra + 2 * (unit * stride + i), spectra + 2 * (unit * stride + half - i)
            a, b = term[0] * scale, mirror[0] * scale
            c, d = (term[1] * scale, mirror[1] * scale) if i else (0.0, 0.0)  # The first and the last bin are real.
            cosine, sine = turns[2 * i], turns[2 * i + 1]
            terms[_IMAGINARY + i] = a + b - (a - b) * sine - (c + d) * cosine
            terms[i] = c - d + (a - b) * cosine - (c + d) * sine
        found, samples = _transform(terms, spare, twiddles, half), out + 2 * half * unit
        for i in range(half):
            samples[2 * i], samples[2 * i + 1] = found[_IMAGINARY + places[i]], found[places[i]]
    return DONE
