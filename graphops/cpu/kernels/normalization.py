"""Sums over nearby channels."""

from graphops.cpu.convention import DONE
from graphops.cpu.jit import Pointer, T, full, lanes, load, store


def sliding_sums(start: int, stop: int, padded: Pointer[T], out: Pointer[T], width: int, terms: int) -> int:
    """`out[row, i] = sum(padded[row, i : i + terms])` for each `i` below `width`. A unit is a row."""
    for row in range(start, stop):
        source = padded + row * (width + terms - 1)
        for i in range(0, width, lanes(out)):
            total = full(out, 0)
            for term in range(terms):
                total += load(source + i + term, width - i)
            store(out + row * width + i, total, width - i)
    return DONE
