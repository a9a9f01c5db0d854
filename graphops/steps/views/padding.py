"""Binders for padding, and for moving blocks between space, depth and batch: a few strided copies each."""

from collections.abc import Iterator, Sequence
from math import prod

from graphops.steps.buffers import Buffer, View
from graphops.steps.dispatch import without_kernels
from graphops.steps.views.movement import block_of, spread
from graphops.steps.writer import Writer
from ops_registry import Operation, ops
from ops_registry.array.blocks import DepthBlocks
from ops_registry.array.filling import zero_of
from ops_registry.array.padding import Mirroring
from ops_registry.core.sizes import guard_if_equal


def _layers(outer: Buffer, corner: Sequence[int], inner: Sequence[int]) -> Iterator[tuple[int, View, int, int]]:
    """Peel the border off a block, axis by axis: yield the axis, what is left, and the block's bounds along it."""
    view = outer.view()
    for axis, (start, size) in enumerate(zip(corner, inner, strict=True)):
        if not guard_if_equal(size, outer.shape[axis]):
            yield axis, view, start, start + size
            view = view.along(axis, slice(start, start + size))


def _surround(tape: Writer, input: Buffer, corner: Sequence[int], value: Buffer, out: Buffer) -> None:
    if all(map(guard_if_equal, input.shape, out.shape)):
        out.share(input)
        return
    for axis, view, start, stop in _layers(out, corner, input.shape):
        spread(tape, value, view.along(axis, slice(start)))
        spread(tape, value, view.along(axis, slice(stop, None)))
    tape.copy(input.view(), block_of(out, corner, input.shape))


@without_kernels(ops.PadV2)
def pad(op: Operation, tape: Writer, input: Buffer, paddings: Buffer, value: Buffer, out: Buffer) -> None:
    _surround(tape, input, paddings.integers[::2], value, out)


def reflections(op: Mirroring, outer: Buffer, corner: Sequence[int], inner: Sequence[int]) -> list[tuple[View, View]]:
    """Return each piece of the border, from the outside in, with the elements that it mirrors."""
    pairs = []
    for axis, view, start, stop in _layers(outer, corner, inner):
        backwards = view.along(axis, slice(None, None, -1))
        for side, width in ((view, start), (backwards, outer.shape[axis] - stop)):
            mirrored = side.along(axis, slice(width + op.skipped, 2 * width + op.skipped))
            pairs.append((side.along(axis, slice(width)), mirrored.along(axis, slice(None, None, -1))))
    return pairs


@without_kernels(ops.MirrorPad)
def mirror_pad(op: Mirroring, tape: Writer, input: Buffer, paddings: Buffer, out: Buffer) -> None:
    corner = paddings.integers[::2]
    tape.copy(input.view(), block_of(out, corner, input.shape))
    for border, mirrored in reversed(reflections(op, out, corner, input.shape)):
        tape.copy(mirrored, border)


@without_kernels(DepthBlocks)
def depth_blocks(op: DepthBlocks, tape: Writer, input: Buffer, out: Buffer) -> None:
    """Each letter is an axis: `y` and `x` are the row and the column within a block."""
    wide, deep = ("NHyWxC", "NHWyxC") if op.data_format == "NHWC" else ("NCHyWx", "NyxCHW")
    deepens = isinstance(op, ops.SpaceToDepth)
    sizes = dict(zip(op.data_format, (out if deepens else input).shape, strict=True))
    sizes |= {"y": op.block_size, "x": op.block_size, "C": sizes["C"] // op.block_size**2}
    before, after = (wide, deep) if deepens else (deep, wide)
    view = input.view([sizes[letter] for letter in before])
    tape.assign(out, view.transposed([before.index(letter) for letter in after]))


def _as_batches(buffer: Buffer, block: Sequence[int]) -> View:
    """Return the elements in SpaceToBatchND's order: the position within a block, the batch, then the block."""
    count = len(block)
    split = [part for size, side in zip(buffer.shape[1:], block, strict=False) for part in (size // side, side)]
    view = buffer.view([buffer.shape[0], *split, prod(buffer.shape[1 + count :])])
    return view.transposed([*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2)])


def _with_margins(tape: Writer, inner: Buffer, margins: Buffer) -> tuple[Buffer, list[int]]:
    """Allocate room for `inner` and margins along the axes after its first. Return it, and where `inner` starts."""
    widths = [0, 0, *margins.integers]
    widths += [0] * (2 * inner.rank - len(widths))
    shape = [sum(parts) for parts in zip(widths[::2], inner.shape, widths[1::2], strict=True)]
    return tape.allocate(inner.dtype, shape), widths[::2]


@without_kernels(ops.SpaceToBatchND)
def space_to_batch(op: Operation, tape: Writer, input: Buffer, block: Buffer, paddings: Buffer, out: Buffer) -> None:
    padded, corner = _with_margins(tape, input, paddings)
    _surround(tape, input, corner, tape.constant(zero_of(input.dtype)), padded)
    tape.assign(out, _as_batches(padded, block.integers))


@without_kernels(ops.BatchToSpaceND)
def batch_to_space(op: Operation, tape: Writer, input: Buffer, block: Buffer, crops: Buffer, out: Buffer) -> None:
    whole, corner = _with_margins(tape, out, crops)
    batches = _as_batches(whole, block.integers)
    tape.copy(input.view(batches.shape), batches)
    tape.assign(out, block_of(whole, corner, out.shape))
