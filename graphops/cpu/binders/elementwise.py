"""Elementwise ops, which share one kernel and differ in their formula."""

import numpy as np

from graphops.cpu.binders.table import Bind, binds
from graphops.cpu.buffers import Buffer, layout_table
from graphops.cpu.loader import load_kernel
from graphops.cpu.target import Target
from graphops.cpu.writer import TapeWriter
from ops_registry import Operation, ops
from ops_registry.core import dtypes
from ops_registry.division import Division
from ops_registry.elementwise import Elementwise
from ops_registry.logic import Equality, broadcasts


@binds(Elementwise)
def elementwise(op: Operation, target: Target) -> Bind:
    x, y, z = (op.input_tensors * 3)[:3]
    result = op.output_tensors[0].dtype
    kernel = load_kernel(target, "elementwise.apply", formula=op.type, X=x.dtype, Y=y.dtype, Z=z.dtype, R=result)

    def bind(tape: TapeWriter, *buffers: Buffer) -> None:
        *inputs, out = buffers
        x, y, z = (inputs * 3)[:3]
        if all(buffer.shape == out.shape for buffer in inputs):
            layout = layout_table([out.count], [1], [1], [1])
        else:
            layout = layout_table(out.shape, *(buffer.view().broadcast(out.shape).strides for buffer in (x, y, z)))
        tape.call(kernel, out.count, x=x, y=y, z=z, out=out, layout=layout)

    return bind


@binds(Equality)
def equality(op: Equality, target: Target) -> Bind:
    compare = elementwise(op, target)

    def bind(tape: TapeWriter, x: Buffer, y: Buffer, z: Buffer) -> None:
        if broadcasts(x.shape, y.shape):
            compare(tape, x, y, z)
        else:
            tape.assign(z, tape.constant(np.array(op.if_unequal)).view())

    return bind


@binds(Division)
def division(op: Division, target: Target) -> Bind:
    return _checking_y(op, target, "IsZero", "y holds {}, and integers cannot be divided by zero")


@binds(ops.Pow)
def power(op: ops.Pow, target: Target) -> Bind:
    return _checking_y(op, target, "IsNegative", "y holds {}, and integers cannot be raised to a negative power")


def _checking_y(op: Division | ops.Pow, target: Target, condition: str, message: str) -> Bind:
    apply = elementwise(op, target)
    if not dtypes.is_in(op.y.dtype, dtypes.INTEGERS):
        return apply
    refuse = load_kernel(target, "elementwise.refuse", condition=condition, X=op.y.dtype)

    def bind(tape: TapeWriter, x: Buffer, y: Buffer, z: Buffer) -> None:
        tape.call(refuse, y.count if z.count else 0, 1, message, x=y)
        apply(tape, x, y, z)

    return bind
