"""Products with one packed panel, for the kernels that do more than multiply.

A panel is `depth` rows of a few vectors each, one after the other. A tile of the product, up to
`TILE_ROWS` rows of that width, stays in registers while the panel streams past.
"""

from typing import Any

from graphops.cpu.jit import Pointer, inline, is_null, lanes, load, outline, panel_wide
from graphops.cpu.jit.products import PREFETCH_PARTS, multiply_tile
from graphops.cpu.jit.widths import store_front
from graphops.cpu.target import TILE_ROWS

Numbers = Pointer[Any]

_BLOCK_DEPTH = 512  # This much of a panel stays in the second-level cache while the tiles pass.


@inline
def tile_height(rows: int) -> int:
    """Return how many of the rows that are left make the next tile. A thin last one would be slow."""
    return rows if rows <= TILE_ROWS else min(TILE_ROWS, (rows + 1) >> 1)


@inline
def _put(total: Any, seed: Numbers, seed_offset: int, c: Numbers, columns: int) -> None:
    store_front(c, total if is_null(seed) else total + load(panel_wide(seed) + seed_offset, columns), columns)


@outline
def multiply_panel(
    rows: int,
    a: Numbers,
    a_stride: int,
    panel: Numbers,
    depth: int,
    seed: Numbers,
    seed_stride: int,
    c: Numbers,
    c_stride: int,
    columns: int,
    following: Numbers,
) -> None:
    """`c = seed + a @ panel`, in the first `columns` columns. A null `seed` is zero, and it may be `c`.

    `following` is the panel that the caller will use next, which is prefetched.
    """
    width = lanes(panel_wide(panel))
    while True:
        block = depth if rows <= TILE_ROWS or depth < _BLOCK_DEPTH * 3 // 2 else _BLOCK_DEPTH
        upcoming = panel + block * width if block < depth else following
        row = tile = 0
        while row < rows:
            height, first, step = tile_height(rows - row), a + row * a_stride, a_stride
            starts = first, first + step, first + 2 * step, first + 3 * step, first + 4 * step, first + 5 * step
            ahead = upcoming + min(tile, PREFETCH_PARTS - 1) * block * (width // PREFETCH_PARTS)
            totals = multiply_tile(starts, height, None, block, panel, 1, ahead)
            at, out = row * seed_stride, c + row * c_stride
            _put(totals[0], seed, at, out, columns)
            if height > 1:
                _put(totals[1], seed, at + seed_stride, out + c_stride, columns)
            if height > 2:
                _put(totals[2], seed, at + 2 * seed_stride, out + 2 * c_stride, columns)
            if height > 3:
                _put(totals[3], seed, at + 3 * seed_stride, out + 3 * c_stride, columns)
            if height > 4:
                _put(totals[4], seed, at + 4 * seed_stride, out + 4 * c_stride, columns)
            if height > 5:
                _put(totals[5], seed, at + 5 * seed_stride, out + 5 * c_stride, columns)
            row, tile = row + height, tile + 1
        if block == depth:
            return
        a, panel, depth, seed, seed_stride = a + block, panel + block * width, depth - block, c, c_stride
