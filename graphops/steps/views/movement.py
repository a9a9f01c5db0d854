"""Binders for ops that only move elements: views where the order allows it, and strided copies elsewhere."""

from collections.abc import Iterator, Sequence

from graphops.steps.buffers import Buffer, View
from graphops.steps.dispatch import without_kernels
from graphops.steps.writer import Writer
from ops_registry import Operation, ops
from ops_registry.array.filling import zero_of
from ops_registry.array.shaping import Reshaping
from ops_registry.array.slicing import Strided
from ops_registry.core.dtypes import DType
from ops_registry.core.sizes import hint_of


def spread(tape: Writer, value: Buffer, target: View) -> None:
    """Add a step that broadcasts `value` over `target`."""
    tape.copy(value.view().broadcast(target.shape), target)


def clear(tape: Writer, buffer: Buffer) -> None:
    """Add a step that fills a buffer with zeros."""
    spread(tape, tape.constant(zero_of(buffer.dtype)), buffer.view())


def zeros(tape: Writer, dtype: DType, shape: Sequence[int]) -> Buffer:
    """Return a new buffer of zeros."""
    clear(tape, buffer := tape.allocate(dtype, shape))
    return buffer


def copy_across(tape: Writer, source: View, target: View) -> None:
    """Add a step that copies. The axis along which the source is dense goes next to the last, so that tiles form."""
    outer = enumerate(zip(source.shape[:-1], source.strides, strict=False))
    adjacent = [axis for axis, (size, stride) in outer if hint_of(size) > 1 and hint_of(stride) == 1]
    if adjacent:
        order = [*(axis for axis in range(len(source.shape) - 1) if axis != adjacent[0]), adjacent[0], -1]
        source, target = source.transposed(order), target.transposed(order)
    tape.copy(source, target)


def contiguous(tape: Writer, view: View) -> Buffer:
    """Return the elements of a view in row-major order."""
    tape.assign(buffer := tape.allocate(view.buffer.dtype, view.shape), view)
    return buffer


def block_of(buffer: Buffer, corner: Sequence[int], shape: Sequence[int]) -> View:
    """Return the block of this shape that starts at `corner`."""
    return buffer.view().indexed([slice(start, start + size) for start, size in zip(corner, shape, strict=True)])


@without_kernels(Reshaping)
def reshape(op: Operation, tape: Writer, data: Buffer, *rest: Buffer) -> None:
    rest[-1].share(data)


@without_kernels(ops.Fill)
def fill(op: Operation, tape: Writer, dims: Buffer, value: Buffer, out: Buffer) -> None:
    tape.assign(out, value.view(()).broadcast(out.shape))


@without_kernels(ops.BroadcastTo)
def broadcast_to(op: Operation, tape: Writer, input: Buffer, shape: Buffer, out: Buffer) -> None:
    tape.assign(out, input.view().broadcast(out.shape))


@without_kernels(ops.Tile)
def tile(op: Operation, tape: Writer, input: Buffer, multiples: Buffer, out: Buffer) -> None:
    spaced = [length for size in input.shape for length in (1, size)]
    repeated = tuple(length for pair in zip(multiples.integers, input.shape, strict=True) for length in pair)
    tape.assign(out, input.view(spaced).broadcast(repeated))


@without_kernels(ops.Transpose)
def transpose(op: Operation, tape: Writer, x: Buffer, perm: Buffer, y: Buffer) -> None:
    view = x.view().transposed(perm.integers)
    if view.is_contiguous:
        y.share(x)
    else:
        copy_across(tape, view, y.view())


@without_kernels(ops.ReverseV2)
def reverse(op: Operation, tape: Writer, tensor: Buffer, axis: Buffer, out: Buffer) -> None:
    view = tensor.view()
    for position in axis.integers:
        view = view.along(position, slice(None, None, -1))
    tape.assign(out, view)


@without_kernels(ops.Slice)
def block(op: Operation, tape: Writer, input: Buffer, begin: Buffer, size: Buffer, out: Buffer) -> None:
    tape.assign(out, block_of(input, begin.integers, out.shape))


def _part(op: Strided, whole: Buffer, bounds: Sequence[Buffer]) -> View:
    return whole.view().indexed(op.key(whole.rank, *(bound.integers for bound in bounds)))


@without_kernels(ops.StridedSlice)
def strided_slice(op: Strided, tape: Writer, *buffers: Buffer) -> None:
    input, *bounds, out = buffers
    tape.assign(out, _part(op, input, bounds))


@without_kernels(ops.StridedSliceGrad)
def strided_slice_grad(op: Strided, tape: Writer, *buffers: Buffer) -> None:
    _, *bounds, dy, out = buffers
    clear(tape, out)
    tape.copy(dy.view(), _part(op, out, bounds))


@without_kernels(ops.TensorStridedSliceUpdate)
def strided_update(op: Strided, tape: Writer, *buffers: Buffer) -> None:
    input, *bounds, value, out = buffers
    tape.copy(input.view(), out.view())
    part = _part(op, out, bounds)
    spread(tape, value, part.broadcast((1,) * (value.rank - len(part.shape)) + part.shape))


def _sections(whole: Buffer, parts: Sequence[Buffer], axis: Buffer) -> Iterator[tuple[Buffer, View]]:
    """Yield each of `parts` with its place in `whole`, where they lie end to end along an axis."""
    position, view, start = axis.integer("axis"), whole.view(), 0
    for part in parts:
        stop = start + part.shape[position]
        yield part, view.along(position, slice(start, stop))
        start = stop


@without_kernels(ops.ConcatV2)
def concat(op: Operation, tape: Writer, values: tuple[Buffer, ...], axis: Buffer, out: Buffer) -> None:
    tape.join(list(_sections(out, values, axis)))


@without_kernels(ops.Pack)
def pack(op: ops.Pack, tape: Writer, values: tuple[Buffer, ...], out: Buffer) -> None:
    whole = out.view()
    tape.join([(value, whole.along(op.axis, index)) for index, value in enumerate(values)])


@without_kernels(ops.Unpack)
def unpack(op: ops.Unpack, tape: Writer, value: Buffer, parts: tuple[Buffer, ...]) -> None:
    whole = value.view()
    for index, part in enumerate(parts):
        tape.assign(part, whole.along(op.axis, index))


@without_kernels(ops.Split)
def split(op: Operation, tape: Writer, axis: Buffer, value: Buffer, parts: tuple[Buffer, ...]) -> None:
    for part, section in _sections(value, parts, axis):
        tape.assign(part, section)


@without_kernels(ops.SplitV)
def split_unevenly(
    op: Operation, tape: Writer, value: Buffer, sizes: Buffer, axis: Buffer, parts: tuple[Buffer, ...]
) -> None:
    split(op, tape, axis, value, parts)
