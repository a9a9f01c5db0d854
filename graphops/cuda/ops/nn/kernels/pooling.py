"""The weights of an average pool."""

from collections.abc import Callable

import numpy as np

from graphops.cuda.compiler.dialect import my_units
from graphops.kernels.arguments import Pointer, T, Table

_SIZE, _PLACES, _LENGTH, _STRIDE, _DILATION, _BEFORE, _WINDOW_WORDS = range(7)


def shares(side: int, dtype: str) -> Callable[..., None]:
    number = getattr(np, dtype)

    def kernel(count: int, windows: Table, rank: int, out: Pointer[T]) -> None:
        """Give each place the reciprocal of its number of pixels. `windows` has each axis's fields, the last first."""
        for position in my_units(count):
            rest, pixels = position, 1
            for at in range(0, rank * _WINDOW_WORDS, _WINDOW_WORDS):
                start = rest % windows[at + _PLACES] * windows[at + _STRIDE] - windows[at + _BEFORE]
                pixels *= min(start + windows[at + _LENGTH], windows[at + _SIZE]) - max(start, 0)
                rest //= windows[at + _PLACES]
            out[position] = number(1) / number(pixels)

    return kernel
