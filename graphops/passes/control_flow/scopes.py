"""A computation among those that enclose it, and how a function reaches their values."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from graphops.internal_ops.control_flow import LoweredSubgraph, Settled
from graphops.internal_ops.host_control import Control
from graphops.passes.computation import Computation, Replacement
from graphops.passes.control_flow.containers import Contents
from graphops.passes.explicit_state import StateUse, make_state_explicit
from graphops.passes.invariants import split_invariant
from graphops.passes.pruning.functions import copy_function
from ops_registry import Operation, Tensor, ops
from ops_registry.core import Spec, dtypes
from ops_registry.core.function import Function
from ops_registry.core.scope import Origin
from ops_registry.state.variables import VariableOp


class UnfitError(Exception):
    """A loop or a branch cannot be put on a tape."""


class Passes(Protocol):
    """The rewrites, which a function goes through as its enclosing computation does."""

    def prepare(self, scope: "LoweringScope") -> None:
        """Do what is portable."""

    def lower(self, scope: "LoweringScope") -> None:
        """Do what is the device's."""

    def settle(self, computation: Computation, fixed: Sequence[Tensor]) -> Settled | None:
        """Fuse a function whose `fixed` inputs never vary and choose its kernels, unless it is not one tape."""

    def has_value(self, handle: VariableOp) -> bool:
        """Return whether a variable can always be read."""


@dataclass
class LoweringScope:
    """`invariant` tensors cost a run nothing. `written` names the variables that the whole run may change."""

    computation: Computation
    state: StateUse
    invariant: set[Tensor]
    written: Collection[str]
    depth: int
    passes: Passes
    contents: dict[Tensor, Contents] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.invariant.update(
            t for t, handle in self.state.variables.items() if handle.variable_name not in self.written
        )

    def new_input(self, spec: Spec, origin: Origin) -> Tensor:
        graph, attrs = self.computation.graph, {"dtype": spec.dtype, "shape": spec.shape}
        tensor = ops.Placeholder.restore(graph, graph.unique_name("input"), (), attrs, (), origin).output
        self.computation.inputs.append(tensor)
        return tensor

    def variable(self, handle: VariableOp) -> Tensor:
        """Return the input that stands for a variable's value when the computation starts."""
        if (tensor := self.state.input_for(handle.variable_name)) is None:
            tensor = self.new_input(handle.content, handle.origin)
            self.state.variables[tensor] = handle
            self.invariant.update([] if handle.variable_name in self.written else [tensor])
        return tensor

    def value_at(self, control: Control, handle: VariableOp) -> Tensor:
        """Return a variable's value when `control` starts. It is read even if no function runs."""
        if (changed := control.changed_values.get(handle.variable_name)) is not None:
            return changed
        if not self.passes.has_value(handle):
            raise UnfitError
        return self.variable(handle)


class SubgraphBuilder:
    """A function of `control` on its way to being a LoweredSubgraph. Only the arguments with a `carried` spec vary."""

    def __init__(self, outer: LoweringScope, control: Control, function: Function, carried: Mapping[int, Spec]) -> None:
        self._outer, self._control = outer, control
        given, contents = control.arguments, outer.contents
        elements = {
            tensor if known.handle is None else known.handle: known.element for tensor, known in contents.items()
        }
        specs = {
            position: carried.get(position) or Spec(t.dtype, t.shape, t.spec.value, elements.get(t))
            for position, t in given.items()
        }
        self.computation = computation = copy_function(control, function, specs, outer.depth)
        self.arguments = dict(zip(given, computation.inputs, strict=True))
        self.outside = {self.arguments[position]: t for position, t in given.items() if position not in carried}
        invariant = {tensor for tensor, source in self.outside.items() if source in outer.invariant}
        state = make_state_explicit(computation)
        self.scope = LoweringScope(computation, state, invariant, outer.written, outer.depth + 1, outer.passes)

        inside = {source: tensor for tensor, source in self.outside.items()}
        for tensor, source in list(self.outside.items()):
            if (known := contents.get(source)) and (known.handle is None or known.handle in inside):
                rows = self._capture(known.rows)
                self.scope.contents[tensor] = Contents(rows, None if known.handle is None else inside[known.handle])
        outer.passes.prepare(self.scope)

    def _capture(self, source: Tensor) -> Tensor:
        tensor = self.scope.new_input(source.spec, source.op.origin)
        self.outside[tensor] = source
        return tensor

    def finish(self, carried: Sequence[Tensor]) -> LoweredSubgraph:
        """Finish the function. Its first inputs will be `carried`, and the others are captured."""
        computation, outer, state = self.computation, self._outer, self.scope.state
        outer.passes.lower(self.scope)
        for tensor, handle in state.variables.items():
            self.outside[tensor] = outer.value_at(self._control, handle)
        for tensor, random in state.streams.items():
            self.outside[tensor] = stream = outer.new_input(Spec(np.dtype(np.uint64), tensor.shape), random.origin)
            outer.state.streams[stream] = random
        self._hoist()

        live = {*computation.readers(), *computation.outputs}.difference(carried)
        fixed = [tensor for tensor in computation.inputs if tensor in live]
        computation.inputs = [*carried, *fixed]
        if any(t not in self.outside for t in fixed) or any(t.dtype.hasobject for t in (*fixed, *computation.outputs)):
            raise UnfitError
        settled = outer.passes.settle(computation, fixed)
        if settled is None or any(tensor in settled.shape_determining for tensor in carried):
            raise UnfitError
        return LoweredSubgraph(computation, [self.outside[t] for t in fixed], settled)

    def _hoist(self) -> None:
        """Move work on invariant values, such as packing weights, to where it is folded or done once."""
        invariant = [tensor for tensor in self.computation.inputs if tensor in self.scope.invariant]
        moved, graph = split_invariant(self.computation, invariant, _cannot_fail), self._outer.computation.graph
        copies = {tensor: self.outside[tensor] for tensor in invariant}
        for op in moved.operations():
            copy = op.copy(graph, graph.unique_name(op.type), [copies[tensor] for tensor in op.input_tensors], ())
            copies.update(zip(op.output_tensors, copy.output_tensors, strict=True))
        self._outer.invariant.update(copies.values())
        captures = {tensor: self._capture(copies[tensor]) for tensor in moved.outputs}

        def rule(op: Operation) -> Replacement:
            return None if captures.keys().isdisjoint(op.output_tensors) else [captures.get(t, t) for t in op]

        self.computation.rewrite(rule)


def _cannot_fail(op: Operation) -> bool:
    """Whole shapes have been checked, and a kernel refuses only indices, lengths and integer divisors."""
    ports = zip(op.schema.each_input(op.attrs), op.input_tensors, strict=True)
    return not op.runs_in_numpy and all(
        t.spec.has_value if port.static else t.spec.size is not None and dtypes.is_in(t.dtype, dtypes.FLOATS)
        for port, t in ports
    )
