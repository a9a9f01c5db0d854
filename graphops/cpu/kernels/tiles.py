"""The GEMM micro-kernel, which serves every op that multiplies by packed weights.

A panel is `depth` rows of a few vectors each, one after the other. A tile of the product, up to
`TILE_ROWS` rows of that width, stays in registers while the panel streams past.
"""

from typing import Any

from graphops.cpu.jit import (
    Pointer,
    Vector,
    fma,
    full,
    inline,
    is_null,
    lanes,
    load,
    outline,
    panel_wide,
    prefetch,
    store,
)
from graphops.cpu.target import TILE_ROWS

Numbers = Pointer[Any]

_BLOCK_DEPTH = 512  # This much of a panel stays in the second-level cache while the tiles pass.
_PREFETCH_PARTS = 4  # The first tiles each prefetch a part of the next block.


@inline
def _seed(seed: Numbers, stride: int, row: int, columns: int) -> Vector:
    return full(seed, 0) if is_null(seed) else load(seed + row * stride, columns)


@inline
def _tile(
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
    upcoming: Numbers,
) -> None:
    """`rows` is a constant. The rows past it repeat the last, and LLVM drops them since they are not stored."""
    r1, r2, r3, r4, r5 = min(1, rows - 1), min(2, rows - 1), min(3, rows - 1), min(4, rows - 1), rows - 1
    c0, c1 = _seed(seed, seed_stride, 0, columns), _seed(seed, seed_stride, r1, columns)
    c2, c3 = _seed(seed, seed_stride, r2, columns), _seed(seed, seed_stride, r3, columns)
    c4, c5 = _seed(seed, seed_stride, r4, columns), _seed(seed, seed_stride, r5, columns)
    for k in range(depth):
        b = load(panel + k * lanes(panel))
        if rows > 2:  # With fewer, memory is already the limit.
            prefetch(upcoming + k * (lanes(panel) // _PREFETCH_PARTS))
        c0 = fma(a[k], b, c0)
        c1 = fma(a[r1 * a_stride + k], b, c1)
        c2 = fma(a[r2 * a_stride + k], b, c2)
        c3 = fma(a[r3 * a_stride + k], b, c3)
        c4 = fma(a[r4 * a_stride + k], b, c4)
        c5 = fma(a[r5 * a_stride + k], b, c5)
    store(c, c0, columns)
    if rows > 1:
        store(c + c_stride, c1, columns)
    if rows > 2:
        store(c + 2 * c_stride, c2, columns)
    if rows > 3:
        store(c + 3 * c_stride, c3, columns)
    if rows > 4:
        store(c + 4 * c_stride, c4, columns)
    if rows > 5:
        store(c + 5 * c_stride, c5, columns)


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
    weights, start, out, after = panel_wide(panel), panel_wide(seed), panel_wide(c), panel_wide(following)
    width = lanes(weights)
    while True:
        block = depth if rows <= TILE_ROWS or depth < _BLOCK_DEPTH * 3 // 2 else _BLOCK_DEPTH
        upcoming = weights + block * width if block < depth else after
        row = tile = 0
        while row < rows:
            left = rows - row
            take = left if left <= TILE_ROWS else min(TILE_ROWS, (left + 1) // 2)  # A thin last tile would be slow.
            seeds = start if is_null(start) else start + row * seed_stride
            ahead = upcoming + min(tile, _PREFETCH_PARTS - 1) * block * (width // _PREFETCH_PARTS)
            rest = (
                a + row * a_stride,
                a_stride,
                weights,
                block,
                seeds,
                seed_stride,
                out + row * c_stride,
                c_stride,
                columns,
                ahead,
            )
            if take == 6:
                _tile(6, *rest)
            elif take == 5:
                _tile(5, *rest)
            elif take == 4:
                _tile(4, *rest)
            elif take == 3:
                _tile(3, *rest)
            elif take == 2:
                _tile(2, *rest)
            else:
                _tile(1, *rest)
            row, tile = row + take, tile + 1
        if block == depth:
            return
        a, weights, depth, start, seed_stride = a + block, weights + block * width, depth - block, out, c_stride
