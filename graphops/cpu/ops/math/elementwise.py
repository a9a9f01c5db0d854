"""Elementwise ops and groups of them, whose kernels are made from a fusion IR."""

from collections.abc import Sequence

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.fusion.groups import Fused, Group
from graphops.steps.binders.elementwise import ZERO_DIVISOR, equality_binder, single_op_binder
from graphops.steps.buffers import Buffer, View
from graphops.steps.iteration import Reading, arrange
from graphops.steps.views.movement import contiguous
from ops_registry import Operation, ops
from ops_registry.core import dtypes
from ops_registry.math.division import Division
from ops_registry.math.elementwise import Elementwise
from ops_registry.math.logic import Equality
from ops_registry.nn.softmax import SoftmaxOp


@binds(Fused)
def fused(op: Fused, target: Target) -> Bind:
    return _group_binder(op.group, target)


@binds(Elementwise, SoftmaxOp)
def elementwise(op: Operation, target: Target) -> Bind:
    return single_op_binder(op, lambda group: _group_binder(group, target))


def _group_binder(group: Group, target: Target) -> Bind:
    kernel = load_kernel(target, "math.elementwise.fused_kernel", fusion=group.text)
    names = [f"pointer{number}" for number in range(len(group.sources) + len(group.fusion.results))]

    def bind(tape: TapeWriter, inputs: Sequence[Buffer], outputs: Sequence[Buffer]) -> None:
        for call in arrange(group, tuple([buffer.shape for buffer in inputs])):
            pointers = [
                _operand(tape, inputs, reading) if reading else tape.allocate(inputs[source.input].dtype, call.domain)
                for source, reading in zip(group.sources, call.readings, strict=True)
            ]
            for out, scratch in zip(outputs, call.scratch, strict=False):
                pointers.append(out if scratch is None else tape.allocate(out.dtype, scratch))
            tape.call(
                kernel,
                -(-call.positions // call.grain),
                call.cost,
                axes=call.axes,
                grain=call.grain,
                count=call.positions,
                **dict(zip(names, pointers, strict=True)),
            )

    return bind


def _operand(tape: TapeWriter, inputs: Sequence[Buffer], reading: Reading) -> Buffer | View:
    buffer = inputs[reading.input]
    if reading.gathered:
        return contiguous(tape, View(buffer, *reading.gathered, reading.start))
    return View(buffer, (), (), reading.start) if reading.start else buffer


@binds(Equality)
def equality(op: Equality, target: Target) -> Bind:
    return equality_binder(op, elementwise(op, target))


@binds(Division)
def division(op: Division, target: Target) -> Bind:
    return _checking_y(op, target, "IsZero", ZERO_DIVISOR)


@binds(ops.Pow)
def power(op: ops.Pow, target: Target) -> Bind:
    return _checking_y(op, target, "IsNegative", "y holds {}, and integers cannot be raised to a negative power")


def _checking_y(op: Division | ops.Pow, target: Target, condition: str, message: str) -> Bind:
    apply = elementwise(op, target)
    if not dtypes.is_in(op.y.dtype, dtypes.INTEGERS):
        return apply
    refuse = load_kernel(target, "math.elementwise.refuse", condition=condition, X=op.y.dtype)

    def bind(tape: TapeWriter, x: Buffer, y: Buffer, z: Buffer) -> None:
        tape.call(refuse, y.count if z.count else 0, 1, message, x=y)
        apply(tape, x, y, z)

    return bind
