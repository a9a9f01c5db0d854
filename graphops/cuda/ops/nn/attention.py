"""Fused attention, in one pass that keeps no scores in memory. Each operand is read where it lies."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import TypeAlias

import numpy as np

from graphops.cuda.driver.interface import Driver
from graphops.cuda.ops.dispatch import binds, on
from graphops.cuda.ops.math.folding import choose_team, power_of_two
from graphops.cuda.ops.nn.kernels.attention_tiles import (
    BIAS,
    BLANK,
    FILLER,
    GATE,
    PARTIALS,
    SCALE,
    VISIBLE,
    AttentionTile,
)
from graphops.cuda.tape.writer import GpuWriter, walk
from graphops.internal_ops.attention import Attention
from graphops.steps.buffers import Buffer, View, layout_table
from graphops.steps.dispatch import Bind
from graphops.steps.views.movement import clear
from ops_registry import Tensor
from ops_registry.core import dtypes
from ops_registry.core.sizes import guard_if_equal, less, maximum, minimum, select

_Strides: TypeAlias = list[Sequence[int]]

_AXES = ("qd", "kd", "kc", "qc", *["qk"] * 6, "qc", "qd", "kd", "cd")
"""Of each entry of the kernel's tables: queries, keys, their depth, or the columns of the values."""

_TERMS = ("scale", "bias", "visible", "filler", "gate", "blank")
_WORTH_SPLITTING = 4  # tiles of keys
_STATIC_BYTES = 1024  # of shared memory, which the kernel needs beside its tiles


@binds(Attention, when=on(dtypes.FLOATS))
def attention(op: Attention, driver: Driver) -> Bind:
    to_matrices = np.argsort(op.output_order).tolist()
    optional = {BIAS: (op.bias, 0), VISIBLE: (op.visible, True), GATE: (op.gate, 1), BLANK: (op.blank, False)}
    present = sum(1 << operand for operand, (term, neutral) in optional.items() if not _is_all(term, neutral))

    def bind(tape: GpuWriter, queries: Buffer, keys: Buffer, values: Buffer, *rest: Buffer) -> None:
        terms, out = dict(zip(_TERMS, rest, strict=False)), rest[-1]
        left, right = queries.view().transposed(op.query_order), keys.view().transposed(op.key_order)
        mixed, result = values.view().transposed(op.value_order), out.view().transposed(to_matrices)
        (*batch, rows, breadth), length, depth = result.shape, mixed.shape[-2], left.shape[-1]
        if not length or not out.count:
            clear(tape, out)
            return
        operands = {
            "queries": left.broadcast((*batch, rows, depth)),
            "keys": right.broadcast((*batch, depth, length)).transposed([*range(len(batch)), -1, -2]),
            "values": mixed.broadcast((*batch, length, breadth)),
            "out": result,
            **{name: term.view().broadcast((*batch, rows, length)) for name, term in terms.items()},
        }
        usually_scalars = {SCALE: terms["scale"], FILLER: terms["filler"]}
        varying = sum(1 << operand for operand, term in usually_scalars.items() if not guard_if_equal(term.count, 1))
        distinct = max([right.shape[-1], *(term.shape[-1] for term in rest[:4] if term.shape)])
        _attend(tape, operands, present + varying, repeats=length // distinct)

    return bind


def _attend(tape: GpuWriter, operands: dict[str, View], terms: int, repeats: int) -> None:
    """Launch the kernel, and if it has split the keys between blocks the one that merges their results."""
    driver, out = tape.driver, operands["out"]
    (*batch, rows, breadth), (length, depth) = out.shape, operands["keys"].shape[-2:]
    dtype, matrices = dtypes.name_of(out.buffer.dtype), prod(batch)
    tile = _choose_tile(driver, dtype, matrices, rows, length, maximum(depth, breadth))
    kernel = driver.load("nn.attention.attend", dtype=dtype, reach=tile.reach, slabs=tile.slabs)
    band = tile.slabs * tile.edge
    tiles, bands = -(-rows // tile.height), -(-breadth // band)
    span = _choose_span(
        tile, length, maximum(driver.resident_blocks(kernel), driver.processors) // (matrices * tiles * bands)
    )
    parts = -(-length // span)
    is_whole, units = parts == 1, matrices * parts * tiles * bands
    partials = tape.allocate(np.dtype(tile.number), (0 if is_whole else parts, *batch, rows, breadth + 2))
    by_unit, within = _strides(operands.values(), partials.view(), {"k": span, "q": tile.height, "c": band})
    shared = {"partials": partials, "breadth": breadth, "repeats": repeats}
    tape.call_blocks(
        kernel,
        units,
        driver.threads,
        **operands,
        **shared,
        terms=terms,
        units=units,
        layout=layout_table((*batch, parts, tiles, bands), *by_unit),
        strides=[strides[axis] for axis in (0, 1) for strides in within],
        rows=rows,
        length=length,
        depth=depth,
        span=span,
        divisor=power_of_two(length),
    )
    if not is_whole:
        team, spacing = choose_team(driver, out.buffer.count, parts, is_along=False)
        sizes = {"rows": matrices * rows, "parts": parts, "team": team, "spacing": spacing}
        merge, layout = driver.load("nn.attention.merge", dtype=dtype), walk(out.shape, out.strides)
        tape.call(merge, out.buffer.count * team, out=out, layout=layout, **shared, **sizes)


def _strides(operands: Iterable[View], partials: View, extents: dict[str, int]) -> tuple[_Strides, _Strides]:
    """Return the strides of each entry of the kernel's tables: from one unit to the next, and within a matrix.

    Units follow each other along the batch, and then along the axes that have `extents`.
    """
    by_part, *by_row = partials.strides
    coordinate = (*[0] * (len(by_row) - 2), 1, 0)
    entries = [*(view.strides for view in operands), by_row, coordinate, coordinate, coordinate]
    by_unit: _Strides = []
    for number, (strides, axes) in enumerate(zip(entries, _AXES, strict=True)):
        own = dict(zip(axes, strides[-2:], strict=True))
        steps = {axis: extent * own.get(axis, 0) for axis, extent in extents.items()}
        by_unit.append([*strides[:-2], *(steps | {"k": by_part} if number == PARTIALS else steps).values()])
    return by_unit, [strides[-2:] for strides in entries]


def _is_all(term: Tensor, value: object) -> bool:
    return term.spec.has_value and bool((term.spec.array == value).all())


def _choose_tile(driver: Driver, dtype: str, matrices: int, rows: int, length: int, head: int) -> AttentionTile:
    """Return the highest tile that the queries mostly fill, and that leaves work for every processor."""
    high, wide, low = (AttentionTile(driver.side, dtype, *shape) for shape in ((8, 1), (4, 2), (1, 2)))
    parts = maximum(1, length // (_WORTH_SPLITTING * low.edge))
    suited = {high: less(head, high.edge + 1) * less(wide.height, rows), wide: less(low.height, rows)}
    for tile, is_suited in suited.items():
        while tile.reach > 1 and tile.shared_bytes + _STATIC_BYTES > driver.shared_bytes:
            tile = tile._replace(reach=tile.reach // 2)
        if is_suited * less(driver.processors - 1, matrices * -(-rows // tile.height) * parts):
            return tile
    return low


def _choose_span(tile: AttentionTile, length: int, room: int) -> int:
    """Return how many keys a block takes. Many are split between blocks, if the GPU has `room` for several parts."""
    tiles = -(-length // tile.edge)
    parts = select(less(tiles, _WORTH_SPLITTING), 1, maximum(1, minimum(room, tiles)))
    return -(-tiles // parts) * tile.edge
