"""Gathers and scatters, whose kernels check each index."""

from math import prod

from graphops.cuda.driver.interface import Driver, GpuKernel
from graphops.cuda.ops.dispatch import FULL_FLOATS, WORDS, binds, lowers, on
from graphops.cuda.tape.writer import GpuWriter, walk, word_dtype
from graphops.internal_ops.rows import Item
from graphops.passes.half_precision import widen_halves
from graphops.steps.binders.indexing import (
    GatherSizes,
    bad_index,
    bad_row,
    bad_sequence_length,
    gather_binder,
    scatter_binder,
)
from graphops.steps.buffers import Buffer, row_major_strides
from graphops.steps.dispatch import Bind
from graphops.steps.views.movement import clear
from graphops.steps.writer import WORD
from ops_registry import Tensor, ops
from ops_registry.core import dtypes

_ATOMIC = FULL_FLOATS | dtypes.INDICES

lowers(ops.ScatterNd, ops.TensorScatterAdd, ops.UnsortedSegmentSum)(widen_halves)


def _mover(driver: Driver, name: str, data: Tensor, indices: Tensor) -> GpuKernel:
    return driver.load(f"array.moving.{name}", dtype=word_dtype(data.dtype.itemsize), index=indices.dtype)


@binds(ops.GatherV2, ops.GatherNd, when=on(WORDS))
def gather(op: ops.GatherV2 | ops.GatherNd, driver: Driver) -> Bind:
    kernel = _mover(driver, "gather", op.params, op.indices)

    def call(tape: GpuWriter, params: Buffer, indices: Buffer, out: Buffer, sizes: GatherSizes) -> None:
        batches, outer, limits, points, width = sizes
        count, depth, table = out.count, len(limits), prod(limits) * width
        layout = walk((batches, outer, points, width), (outer * table, table, 0, 1), (points * depth, 0, depth, 0))
        arguments = {"count": count, "layout": layout, "limits": list(limits), "depth": depth, "width": width}
        tape.call(kernel, count, bad_index(limits), params=params, indices=indices, out=out, **arguments)

    return gather_binder(op, call)


@binds(Item, when=lambda op: True)
def item(op: Item, driver: Driver) -> Bind:
    kernel, words = _mover(driver, "gather", op.rows, op.index), -(-op.rows.dtype.itemsize // 8)

    def bind(tape: GpuWriter, rows: Buffer, index: Buffer, out: Buffer) -> None:
        if index.has_value and 0 <= index.integers[0] < rows.shape[0]:
            tape.assign(out, rows.view().along(0, index.integers[0]))
            return
        count, fault = out.count * words, bad_row(rows.shape[0])
        if not count:  # The index is checked all the same.
            count, rows, out = 1, tape.allocate(rows.dtype, rows.shape[:1]), tape.allocate(out.dtype, ())
        sizes = {"count": count, "layout": walk([count], [1]), "limits": [rows.shape[0]], "depth": 1, "width": count}
        tape.call(kernel, count, fault, params=rows, indices=index, out=out, **sizes)

    return bind


def _counting(shape: tuple[int, ...], axis: int) -> list[int]:
    """Return the strides that give the position along one axis."""
    return [int(other == axis) for other in range(len(shape))]


@binds(ops.ReverseSequence, when=on(WORDS))
def reverse_sequence(op: ops.ReverseSequence, driver: Driver) -> Bind:
    kernel = _mover(driver, "reverse_sequences", op.input, op.seq_lengths)

    def bind(tape: GpuWriter, input: Buffer, seq_lengths: Buffer, out: Buffer) -> None:
        (batch, sequence), shape = op.axes(input.rank), input.shape
        tape.call(
            kernel,
            out.count,
            bad_sequence_length(shape[sequence]),
            count=out.count,
            source=input,
            lengths=seq_lengths,
            out=out,
            layout=walk(shape, _counting(shape, batch), _counting(shape, sequence)),
            steps=shape[sequence],
            stride=row_major_strides(shape)[sequence],
        )

    return bind


@binds(ops.OneHot, when=on(WORDS, port=2))
def one_hot(op: ops.OneHot, driver: Driver) -> Bind:
    kernel = _mover(driver, "one_hot", op.on_value, op.indices)

    def bind(tape: GpuWriter, indices: Buffer, depth: Buffer, on: Buffer, off: Buffer, out: Buffer) -> None:
        axis, strides = op.axis % out.rank, row_major_strides(indices.shape)
        layout = walk(out.shape, (*strides[:axis], 0, *strides[axis:]), _counting(out.shape, axis))
        tape.call(kernel, out.count, count=out.count, indices=indices, on=on, off=off, out=out, layout=layout)

    return bind


class _Scatterer:
    def __init__(self, driver: Driver, indices: Tensor, updates: Tensor, adds: bool, by_segment: bool = False) -> None:
        self._find = driver.load("array.scattering.find_rows", index=indices.dtype, drops_negative=by_segment)
        self._claim = None if adds else driver.load("array.scattering.claim_rows")
        dtype = updates.dtype if adds else word_dtype(updates.dtype.itemsize)
        self._write = driver.load("array.scattering.add_rows" if adds else "array.scattering.replace_rows", dtype=dtype)

    def scatter(self, tape: GpuWriter, indices: Buffer, depth: int, points: int, updates: Buffer, out: Buffer) -> None:
        if not (count := updates.count):
            return
        limits, rows = out.shape[:depth], tape.allocate(WORD, [points])
        tape.call(
            self._find,
            points,
            bad_index(limits),
            count=points,
            indices=indices,
            limits=list(limits),
            depth=depth,
            rows=rows,
        )
        arguments = {"count": count, "rows": rows, "updates": updates, "out": out, "width": count // points}
        if self._claim:
            arguments["owners"] = owners = tape.allocate(WORD, limits)
            for resets in (True, False):
                tape.call(self._claim, points, count=points, rows=rows, owners=owners, resets=resets)
        tape.call(self._write, count, **arguments)


@binds(ops.ScatterNd, when=on(_ATOMIC, port=1))
@binds(ops.TensorScatterAdd, when=on(_ATOMIC))
@binds(ops.TensorScatterUpdate, when=on(WORDS))
def scatter(op: ops.ScatterNd | ops.TensorScatterAdd | ops.TensorScatterUpdate, driver: Driver) -> Bind:
    scatterer = _Scatterer(driver, op.indices, op.updates, adds=not isinstance(op, ops.TensorScatterUpdate))
    return scatter_binder(op, scatterer.scatter)


@binds(ops.UnsortedSegmentSum, when=on(_ATOMIC))
def sum_segments(op: ops.UnsortedSegmentSum, driver: Driver) -> Bind:
    scatterer = _Scatterer(driver, op.segment_ids, op.data, adds=True, by_segment=True)

    def bind(tape: GpuWriter, data: Buffer, ids: Buffer, num_segments: Buffer, out: Buffer) -> None:
        clear(tape, out)
        scatterer.scatter(tape, ids, 1, ids.count, data, out)

    return bind
