"""Reductions, and softmax."""

from math import prod

import numpy as np

from graphops.cpu.binders.table import Bind, binds
from graphops.cpu.buffers import Buffer, layout_table, row_major_strides
from graphops.cpu.loader import load_kernel
from graphops.cpu.target import Target
from graphops.cpu.writer import TapeWriter
from ops_registry import ops
from ops_registry.core import dtypes


@binds(ops.Sum)
def total(op: ops.Sum, target: Target) -> Bind:
    dtype = op.input.dtype
    parts = (2,) if dtype.kind == "c" else ()  # The two parts of a complex number are summed apart.
    element = np.finfo(dtype).dtype if parts else dtype
    accumulator = np.dtype(np.float64) if dtypes.is_in(element, dtypes.FLOATS) else element
    kernel = load_kernel(target, "reductions.reduce", combine="AddV2", T=element, A=accumulator)
    zero = np.zeros((), accumulator)

    def bind(tape: TapeWriter, input: Buffer, axis: Buffer, out: Buffer) -> None:
        shape = input.shape + parts
        strides, reduced = row_major_strides(shape), {position % input.rank for position in axis.integers}
        groups = [[a for a in range(len(shape)) if (a in reduced) == side] for side in (False, True)]
        kept, combined = (layout_table([shape[a] for a in group], [strides[a] for a in group]) for group in groups)
        outputs, terms = (prod(shape[a] for a in group) for group in groups)
        tape.call(
            kernel,
            outputs,
            terms,
            x=input,
            out=out,
            identity=tape.constant(zero),
            kept=kept,
            combined=combined,
            terms=terms,
        )

    return bind


@binds(ops.Softmax)
def softmax(op: ops.Softmax, target: Target) -> Bind:
    kernel = load_kernel(target, "reductions.softmax", T=op.logits.dtype)

    def bind(tape: TapeWriter, logits: Buffer, out: Buffer) -> None:
        width = logits.shape[-1]
        tape.call(kernel, width and logits.count // width, width, logits=logits, out=out, width=width)

    return bind
