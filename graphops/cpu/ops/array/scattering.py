"""Scatters: one kernel checks the indices and turns them into rows, and another writes those rows."""

from math import prod

import numpy as np

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.steps.binders.indexing import outside
from graphops.steps.buffers import Buffer
from graphops.steps.views.movement import clear
from ops_registry import Operation, ops
from ops_registry.array.scattering import TensorScatter, TensorScatterDiv, TensorScatterMul
from ops_registry.core.dtypes import DType

_FORMULAS: dict[type[Operation], str] = {
    ops.TensorScatterMax: "Maximum",
    ops.TensorScatterMin: "Minimum",
    TensorScatterMul: "Mul",
}


def _formula(op: Operation, dtype: DType) -> str:
    """Return the formula that combines a slice with its update."""
    if isinstance(op, TensorScatterDiv):
        return "TruncateDiv" if dtype.kind in "iu" else "RealDiv"
    return _FORMULAS.get(type(op), "LogicalOr" if dtype.kind == "b" else "AddV2")


def _scatter(op: ops.ScatterNd | TensorScatter, target: Target) -> Bind:
    locate, dtype = load_kernel(target, "array.scattering.find_rows", T=op.indices.dtype), op.updates.dtype
    if adds := not isinstance(op, ops.TensorScatterUpdate):
        write = load_kernel(target, "array.scattering.add_rows", combine=_formula(op, dtype), T=dtype)
    else:
        write = load_kernel(target, "array.scattering.replace_rows")

    def bind(tape: TapeWriter, indices: Buffer, updates: Buffer, out: Buffer) -> None:
        if not updates.count:
            return
        count, depth = prod(indices.shape[:-1]), indices.shape[-1]
        limits, rows = out.shape[:depth], tape.allocate(np.dtype(np.int64), [count])
        tape.call(locate, count, depth, outside(limits), indices=indices, limits=list(limits), depth=depth, rows=rows)
        width = (updates.count if adds else updates.nbytes) // count
        tape.call(write, count, updates.count // count, rows=rows, updates=updates, out=out, width=width)

    return bind


@binds(ops.ScatterNd)
def scatter_nd(op: ops.ScatterNd, target: Target) -> Bind:
    scatter = _scatter(op, target)

    def bind(tape: TapeWriter, indices: Buffer, updates: Buffer, shape: Buffer, out: Buffer) -> None:
        clear(tape, out)
        scatter(tape, indices, updates, out)

    return bind


@binds(TensorScatter)
def tensor_scatter(op: TensorScatter, target: Target) -> Bind:
    scatter = _scatter(op, target)

    def bind(tape: TapeWriter, tensor: Buffer, indices: Buffer, updates: Buffer, out: Buffer) -> None:
        tape.copy(tensor.view(), out.view())
        scatter(tape, indices, updates, out)

    return bind


@binds(ops.InvertPermutation)
def invert_permutation(op: ops.InvertPermutation, target: Target) -> Bind:
    kernel = load_kernel(target, "array.scattering.invert", T=op.x.dtype)

    def bind(tape: TapeWriter, x: Buffer, y: Buffer) -> None:
        fault = f"x must hold each index below {x.count} once, but {{}} is outside that or repeats"
        tape.call(kernel, 1, x.count, fault, permutation=x, count=x.count, out=y)

    return bind
