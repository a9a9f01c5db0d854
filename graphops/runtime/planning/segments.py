"""Segments, the runs of nodes that a program's steps stand for, and the kind that runs in Python."""

from collections.abc import Mapping, Sequence

import numpy as np

from graphops.internal_ops.state import HasValue
from graphops.runtime.context import Runner
from graphops.runtime.planning.references import Reference, check_promise
from graphops.runtime.state.values import MissingValue, State
from ops_registry import GraphOpsError, Operation, ResourceExhaustedError, Tensor, ops
from ops_registry.core import Array
from ops_registry.core.assets import assets_in
from ops_registry.core.limits.deadline import check_deadline


def constant_value(op: ops.Const) -> Array:
    """Return a constant's elements in row-major order."""
    try:
        return np.asarray(op.value.array, order="C")
    except MemoryError:
        raise op.origin.blame(ResourceExhaustedError(f"there is no memory for {op.output.spec}")) from None
    except GraphOpsError as error:
        raise op.origin.blame(error) from None


class Nodes:
    """Nodes in the order they run, from `inputs` to `outputs`."""

    def __init__(self, operations: Sequence[Operation], inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self.operations, self.inputs, self.outputs = operations, inputs, outputs
        read = dict.fromkeys(tensor for op in operations for tensor in op.input_tensors)
        unlisted = read.keys() - set(inputs)
        self.constants = {t: constant_value(t.op) for t in read if t in unlisted and isinstance(t.op, ops.Const)}


class PythonSegment(Nodes):
    """Nodes that run one by one: on a runner of their own, or else on their NumPy reference.

    A result may be a view of an input.
    """

    takes_missing_values = False

    def __init__(
        self,
        operations: Sequence[Operation],
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        runners: Mapping[Operation, Runner],
    ) -> None:
        super().__init__(operations, inputs, outputs)
        last_readers = {tensor: op for op in operations for tensor in op.input_tensors}
        self.runners: dict[Operation, Runner] = {op: runners.get(op) or Reference(op) for op in operations}
        self._finished: dict[Operation, list[Tensor]] = {op: [] for op in operations}
        for tensor in last_readers.keys() - set(outputs):
            self._finished[last_readers[tensor]].append(tensor)

    def run(self, arrays: Sequence[Array], state: State) -> list[Array]:
        values = self.constants | dict(zip(self.inputs, arrays, strict=True))
        with assets_in(state.assets):
            for op, runner in self.runners.items():
                check_deadline()
                results = runner([values[tensor] for tensor in op.input_tensors], state)
                for tensor, result in zip(op.output_tensors, results, strict=True):
                    check_promise(tensor.spec, result, op)
                    values[tensor] = result
                for tensor in self._finished[op]:
                    del values[tensor]
        return [values[tensor] for tensor in self.outputs]


class ValueQuery(PythonSegment):
    """The segment of a HasValue node, which alone may be given a variable that has no value."""

    takes_missing_values = True

    def __init__(self, op: HasValue) -> None:
        super().__init__([op], op.input_tensors, op.output_tensors, {op: _has_value})


def _has_value(inputs: Sequence[Array], state: State) -> list[Array]:
    return [np.array(not isinstance(inputs[0], MissingValue))]
