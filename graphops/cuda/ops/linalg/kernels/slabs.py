"""The main loop of the tiled product, which brings its factors through shared memory, a *slab* of depth at a time.

A tile's rows of the left factor, and its columns of the right one, are *lines*. Tables in shared memory hold the offset
of each line and of each step of the depth, so the loop divides nothing, however many axes those have.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from graphops.cuda.compiler.bounds import VECTOR_BYTES
from graphops.cuda.compiler.dialect import advanced, barrier, device, store_from, thread, unrolled
from graphops.cuda.compiler.formulas import conversions
from graphops.cuda.compiler.quads import QUAD, load_quad
from graphops.kernels.storage import computed_as
from ops_registry.core.dtypes import HALVES

_SECTOR = 8  # Neighbouring threads read this many neighbouring steps of a line.


class ProductTile(NamedTuple):
    """Each of `side` by `side` threads holds the sums of `down` quads of rows by `across` quads of columns."""

    side: int
    down: int
    across: int

    @property
    def rows(self) -> int:
        return QUAD * self.side * self.down

    @property
    def columns(self) -> int:
        return QUAD * self.side * self.across

    @property
    def sector(self) -> int:
        return min(_SECTOR, 2 * self.side)

    @property
    def slab(self) -> int:
        """A small tile has a deep slab, so that each thread has a quad of each factor to load."""
        return self.sector * (2 // self.across)

    def staged(self, lines: int) -> int:
        """Return the room for a slab of a factor. Each step has a spare quad, which spreads steps over the banks."""
        return self.slab * (lines + QUAD)


def quad_storer(dtype: str) -> Callable[..., None]:
    """Return a helper that stores a quad of sums from a local array."""
    width = VECTOR_BYTES // np.dtype(computed_as(dtype)).itemsize

    def store_quad(pointer: Any, index: int, array: Any, first: int) -> None:
        for lane in unrolled(range(0, QUAD, width)):
            store_from(pointer, index + lane, array, first + lane)

    return device(store_quad)


def held_as(dtype: str) -> Any:
    """Return the type of the registers that a slab passes through. To unpack halves early would wait for them."""
    return np.uint32 if dtype in HALVES else getattr(np, dtype)


@device
def _element(held: Any, first: int, lane: int) -> Any:
    return held[first + lane]


@device
def _packed_element(held: Any, first: int, lane: int) -> Any:
    return np.uint16(held[first + lane // 2] >> lane % 2 * 16 & 0xFFFF)


def _mover(tile: ProductTile, lines: int, dtype: str, width: int) -> tuple[Callable[..., Any], ...]:
    """Return the helpers that move a slab of a factor, in pieces of `width` elements, by way of registers.

    A piece lies along the depth if the factor does, and otherwise across the lines. The block takes `spread` lines by
    `deep` steps at a time, so that a warp reads whole sectors, and writes to each bank once.
    """
    sector, pitch, widen, store_quad = tile.sector, lines + QUAD, conversions(dtype)[0], quad_storer(dtype)
    spread = min(lines, tile.side**2 * width // sector)
    deep, zero = tile.side**2 * width // spread, held_as(dtype)(0)
    element = _packed_element if dtype in HALVES else _element
    sweeps, pieces, per_sector = lines // spread, lines // spread * tile.slab // deep, sector // width

    def corner(is_along: bool) -> tuple[Any, Any]:
        """Return the line and the step at which this thread's first piece starts."""
        me = thread()
        if is_along:
            step = me % per_sector * width + me // (per_sector * spread) * sector
            return np.int32(me // per_sector % spread), np.int32(step)
        return np.int32(me % (spread // width) * width), np.int32(me // (spread // width))

    def fetch(held: Any, factor: Any, line: int, step: int, length: int) -> None:
        """What lies beyond the `length` of the depth is zero."""
        elements, starts, steps, _ = factor
        for piece in unrolled(range(pieces)):
            k = np.int32(step + piece // sweeps * deep)
            for lane in unrolled(range(width)):
                held[piece * width + lane] = zero
            if k < length:
                offset = starts[line + piece % sweeps * spread] + steps[k]
                if width == 1:
                    held[piece] = elements[offset]
                else:
                    quad = load_quad(elements, offset)
                    for lane in unrolled(range(len(quad))):
                        held[piece * width + lane] = quad[lane]

    def stash(slab: Any, held: Any, widened: Any, line: int, step: int, is_along: bool) -> None:
        first = advanced(slab, step * pitch + line)
        for piece in unrolled(range(pieces)):
            at = piece // sweeps * deep * pitch + piece % sweeps * spread
            for lane in unrolled(range(width)):
                widened[lane] = widen(element(held, piece * width, lane))
            if width == 1 or is_along:
                for lane in unrolled(range(width)):
                    first[at + lane * pitch] = widened[lane]
            else:
                store_quad(first, at, widened, 0)

    return device(corner), device(fetch), device(stash)


def _multiplier(tile: ProductTile) -> Callable[..., None]:
    slab, down, across, band = tile.slab, tile.down, tile.across, QUAD * tile.side
    left_pitch, right_pitch = tile.rows + QUAD, tile.columns + QUAD

    def multiply(sums: Any, left: Any, right: Any) -> None:
        """The pointers are to this thread's first quad of each slab. The sums are in blocks of a quad by a quad."""
        for k in unrolled(range(slab)):
            for part in unrolled(range(down * across)):
                column = load_quad(left, k * left_pitch + part // across * band)
                row = load_quad(right, k * right_pitch + part % across * band)
                for i in unrolled(range(QUAD * QUAD)):
                    sums[part * QUAD * QUAD + i] += column[i // QUAD] * row[i % QUAD]

    return device(multiply)


def accumulator(tile: ProductTile, dtype: str, width: int) -> Callable[..., None]:
    """Return a helper that adds `length` steps to the sums. The whole block must call it, and it ends with a barrier.

    While one pair of slabs is multiplied, the next is on its way to registers, and from there to a second buffer.
    """
    left_corner, fetch_left, stash_left = _mover(tile, tile.rows, dtype, width)
    right_corner, fetch_right, stash_right = _mover(tile, tile.columns, dtype, width)
    multiply, slab, right_start = _multiplier(tile), tile.slab, tile.staged(tile.rows)
    pair = right_start + tile.staged(tile.columns)

    def accumulate(sums: Any, a: Any, b: Any, length: int, shared: Any, y: int, x: int, registers: Any) -> None:
        """A factor is its elements, the tables of its lines and its steps, and whether it lies along the depth."""
        (row, left_step), (column, right_step) = left_corner(a[3]), right_corner(b[3])
        left, right, widened = registers
        fetch_left(left, a, row, left_step, length)
        fetch_right(right, b, column, right_step, length)
        done, buffer = np.int32(0), np.int32(0)
        while done < length:
            slabs = advanced(shared, buffer)
            stash_left(slabs, left, widened, row, left_step, a[3])
            stash_right(advanced(slabs, right_start), right, widened, column, right_step, b[3])
            done, buffer = np.int32(done + slab), np.int32(pair - buffer)
            fetch_left(left, a, row, left_step + done, length)
            fetch_right(right, b, column, right_step + done, length)
            barrier()  # The compiler would put off loads that came after it.
            multiply(sums, advanced(slabs, QUAD * y), advanced(slabs, right_start + QUAD * x))
        barrier()

    return device(accumulate)
