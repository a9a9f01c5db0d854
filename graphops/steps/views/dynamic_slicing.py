"""The binders of XLA's dynamic slices: a view of a block, and a copy whose block is then overwritten.

A ConcatPrefix finds the tensor that such an update starts from.
"""

from graphops.internal_ops.shaping import ConcatPrefix
from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import without_kernels
from graphops.steps.views.movement import block_of
from graphops.steps.writer import Writer
from ops_registry import Operation, ops
from ops_registry.array.dynamic_slicing import clamped


@without_kernels(ops.XlaDynamicSlice)
def dynamic_slice(op: Operation, tape: Writer, input: Buffer, starts: Buffer, sizes: Buffer, out: Buffer) -> None:
    tape.assign(out, block_of(input, clamped(starts.integers, out.shape, input.shape), out.shape))


@without_kernels(ops.XlaDynamicUpdateSlice)
def dynamic_update(op: Operation, tape: Writer, input: Buffer, update: Buffer, starts: Buffer, out: Buffer) -> None:
    tape.copy(input.view(), out.view())
    tape.copy(update.view(), block_of(out, clamped(starts.integers, update.shape, out.shape), update.shape))


@without_kernels(ConcatPrefix)
def concat_prefix(op: ConcatPrefix, tape: Writer, joined: Buffer, first: Buffer, out: Buffer) -> None:
    is_first = out.shape[op.axis] == first.shape[op.axis]
    tape.assign(out, first.view() if is_first else block_of(joined, [0] * out.rank, out.shape))
