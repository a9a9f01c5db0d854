"""Fused attention. Its heads are read and written in place; only keys and values are packed."""

from math import prod

import numpy as np

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.attention import Attention
from graphops.steps.buffers import Buffer, View, layout_table
from graphops.steps.views.movement import clear, contiguous, copy_across
from ops_registry.core import Spec

_BLOCK_ROWS = 48  # at most, since the kernel has scratch for no more
_MULTIPLIES_PER_NANOSECOND = 32
_NANOSECONDS_PER_SCORE = 1
_TERMS = ("scale", "bias", "visible", "filler", "gate", "blank")


@binds(Attention)
def attention(op: Attention, target: Target) -> Bind:
    narrow, breadth = target.with_narrow_panels(), (op.output.spec.shape or (None,))[-1] or 0
    if 0 < breadth % target.panel_width(op.output.dtype) <= narrow.panel_width(op.output.dtype):
        target = narrow  # The values would leave half of their last panel empty.
    kernel, width = load_kernel(target, "nn.attention.attend", T=op.output.dtype), target.panel_width(op.output.dtype)
    idle = {name: None for name in ("visible", "gate") if _is_one(getattr(op, name).spec)}
    to_matrices = np.argsort(op.output_order).tolist()

    def bind(tape: TapeWriter, queries: Buffer, keys: Buffer, values: Buffer, *rest: Buffer) -> None:
        *terms, out = rest
        left, right = queries.view().transposed(op.query_order), keys.view().transposed(op.key_order)
        mixed, result = values.view().transposed(op.value_order), out.view().transposed(to_matrices)
        batch, (rows, breadth), (length, depth) = (
            result.shape[:-2],
            result.shape[-2:],
            (mixed.shape[-2], left.shape[-1]),
        )
        if not length or not out.count:
            clear(tape, out)
            return
        if left.strides[-1] != 1:
            left = contiguous(tape, left).view()
        distinct = max([right.shape[-1], *(term.shape[-1] for term in terms[:4] if term.shape)])
        operands = {
            "queries": left,
            "keys": _packed(tape, right.broadcast((*right.shape[:-1], length)), width),
            "values": _packed(tape, mixed, width),
            "out": result,
            **{name: term.view() for name, term in zip(_TERMS, terms, strict=True)},
        }
        strides = [view.broadcast(result.shape).strides for view in operands.values()]
        blocks = -(-rows // _BLOCK_ROWS)
        block_rows = -(-rows // blocks)
        tape.call(
            kernel,
            prod(batch) * -(-rows // block_rows),
            block_rows * length * ((depth + breadth) / _MULTIPLIES_PER_NANOSECOND + _NANOSECONDS_PER_SCORE),
            **operands | idle,
            batch=layout_table(batch, *(steps[:-2] for steps in strides)),
            pitches=[steps[-2] for steps in strides],
            steps=[steps[-1] for steps in strides],
            rows=rows,
            block_rows=block_rows,
            length=length,
            repeats=length // distinct,
            depth=depth,
            breadth=breadth,
        )

    return bind


def _is_one(term: Spec) -> bool:
    return term.has_value and bool((term.array == 1).all())


def _packed(tape: TapeWriter, matrices: View, width: int) -> View:
    """Cut matrices into panels, and return those of each as one row. What pads the last is left unwritten."""
    (*batch, depth, columns), (*strides, pitch, step) = matrices.shape, matrices.strides
    whole, spare = divmod(columns, width)
    panels = tape.allocate(matrices.buffer.dtype, (*batch, -(-columns // width), depth, width))
    target = panels.view()
    cut = matrices._replace(shape=(*batch, whole, depth, width), strides=(*strides, width * step, pitch, step))
    copy_across(tape, cut, target._replace(shape=cut.shape))
    rest = matrices._replace(shape=(*batch, depth, spare), start=matrices.start + whole * width * step)
    copy_across(tape, rest, target.along(-3, whole)._replace(shape=rest.shape))
    return panels.view((*batch, 1, prod(panels.shape[-3:])))
