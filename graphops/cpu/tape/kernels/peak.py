"""The most arithmetic that a core can do, which the benchmarks hold real kernels against."""

from graphops.cpu.dialect import Pointer, T, fma, full, lanes, load, panel_wide, store
from graphops.cpu.tape.convention import DONE


def multiply_add(start: int, stop: int, tile: Pointer[T], scale: float, shift: float) -> int:
    """For each unit, set `tile = tile * scale + shift`, in registers. It has six rows of a panel's width."""
    rows = panel_wide(tile)
    width, a, b = lanes(rows), full(rows, scale), full(rows, shift)
    c0, c1, c2 = load(rows), load(rows + width), load(rows + 2 * width)
    c3, c4, c5 = load(rows + 3 * width), load(rows + 4 * width), load(rows + 5 * width)
    for _ in range(start, stop):
        c0, c1, c2 = fma(c0, a, b), fma(c1, a, b), fma(c2, a, b)
        c3, c4, c5 = fma(c3, a, b), fma(c4, a, b), fma(c5, a, b)
    store(rows, c0)
    store(rows + width, c1)
    store(rows + 2 * width, c2)
    store(rows + 3 * width, c3)
    store(rows + 4 * width, c4)
    store(rows + 5 * width, c5)
    return DONE
