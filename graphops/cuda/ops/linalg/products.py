"""Tensor contractions over named axes: on cuBLAS, on the tiled kernel, or on the thin one."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from graphops.cuda.compiler.quads import QUAD
from graphops.cuda.driver.interface import Driver, GpuKernel
from graphops.cuda.ops.linalg.contraction import Contraction, Named, laid_out
from graphops.cuda.ops.linalg.epilogues import NO_EPILOGUE, GpuEpilogue, finish
from graphops.cuda.ops.linalg.kernels.gemm import BLOCKS
from graphops.cuda.ops.linalg.kernels.slabs import ProductTile
from graphops.cuda.ops.linalg.kernels.thin import IN_FLIGHT
from graphops.cuda.ops.linalg.library import multiply_on_blas
from graphops.cuda.ops.math.folding import power_of_two
from graphops.cuda.tape.writer import GpuWriter
from graphops.kernels.storage import computed_as
from ops_registry.core import dtypes
from ops_registry.core.sizes import equal, hint_of, is_same, less, maximum, minimum

__all__ = ["TILES", "Named", "multiply"]

TILES = (2, 2), (2, 1), (1, 1)
"""The quads of rows and of columns that a thread may hold. In float64 it has registers only for the last."""

_THIN, _TINY = 8, 16  # A product goes to the thin kernel if one side of its result is so short, or both are.
_REACH = 4  # rows that share each load of the thin kernel
_LEAST_TERMS = 64  # for each of its threads, in a part of a split product
_LEFT, _RIGHT = 1, 2  # in an entry of a table, which starts with a size


def multiply(tape: GpuWriter, a: Named, b: Named, out: Named, epilogue: GpuEpilogue = NO_EPILOGUE) -> None:
    """As `einsum`, followed by the epilogue. An axis of size 1 in a factor broadcasts. Halves are summed in float32."""
    if 0 in out[0].shape:
        return
    contraction = Contraction.of(a, b, out)
    size, *strides = contraction.entries(contraction.rows)[0]
    if is_same(strides[-1], 1) and not is_same(size, 1):  # Results are written along their rows.
        contraction = contraction.swapped()
    _, rows, columns, depth = contraction.sizes
    if multiply_on_blas(tape, contraction):
        finish(tape, out[0].buffer, epilogue)
    elif not depth or minimum(rows, columns) <= _THIN or maximum(rows, columns) <= _TINY:
        _thin(tape, contraction if rows <= columns else contraction.swapped(), epilogue)
    else:
        _tiled(tape, contraction, epilogue)


def _choose_tile(driver: Driver, contraction: Contraction) -> tuple[ProductTile, int]:
    """Return the largest tile that keeps each processor busy, if need be by splitting the depth, and its count."""
    batch, rows, columns, depth = contraction.sizes
    choices = TILES[-1:] if contraction.result.buffer.dtype.itemsize == 8 else TILES
    for tile in (ProductTile(driver.side, *quads) for quads in choices):
        count = batch * -(-rows // tile.rows) * -(-columns // tile.columns)
        is_filled = 2 * rows > tile.rows and (tile.across == 1 or 2 * columns > tile.columns)
        if is_filled and count * maximum(1, depth // (4 * tile.rows)) >= driver.processors:
            break
    return tile, count


def _tiled(tape: GpuWriter, contraction: Contraction, epilogue: GpuEpilogue) -> None:
    driver, (batch, rows, columns, depth) = tape.driver, contraction.sizes
    tile, count = _choose_tile(driver, contraction)
    a_is_along, a_has_quads = _reading(contraction, contraction.rows, _LEFT)
    b_is_along, b_has_quads = _reading(contraction, contraction.columns, _RIGHT)
    spans = depth // (8 * driver.side)
    parts = minimum(BLOCKS * driver.processors // count, spans) * less(3, spans)  # Fewer would not repay a launch.
    _launch(
        tape,
        driver.load("linalg.gemm.multiply", dtype=contraction.result.buffer.dtype, down=tile.down, across=tile.across),
        contraction,
        epilogue,
        (count, parts, tile.slab),
        dict(zip(("along_batch", "along_rows", "along_columns", "along_depth"), contraction.groups, strict=True)),
        batch=batch,
        rows=rows,
        columns=columns,
        a_is_along=int(a_is_along),
        b_is_along=int(b_is_along),
        has_quads=a_has_quads * b_has_quads,
    )


def _reading(contraction: Contraction, lines: Sequence[int], factor: int) -> tuple[bool, int]:
    """Return whether a factor is better read along its depth than across its lines, and 1 if it has quads that way."""
    stack, across, along = (
        [(entry[0], entry[factor]) for entry in contraction.entries(axes) if not is_same(entry[0], 1)]
        for axes in (contraction.batch, lines, contraction.depth)
    )
    is_along = not across or (bool(along) and abs(hint_of(along[0][1])) < abs(hint_of(across[0][1])))
    (size, stride), *others = [*along, *across, *stack, (1, 0)] if is_along else [*across, *along, *stack]
    return is_along, equal(stride, 1) * equal(size % QUAD + sum(step % QUAD for _, step in others), 0)


def _thin(tape: GpuWriter, contraction: Contraction, epilogue: GpuEpilogue) -> None:
    """The left factor has the few rows, and so the time goes to reading the right one."""
    driver, (batch, rows, columns, depth) = tape.driver, contraction.sizes
    kept, lines = sorted([*contraction.batch, *contraction.columns]), batch * columns
    reach = 1 if is_same(rows, 1) else _REACH
    bands, slots = -(-rows // reach), 2 * BLOCKS * driver.processors
    team = power_of_two(minimum(slots * driver.threads // (lines * bands), depth // IN_FLIGHT))
    if _reading(contraction, kept, _RIGHT)[0]:  # Neighbouring threads should read neighbouring elements.
        team, spacing = (
            minimum(maximum(team, minimum(power_of_two(depth // IN_FLIGHT), driver.warp)), driver.threads),
            1,
        )
    else:
        team = minimum(team, driver.threads // minimum(driver.side, power_of_two(lines)))
        spacing = driver.threads // team
    count = bands * -(-lines * team // driver.threads)
    _launch(
        tape,
        driver.load("linalg.thin.multiply", dtype=contraction.result.buffer.dtype, reach=reach),
        contraction,
        epilogue,
        (count, minimum(slots // count, depth // (_LEAST_TERMS * team)), team),
        {"along_lines": kept, "along_rows": contraction.rows, "along_depth": contraction.depth},
        lines=lines,
        rows=rows,
        team=team,
        spacing=spacing,
    )


def _launch(
    tape: GpuWriter,
    kernel: GpuKernel,
    contraction: Contraction,
    epilogue: GpuEpilogue,
    split: tuple[int, int, int],
    tables: dict[str, list[int]],
    **arguments: Any,
) -> None:
    """Launch a product, whose `split` is the blocks for each part of the depth, the most parts, and their granularity.

    A second launch sums any parts (split-K). It uses no atomics, so results are the same in every run.
    """
    (blocks, most, grain), driver, depth = split, tape.driver, contraction.sizes[-1]
    out, kept = contraction.result, [*contraction.batch, *contraction.rows, *contraction.columns]
    span, parts, summed, finishing = depth, 1, contraction, epilogue.arguments(out.buffer)
    if is_split := most > 1:
        span = -(-depth // (most * grain)) * grain
        parts, number = -(-depth // span), np.dtype(computed_as(dtypes.name_of(out.buffer.dtype)))
        partial = tape.allocate(number, (parts, *(out.shape[axis] for axis in kept)))
        summed = contraction._replace(result=laid_out(partial, out.shape, kept))
    arguments |= {name: summed.walk(axes) for name, axes in tables.items()} | finishing
    arguments |= {"a": contraction.left, "b": contraction.right, "out": out, "partial": summed.result}
    tape.call_blocks(kernel, blocks * parts, driver.threads, depth=depth, span=span, parts=parts, **arguments)
    if is_split:
        count, team = prod(partial.shape[1:]), minimum(power_of_two(parts // IN_FLIGHT), driver.side)
        kernel = driver.load("linalg.thin.sum_parts", dtype=out.buffer.dtype)
        sizes = {"count": count, "parts": parts, "team": team}
        tape.call(kernel, count * team, partial=partial, out=out, layout=contraction.walk(kept), **sizes, **finishing)
