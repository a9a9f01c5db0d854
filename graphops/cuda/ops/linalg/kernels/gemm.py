"""Products of matrices whose rows, columns and depth may each be several strided axes, as a convolution's are."""

from collections.abc import Callable

import numpy as np

from graphops.cuda.compiler.dialect import as_pointer, barrier, block, block_count, cuda, thread
from graphops.cuda.compiler.layouts import offsets
from graphops.kernels.arguments import Pointer, T, Table

REACH = 4
"""A thread holds this many rows by this many columns of sums in registers."""


def multiply(side: int, dtype: str) -> Callable[..., None]:
    number, tile = getattr(np, dtype), REACH * side
    pitch = tile + 1  # The spare column spreads a tile over the banks.
    staged, held = side * pitch, (REACH, REACH)

    def kernel(
        a: Pointer[T],
        b: Pointer[T],
        out: Pointer[T],
        along_batch: Table,
        along_rows: Table,
        along_columns: Table,
        along_depth: Table,
        batch: int,
        rows: int,
        columns: int,
        depth: int,
    ) -> None:
        """A block takes a tile of `out`, and stages `side` steps of both factors at a time in shared memory."""
        left = as_pointer(cuda.shared.array(staged, number))
        right = as_pointer(cuda.shared.array(staged, number))
        sums, starts = cuda.local.array(held, number), cuda.local.array((2, REACH), np.int64)
        y, x, zero = thread() // side, thread() % side, number(0)
        down, across = (rows + tile - 1) // tile, (columns + tile - 1) // tile
        for unit in range(block(), batch * down * across, block_count()):
            in_a, in_b, in_out = offsets(along_batch, unit // (down * across))
            top, edge = unit // across % down * tile + y, unit % across * tile + x
            for i in range(REACH):  # What overhangs the matrix repeats its last row or column.
                starts[0, i] = in_a + offsets(along_rows, min(top + i * side, rows - 1))[0]
                starts[1, i] = in_b + offsets(along_columns, min(edge + i * side, columns - 1))[1]
                for j in range(REACH):
                    sums[i, j] = zero
            for first in range(0, depth, side):
                step_of_a, step_of_b = offsets(along_depth, first + x)[0], offsets(along_depth, first + y)[1]
                for i in range(REACH):
                    left[x * pitch + y + i * side] = a[starts[0, i] + step_of_a] if first + x < depth else zero
                    right[y * pitch + x + i * side] = b[starts[1, i] + step_of_b] if first + y < depth else zero
                barrier()
                for k in range(side):
                    for i in range(REACH):
                        for j in range(REACH):
                            sums[i, j] += left[k * pitch + y + i * side] * right[k * pitch + x + j * side]
                barrier()
            for i in range(REACH):
                row = in_out + offsets(along_rows, top + i * side)[2]
                for j in range(REACH):
                    if top + i * side < rows and edge + j * side < columns:
                        out[row + offsets(along_columns, edge + j * side)[2]] = sums[i, j]

    return kernel
