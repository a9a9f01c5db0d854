"""Ops that only move elements: views where the order allows it, and strided copies elsewhere."""

from graphops.cpu.binders.table import without_kernels
from graphops.cpu.buffers import Buffer
from graphops.cpu.writer import TapeWriter
from ops_registry import Operation, ops
from ops_registry.shaping import Reshaping


@without_kernels(Reshaping)
def reshape(op: Operation, tape: TapeWriter, data: Buffer, *rest: Buffer) -> None:
    rest[-1].share(data)


@without_kernels(ops.Fill)
def fill(op: Operation, tape: TapeWriter, dims: Buffer, value: Buffer, out: Buffer) -> None:
    tape.assign(out, value.view(()).broadcast(out.shape))


@without_kernels(ops.BroadcastTo)
def broadcast_to(op: Operation, tape: TapeWriter, input: Buffer, shape: Buffer, out: Buffer) -> None:
    tape.assign(out, input.view().broadcast(out.shape))


@without_kernels(ops.Tile)
def tile(op: Operation, tape: TapeWriter, input: Buffer, multiples: Buffer, out: Buffer) -> None:
    spaced = [length for size in input.shape for length in (1, size)]
    repeated = tuple(length for pair in zip(multiples.integers, input.shape, strict=True) for length in pair)
    tape.assign(out, input.view(spaced).broadcast(repeated))


@without_kernels(ops.Transpose)
def transpose(op: Operation, tape: TapeWriter, x: Buffer, perm: Buffer, y: Buffer) -> None:
    tape.assign(y, x.view().transposed(perm.integers))


@without_kernels(ops.ReverseV2)
def reverse(op: Operation, tape: TapeWriter, tensor: Buffer, axis: Buffer, out: Buffer) -> None:
    view = tensor.view()
    for position in axis.integers:
        view = view.along(position, slice(None, None, -1))
    tape.assign(out, view)


@without_kernels(ops.StridedSlice)
def strided_slice(
    op: ops.StridedSlice, tape: TapeWriter, input: Buffer, begin: Buffer, end: Buffer, strides: Buffer, out: Buffer
) -> None:
    tape.assign(out, input.view().indexed(op.key(input.rank, begin.integers, end.integers, strides.integers)))


@without_kernels(ops.ConcatV2)
def concat(op: Operation, tape: TapeWriter, values: tuple[Buffer, ...], axis: Buffer, out: Buffer) -> None:
    position, whole, start = axis.integer("axis"), out.view(), 0
    for value in values:
        stop = start + value.shape[position]
        tape.copy(value.view(), whole.along(position, slice(start, stop)))
        start = stop


@without_kernels(ops.Pack)
def pack(op: ops.Pack, tape: TapeWriter, values: tuple[Buffer, ...], out: Buffer) -> None:
    whole = out.view()
    for index, value in enumerate(values):
        tape.copy(value.view(), whole.along(op.axis, index))


@without_kernels(ops.Unpack)
def unpack(op: ops.Unpack, tape: TapeWriter, value: Buffer, parts: tuple[Buffer, ...]) -> None:
    whole = value.view()
    for index, part in enumerate(parts):
        tape.assign(part, whole.along(op.axis, index))


@without_kernels(ops.Split)
def split(op: Operation, tape: TapeWriter, axis: Buffer, value: Buffer, parts: tuple[Buffer, ...]) -> None:
    position, whole = axis.integer("axis"), value.view()
    length = parts[0].shape[position]
    for index, part in enumerate(parts):
        tape.assign(part, whole.along(position, slice(index * length, (index + 1) * length)))
