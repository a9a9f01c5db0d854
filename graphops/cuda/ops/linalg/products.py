"""Tensor contractions over named axes: on cuBLAS, on the tiled kernel, or as a reduction if the matrices are thin."""

from math import prod
from typing import TypeAlias

from graphops.cuda.driver.blas import Matrices
from graphops.cuda.ops.linalg.epilogues import NO_EPILOGUE, Epilogue, finish
from graphops.cuda.ops.linalg.kernels.gemm import REACH
from graphops.cuda.ops.math.folding import Folder
from graphops.cuda.tape.writer import GpuWriter, walk
from graphops.steps.buffers import View
from ops_registry.core.sizes import minimum

Named: TypeAlias = tuple[View, str]
"""A view, and a letter for each of its axes."""

_WORTH_BLAS = 1 << 20  # multiplications


def multiply(tape: GpuWriter, a: Named, b: Named, out: Named, epilogue: Epilogue = NO_EPILOGUE) -> None:
    """As `einsum`, followed by the epilogue. An axis of size 1 in a factor broadcasts."""
    _contract(tape, a, b, out)
    finish(tape, out[0].buffer, epilogue)


def _contract(tape: GpuWriter, a: Named, b: Named, out: Named) -> None:
    driver, dtype = tape.driver, out[0].buffer.dtype
    sizes = {letter: size for view, letters in (a, b, out) for letter, size in zip(letters, view.shape, strict=True)}
    depth = [letter for letter in a[1] if letter not in out[1]]
    left, right, result = (_spread(named, [*out[1], *depth], sizes) for named in (a, b, out))
    if 0 in out[0].shape:
        return
    kept = range(len(out[1]))
    rows = [axis for axis in kept if not right.strides[axis]]
    columns = [axis for axis in kept if not left.strides[axis] and axis not in rows]
    groups = [axis for axis in kept if axis not in (*rows, *columns)], rows, columns, range(len(kept), len(left.shape))
    tables = [
        walk(*([values[a] for a in axes] for values in (left.shape, left.strides, right.strides, result.strides)))
        for axes in groups
    ]
    batch, height, width, length = (prod(left.shape[axis] for axis in axes) for axes in groups)

    is_large = batch * height * width * length >= _WORTH_BLAS and minimum(height, width) > 1
    if driver.blas and is_large and all(table[0] == 1 for table in tables):
        stack, down, across, deep = (table[3:] for table in tables)
        strides = (
            Matrices(stack[0], down[0], deep[0]),
            Matrices(stack[1], deep[1], across[1]),
            Matrices(stack[2], down[2], across[2]),
        )
        if product := driver.blas.product(dtype, (batch, height, width, length), *strides):
            launch, integers = product
            tape.add("cublas", launch, left, right, result, *integers)
            return
    tile = REACH * driver.side
    tiles = batch * -(-height // tile) * -(-width // tile)
    if not length or 2 * minimum(height, width) < driver.side + 1 or 2 * tiles < driver.processors:
        Folder(driver, dtype).fold(tape, left, out[0], right)
        return
    tape.call_blocks(
        driver.load("linalg.gemm.multiply", dtype=dtype),
        tiles,
        driver.threads,
        a=left,
        b=right,
        out=result,
        **dict(zip(("along_batch", "along_rows", "along_columns", "along_depth"), tables, strict=True)),
        batch=batch,
        rows=height,
        columns=width,
        depth=length,
    )


def _spread(named: Named, wanted: list[str], sizes: dict[str, int]) -> View:
    """Return a view with all the `wanted` axes. It stands still along those that it lacks."""
    view, letters = named
    strides = dict(zip(letters, view.broadcast(view.shape).strides, strict=True))
    shape = tuple(sizes[letter] for letter in wanted)
    return View(view.buffer, shape, tuple(strides.get(letter, 0) for letter in wanted), view.start)
