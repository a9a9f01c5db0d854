"""Reductions, scans, and reductions by segment."""

from math import prod

import numpy as np

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.fusion.fusible import FEW_TERMS
from graphops.steps.binders.reductions import FORMULAS, as_number, reduced_axes
from graphops.steps.buffers import Buffer, layout_table, row_major_strides
from graphops.steps.views.movement import contiguous
from ops_registry import ops
from ops_registry.core import dtypes
from ops_registry.core.dtypes import DType
from ops_registry.core.sizes import guard_if_equal, guard_if_less, minimum
from ops_registry.math.reductions import Extreme, Reduction
from ops_registry.math.scans import Scan
from ops_registry.math.segments import UnsortedSegmentReduction

_SEGMENT_COLUMNS = 1024


def _in_double_precision(dtype: DType) -> DType:
    if dtypes.is_in(dtype, dtypes.INEXACT):
        return np.dtype(np.complex128 if dtype.kind == "c" else np.float64)
    return dtype


def _accumulator(op: Reduction, element: DType) -> DType:
    if isinstance(op, Extreme):
        return element
    if isinstance(op, ops.Mean) and element.kind in "iu":
        return np.dtype(f"{element.kind}8")
    return _in_double_precision(element)


@binds(Reduction)
def reduce(op: Reduction, target: Target) -> Bind:
    element = as_number(op.input.dtype)
    identity = np.array(op.identity, _accumulator(op, element))
    formulas = {"combine": FORMULAS[op.ufunc], "finish": "Mean" if isinstance(op, ops.Mean) else "Total"}
    kernel = load_kernel(target, "math.reductions.reduce", **formulas, T=element, A=identity.dtype)

    def bind(tape: TapeWriter, input: Buffer, axis: Buffer, out: Buffer) -> None:
        reduced = reduced_axes(input.rank, axis)
        has_few_terms = reduced == {input.rank - 1} and guard_if_less(input.shape[-1], FEW_TERMS + 1)
        if has_few_terms and input.shape[-1] > 1:  # Then a lane takes a row.
            input, reduced = contiguous(tape, input.view((out.count, input.shape[-1])).transposed([1, 0])), {0}
        shape, strides = input.shape, row_major_strides(input.shape)
        groups = [[a for a in range(input.rank) if (a in reduced) == side] for side in (False, True)]
        kept, combined = (layout_table([shape[a] for a in group], [strides[a] for a in group]) for group in groups)
        terms = prod(shape[a] for a in reduced)
        if guard_if_equal(terms, 1):
            out.share(input)
            return
        tape.call(
            kernel,
            out.count,
            terms / 4,
            x=input,
            out=out,
            identity=tape.constant(identity),
            kept=kept,
            combined=combined,
            terms=terms,
        )

    return bind


@binds(Scan)
def scan(op: Scan, target: Target) -> Bind:
    identity = np.array(op.ufunc.identity, _in_double_precision(op.x.dtype))
    kernel = load_kernel(target, "math.reductions.scan", combine=FORMULAS[op.ufunc], T=op.x.dtype, A=identity.dtype)

    def bind(tape: TapeWriter, x: Buffer, axis: Buffer, out: Buffer) -> None:
        length, *inner = x.shape[axis.integer("axis") :]
        tape.call(
            kernel,
            length and x.count // length,
            length,
            x=x,
            out=out,
            identity=tape.constant(identity),
            length=length,
            inner=prod(inner),
            exclusive=op.exclusive,
            reverse=op.reverse,
        )

    return bind


@binds(UnsortedSegmentReduction)
def reduce_segments(op: UnsortedSegmentReduction, target: Target) -> Bind:
    wide = _in_double_precision(op.data.dtype)
    identity = np.array(op.identity, wide)
    kernel = load_kernel(
        target,
        "math.reductions.reduce_segments",
        combine=FORMULAS[op.ufunc],
        T=op.data.dtype,
        A=wide,
        X=op.segment_ids.dtype,
    )

    def bind(tape: TapeWriter, data: Buffer, ids: Buffer, num_segments: Buffer, out: Buffer) -> None:
        segments, width = out.shape[0], prod(out.shape[1:])
        tape.call(
            kernel,
            -(-width // _SEGMENT_COLUMNS) if data.count or out.count else 0,
            (ids.count + segments) * minimum(width, _SEGMENT_COLUMNS),
            f"segment_ids holds {{}}, which is not below {segments}",
            data=data,
            ids=ids,
            totals=out if wide == out.dtype else tape.allocate(wide, out.shape),
            out=out,
            identity=tape.constant(identity),
            rows=ids.count,
            width=width,
            segments=segments,
            block=_SEGMENT_COLUMNS,
        )

    return bind
