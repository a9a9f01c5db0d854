"""Gathers, whose kernel checks each index, and Where."""

from math import prod

import numpy as np

from graphops.cpu.compiler.loader import Kernel, load_kernel
from graphops.cpu.ops.dispatch import Bind, binds, lowers
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.data_dependent import CountedWhere
from graphops.steps.binders.indexing import outside
from graphops.steps.buffers import Buffer, row_major_strides
from ops_registry import Operation, ops


def _gather(
    tape: TapeWriter, kernel: Kernel, params: Buffer, indices: Buffer, out: Buffer, batch: int, first: int, depth: int
) -> None:
    """Gather along `depth` axes of params from axis `first`; the first `batch` axes pair up with indices."""
    limits, slice_size = params.shape[first : first + depth], prod(params.shape[first + depth :])
    if not out.count:
        return
    slices, outer = out.count // slice_size, prod(params.shape[batch:first])
    tape.call(
        kernel,
        slices,
        slice_size,
        outside(limits),
        params=params,
        indices=indices,
        out=out,
        limits=list(limits),
        depth=depth,
        points=slices // prod(params.shape[:first]),
        outer=outer,
        table_bytes=prod(params.shape[first:]) * params.dtype.itemsize,
        slice_bytes=slice_size * params.dtype.itemsize,
    )


@binds(ops.GatherV2)
def gather(op: ops.GatherV2, target: Target) -> Bind:
    kernel = load_kernel(target, "array.gathering.gather", T=op.indices.dtype)

    def bind(tape: TapeWriter, params: Buffer, indices: Buffer, axis: Buffer, out: Buffer) -> None:
        _gather(tape, kernel, params, indices, out, *op.axes(params.rank, indices.rank, axis.integer("axis")), 1)

    return bind


@binds(ops.GatherNd)
def gather_nd(op: ops.GatherNd, target: Target) -> Bind:
    kernel = load_kernel(target, "array.gathering.gather", T=op.indices.dtype)
    return lambda tape, params, indices, out: _gather(tape, kernel, params, indices, out, 0, 0, indices.shape[-1])


@binds(ops.ReverseSequence)
def reverse_sequence(op: ops.ReverseSequence, target: Target) -> Bind:
    kernel = load_kernel(target, "array.gathering.reverse_sequences", T=op.seq_lengths.dtype)

    def bind(tape: TapeWriter, input: Buffer, seq_lengths: Buffer, out: Buffer) -> None:
        batch, sequence = op.axes(input.rank)
        leading = input.shape[: max(batch, sequence) + 1]
        strides, slice_size = row_major_strides(leading), prod(input.shape[len(leading) :])
        tape.call(
            kernel,
            slice_size and prod(leading),
            slice_size,
            f"seq_lengths holds {{}}, which is outside [0, {leading[sequence]}]",
            source=input,
            lengths=seq_lengths,
            out=out,
            batches=leading[batch],
            batch_stride=strides[batch],
            steps=leading[sequence],
            step_stride=strides[sequence],
            slice_bytes=slice_size * input.dtype.itemsize,
        )

    return bind


@lowers(ops.Where)
def count_first(op: ops.Where, target: Target) -> Operation:
    flags = op.condition if op.condition.dtype == bool else ops.NotEqual(op.condition, 0)
    return CountedWhere(flags, ops.Sum(ops.Cast(ops.Reshape(flags, [-1]), DstT=np.int64), 0))


@binds(CountedWhere)
def where(op: CountedWhere, target: Target) -> Bind:
    kernel = load_kernel(target, "array.gathering.where")

    def bind(tape: TapeWriter, condition: Buffer, count: Buffer, index: Buffer) -> None:
        rows, rank = index.shape
        sizes = list(condition.shape)
        tape.call(
            kernel,
            1,
            condition.count,
            flags=condition,
            count=condition.count,
            sizes=sizes,
            rank=rank,
            rows=rows,
            out=index,
        )

    return bind
