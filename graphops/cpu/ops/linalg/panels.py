"""Calling the kernels that pack weights into panels and multiply by them. `jit.products` has the layout."""

from functools import lru_cache
from math import inf, prod
from typing import NamedTuple

from graphops.cpu.compiler.loader import Kernel
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import MOST_BLOCK_ROWS, TILE_ROWS
from graphops.steps.buffers import Buffer, View, layout_table
from ops_registry.core import Dims, shapes

_BLOCK_BYTES = 192 * 1024  # This much of the left factor stays in the second-level cache while the panels pass.
_FEWEST_BLOCK_ROWS = 4 * TILE_ROWS
_MULTIPLIES_PER_NANOSECOND = 48
_READING_ROWS = 2  # Reading a panel takes as long as multiplying this many rows by it.

# What a tile costs beyond its steps, in steps
_TILE_COST = 6
_RUN_COST = 1
_FOLD_COST = 2  # for each halving of the columns
_GROUPED_STEP_COST = 1.05


class Epilogue(NamedTuple):
    """What a kernel adds to its sums, and the activation that it then applies: a `slope`, or a clamp."""

    bias: Buffer | None = None
    residual: Buffer | None = None
    slope: float = 1.0
    low: float = -inf
    high: float = inf


class LeftFactor(NamedTuple):
    """A left factor: the first element of each row, and the offsets from there of runs of one `length`."""

    starts: View
    runs: list[int]
    length: int


class Stack(NamedTuple):
    """A number of products, and the layout that leads to the left factor, the panels and the result of each."""

    size: int
    layout: list[int]


ONE_MATRIX = Stack(1, layout_table((), (), (), ()))


@lru_cache(maxsize=1024)
def panel_dims(runs: int, length: shapes.Size, columns: shapes.Size, width: int, grouped: bool) -> Dims:
    """Return the shape `[panels, steps, columns of a panel, group]` in which a matrix is multiplied fastest.

    >>> panel_dims(1, 100, 32, 16, True), panel_dims(1, 100, 24, 16, True), panel_dims(1, 100, 1, 16, True)
    ((2, 100, 16, 1), (3, 50, 8, 2), (1, 7, 1, 16))
    """
    if length is None or columns is None:
        return (None,) * 4
    choices = []
    for folds in range(min(width, max(1, length)).bit_length() if grouped else 1):
        group = 1 << folds
        panels, steps = -(-columns // (width // group)), runs * -(-length // group)
        cost = steps * (_GROUPED_STEP_COST if folds else 1) + runs * _RUN_COST + folds * _FOLD_COST + _TILE_COST
        choices.append((panels * cost, (panels, steps, width // group, group)))
    return min(choices)[1]


def call_pack(tape: TapeWriter, kernel: Kernel, matrices: View, runs: int, panels: Buffer) -> None:
    """Add the step that packs a stack of matrices, whose rows make this many runs."""
    (_, depth, columns), (matrix_stride, row_stride, column_stride) = matrices.shape, matrices.strides
    tape.call(
        kernel,
        prod(panels.shape[:-3]),
        prod(panels.shape[-3:]) / (4 if panels.shape[-1] == column_stride == 1 else 1),
        b=matrices,
        panels=panels,
        runs=runs,
        length=depth // runs,
        columns=columns,
        group=panels.shape[-1],
        matrix_stride=matrix_stride,
        row_stride=row_stride,
        column_stride=column_stride,
    )


def call_multiply(
    tape: TapeWriter,
    kernel: Kernel,
    left: LeftFactor,
    panels: Buffer,
    out: Buffer,
    columns: int,
    epilogue: Epilogue,
    stack: Stack = ONE_MATRIX,
    skipped: int = 0,
) -> None:
    """Add the step that multiplies rows by panels, but for their first `skipped` rows."""
    rows, depth = prod(left.starts.shape), len(left.runs) * left.length
    panel_count, steps, breadth, group = panels.shape[-4:]
    if not rows:
        return
    most = min(MOST_BLOCK_ROWS, max(_FEWEST_BLOCK_ROWS, _BLOCK_BYTES // (left.length * out.dtype.itemsize + 1)))
    tiles = -(-rows // TILE_ROWS)
    block_rows = -(-tiles // -(-tiles // (most // TILE_ROWS))) * TILE_ROWS  # even blocks of whole tiles
    tape.call(
        kernel,
        stack.size * -(-rows // block_rows) * panel_count,
        (min(rows, block_rows) + _READING_ROWS) * (depth + _TILE_COST * group) * breadth / _MULTIPLIES_PER_NANOSECOND,
        a=left.starts,
        panels=View(panels, (), (), skipped * breadth) if skipped else panels,
        out=out,
        batch=stack.layout,
        layout=layout_table(left.starts.shape, left.starts.strides),
        runs=[len(left.runs), *left.runs],
        length=left.length,
        rows=rows,
        columns=columns,
        out_stride=out.shape[-1],
        group=group,
        panel_size=steps * breadth * group,
        block_rows=block_rows,
        **epilogue._asdict(),
    )
