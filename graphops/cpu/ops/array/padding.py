"""MirrorPadGrad and MatrixBandPart, the padding ops that need more than strided copies."""

from math import prod

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.steps.buffers import Buffer, layout_table
from graphops.steps.views.movement import block_of, clear
from graphops.steps.views.padding import reflections
from ops_registry import Operation, ops


@binds(ops.MirrorPadGrad)
def mirror_pad_grad(op: ops.MirrorPadGrad, target: Target) -> Bind:
    kernel = load_kernel(target, "array.scattering.accumulate", combine="AddV2", T=op.input.dtype)

    def bind(tape: TapeWriter, input: Buffer, paddings: Buffer, out: Buffer) -> None:
        corner, sums = paddings.integers[::2], tape.allocate(input.dtype, input.shape)
        tape.copy(input.view(), sums.view())
        for border, mirrored in reflections(op, sums, corner, out.shape):
            layout = layout_table(border.shape, border.strides, mirrored.strides)
            tape.call(kernel, prod(border.shape), source=border, target=mirrored, layout=layout)
        tape.assign(out, block_of(sums, corner, out.shape))

    return bind


@binds(ops.MatrixBandPart)
def band_part(op: Operation, target: Target) -> Bind:
    kernel = load_kernel(target, "array.filling.band")

    def bind(tape: TapeWriter, input: Buffer, num_lower: Buffer, num_upper: Buffer, out: Buffer) -> None:
        rows, columns = input.shape[-2:]
        (lower,), (upper,) = num_lower.integers, num_upper.integers
        clear(tape, out)
        tape.call(
            kernel,
            columns and input.count // columns,
            columns,
            source=input,
            out=out,
            rows=rows,
            columns=columns,
            lower=rows if lower < 0 else lower,
            upper=columns if upper < 0 else upper,
            itemsize=input.dtype.itemsize,
        )

    return bind
