"""The device-independent part of binding elementwise ops."""

from collections.abc import Callable

import numpy as np

from graphops.internal_ops.fusion.groups import Group, GroupInput, describe, operands_of
from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import Bind
from graphops.steps.writer import Writer
from ops_registry import Operation
from ops_registry.core.tensor import positions_of
from ops_registry.math.logic import Equality, broadcasts

ZERO_DIVISOR = "y holds {}, and integers cannot be divided by zero"


def single_op_binder(op: Operation, group_binder: Callable[[Group], Bind]) -> Bind:
    """Bind an op that was not fused as a group of one, with the device's binder for fused groups."""
    sources = list(map(GroupInput, positions_of(operands_of([op]), op.input_tensors)))
    bind_group = group_binder(describe([op], sources, op.output_tensors))
    return lambda tape, *buffers: bind_group(tape, buffers[:-1], buffers[-1:])


def equality_binder(op: Equality, compare: Bind) -> Bind:
    """Bind Equal or NotEqual, whose result is a constant if the operands' shapes do not broadcast."""

    def bind(tape: Writer, x: Buffer, y: Buffer, z: Buffer) -> None:
        if broadcasts(x.shape, y.shape):
            compare(tape, x, y, z)
        else:
            tape.assign(z, tape.constant(np.array(op.if_unequal)).view())

    return bind
