"""Making state explicit: variables and random streams become inputs, and updates become outputs.

A run therefore never writes to a variable. The Session stores the new values once it has succeeded.
"""

from bisect import bisect_right
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from graphops.rewrite.computation import Computation, Replacement
from ops_registry import Operation, Tensor, UnimplementedError, ops, placeholder
from ops_registry.core import Dims, DTypeAttr, Input, Spec, TypeVariable, attr, dtypes, output, port
from ops_registry.random import Random
from ops_registry.variables import VariableWrite


class Draw(Operation, registered=False):
    """A random op with its stream as an input, which it advances in place."""

    stream: Input = port(np.uint64)
    shape: Input = port(TypeVariable("T", dtypes.INDICES), rank=1, static=True)
    _: KW_ONLY
    distribution: str
    dtype: DTypeAttr = attr()
    output = output("dtype")

    stateful = True

    def infer(self, stream: Spec, shape: Spec) -> Dims:
        return shape.sizes


@dataclass
class StateUse:
    """The state of a computation: the inputs that stand for it, and the variables that it changes."""

    variables: dict[Tensor, ops.VarHandleOp] = field(default_factory=dict)
    streams: dict[Tensor, Random] = field(default_factory=dict)
    written: list[str] = field(default_factory=list)  # Their new values are the last outputs.


def make_state_explicit(computation: Computation) -> StateUse:
    """Rewrite a freshly pruned computation, whose graph is still in the order it was built.

    Updates happen in that order. A read sees the last update that it depends on, by data or by
    control, and all earlier ones; so one that depends on none sees the value from before the run.
    """
    order = [op for op in computation.graph if not isinstance(op, ops.Placeholder)]
    threader = _Threader(_last_writes(order))
    computation.rewrite(threader.replace, order)
    use, fetched = threader.use, computation.outputs
    computation.outputs = [
        threader.read(tensor, -1) if tensor.dtype == dtypes.resource else tensor for tensor in fetched
    ]
    use.written = [name for name, history in threader.histories.items() if len(history) > 1]
    computation.outputs += [threader.histories[name][-1][1] for name in use.written]
    computation.effects = [op for op in computation.effects if not isinstance(op, ops.VarHandleOp)]
    computation.inputs += [*use.variables, *use.streams]
    return use


def _last_writes(order: list[Operation]) -> dict[Operation, int]:
    """Return the serial of the last update that each node is or depends on, or -1."""
    last: dict[Operation, int] = {}
    for op in order:
        before = [*(tensor.op for tensor in op.input_tensors), *op.control_inputs]
        last[op] = op.serial if isinstance(op, VariableWrite) else max((last.get(b, -1) for b in before), default=-1)
    return last


class _Threader:
    def __init__(self, last_writes: dict[Operation, int]) -> None:
        self.last_writes = last_writes
        self.use = StateUse()
        self.histories: dict[str, list[tuple[int, Tensor]]] = {}

    def replace(self, op: Operation) -> Replacement:
        if isinstance(op, ops.ReadVariableOp):
            return self.read(op.resource, self.last_writes[op])
        if isinstance(op, VariableWrite):
            history = self._history(op.resource)
            history.append((op.serial, op.updated(history[-1][1], op.value).as_tensor()))
            return []
        if isinstance(op, Random):
            stream = placeholder(np.uint64, [3])
            self.use.streams[stream] = op
            return Draw(stream, op.input_tensors[0], distribution=op.type, dtype=op.output_tensors[0].dtype)
        if op.input_tensors and op.input_tensors[0].dtype == dtypes.resource:
            return op.expand()
        return None

    def read(self, resource: Tensor, after: int) -> Tensor:
        history = self._history(resource)
        return history[bisect_right(history, after, key=lambda entry: entry[0]) - 1][1]

    def _history(self, resource: Tensor) -> list[tuple[int, Tensor]]:
        handle = resource.op
        if not isinstance(handle, ops.VarHandleOp):
            raise handle.origin.blame(UnimplementedError("the only supported resources are variables"))
        if handle.variable_name not in self.histories:
            attrs = {"dtype": handle.dtype, "shape": handle.shape}
            value = ops.Placeholder.restore(handle.graph, f"{handle.name}:value", (), attrs, (), handle.origin).output
            self.use.variables[value] = handle
            self.histories[handle.variable_name] = [(-1, value)]
        history = self.histories[handle.variable_name]
        handle.check_same_variable(self.use.variables[history[0][1]])
        return history
