"""Running a lowered computation on its nodes' NumPy references, which unlike a program needs no native code."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphops.internal_ops.computation import Computation
from graphops.internal_ops.control_flow import LoweredControlFlow, LoweredIf, LoweredLoop
from graphops.internal_ops.shape_check import Check
from graphops.internal_ops.state import HasValue
from graphops.runtime.planning.references import Reference
from graphops.runtime.planning.segments import constant_value
from graphops.runtime.state.values import MissingValue, State
from ops_registry import Operation, ops
from ops_registry.control.functional import truth
from ops_registry.core import Array, Spec
from ops_registry.core.assets import assets_in
from ops_registry.core.inference import infer_outputs
from ops_registry.core.limits.deadline import check_deadline


def has_reference(op: Operation) -> bool:
    return type(op).reference is not Operation.reference


def can_interpret(computation: Computation) -> bool:
    return all(
        all(map(can_interpret, op.subgraphs.values()))
        if isinstance(op, LoweredControlFlow)
        else has_reference(op) or isinstance(op, Check | HasValue)
        for op in computation.operations()
    )


class Interpreter:
    """Stands in for the program of a computation that it `can_interpret`."""

    def __init__(self, computation: Computation) -> None:
        self._computation, operations = computation, computation.operations()
        self._operations = [op for op in operations if not isinstance(op, ops.Const)]
        self._constants = {op.output: constant_value(op) for op in operations if isinstance(op, ops.Const)}
        self._subgraphs = {
            (op, name): Interpreter(subgraph)
            for op in operations
            if isinstance(op, LoweredControlFlow)
            for name, subgraph in op.subgraphs.items()
        }

    def run(self, arrays: Sequence[Array], state: State) -> list[Array]:
        with assets_in(state.assets):
            return list(map(_present, self._outputs(arrays, state)))

    def _outputs(self, arrays: Sequence[Any], state: State) -> list[Any]:
        """A variable that has no value may pass through, as long as no node reads it."""
        values = self._constants | dict(zip(self._computation.inputs, arrays, strict=True))
        for op in self._operations:
            check_deadline()
            results = self._results(op, [values[tensor] for tensor in op.input_tensors], state)
            values.update(zip(op.output_tensors, results, strict=True))
        return [values[tensor] for tensor in self._computation.outputs]

    def _results(self, op: Operation, inputs: list[Any], state: State) -> list[Any]:
        match op:
            case LoweredLoop():
                return self._loop(op, inputs, state)
            case LoweredIf():
                flags = zip(op.subgraphs, [*op.conditions(inputs), True], strict=True)
                name = next(name for name, flag in flags if _is_true(flag))
                return self._subgraphs[op, name]._outputs(op.captured(name, inputs), state)
            case HasValue():
                return [np.array(not isinstance(inputs[0], MissingValue))]
            case Check():
                infer_outputs(op.checked, [Spec(array.dtype, array.shape, array) for array in map(_present, inputs)])
                return []
        return Reference(op)(list(map(_present, inputs)), state)

    def _loop(self, op: LoweredLoop, inputs: list[Any], state: State) -> list[Any]:
        carried = inputs[: len(op.output_tensors)]
        while True:
            flag, *changed = self._subgraphs[op, "test"]._outputs([*carried, *op.captured("test", inputs)], state)
            for position, value in zip(op.changed_by_test, changed, strict=True):
                carried[position] = value
            if not _is_true(flag):
                return carried
            carried = self._subgraphs[op, "body"]._outputs([*carried, *op.captured("body", inputs)], state)


def _present(value: Array | MissingValue) -> Array:
    if isinstance(value, MissingValue):
        raise value.error()
    return value


def _is_true(flag: Any) -> bool:
    return truth(np.asarray(_present(flag)))
