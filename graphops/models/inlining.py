"""Inlining function calls while a graph is copied for a SavedModel.

TensorFlow can differentiate a call at the top of a loaded graph only if the model has an object graph, which
graphops does not write. It can always differentiate the function's own nodes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from graphops.formats.decoding import interface_of
from graphops.formats.meta_graph import output_indices
from graphops.passes.pruning.limits import refuse_oversized
from ops_registry import Graph, GraphOpsError, Operation, Tensor, ops
from ops_registry.control.functional import Call
from ops_registry.control.tf1 import FrameOp, SwitchOp
from ops_registry.core.function import FunctionBody
from ops_registry.core.opaque import Opaque
from ops_registry.state.variables import VariableOp


class CallInliner:
    """Copies calls of `source` into `graph` as their functions' nodes. `calls` are those of `regions` that allow it."""

    def __init__(self, source: Graph, graph: Graph, regions: Iterable[FunctionBody]) -> None:
        self._source, self._graph = source, graph
        self.calls = {op for region in filter(_is_plain, regions) for op in region.operations() if self._allows(op)}

    def inline(
        self, call: Operation, name: str, arguments: Sequence[Tensor], controls: Sequence[Operation]
    ) -> Operation:
        """Copy the nodes of a call's function, and return a node `name` that gives its results once they have run."""
        region = call.functions()[0].region
        copies: dict[Any, Any] = {tensor: arguments[position] for tensor, position in region.inputs.items()}
        used = region.used_tensors()
        unused = [copy.op for tensor, copy in copies.items() if tensor not in used and copy.op.stateful]
        for op in region.operations():
            inputs = [copies[tensor] for tensor in op.input_tensors]
            before = [copies[earlier] for earlier in op.control_inputs if earlier in copies]
            if not region.producers(op.input_tensors, op.control_inputs):
                before += controls
            copies[op], outputs = self._copy(op, self._free_name(f"{name}/{op.name}"), inputs, before)
            copies |= zip(op.output_tensors, outputs, strict=True)
        effects = list(dict.fromkeys([*controls, *unused, *(copies[op] for op in region.targets)]))
        if results := [copies[tensor] for tensor in region.outputs]:
            return ops.IdentityN.restore(self._graph, name, results, {"T": call.attrs["Tout"]}, effects, call.origin)
        return ops.NoOp.restore(self._graph, name, (), {}, effects, call.origin)

    def _copy(
        self, op: Operation, name: str, inputs: Sequence[Tensor], controls: Sequence[Operation]
    ) -> tuple[Operation, Sequence[Tensor]]:
        if not isinstance(op, Opaque):
            copy = (
                self.inline(op, name, inputs, controls)
                if self._allows(op)
                else op.copy(self._graph, name, inputs, controls)
            )
            return copy, copy.output_tensors
        indices = self._indices(op)
        undecoded = replace(op.undecoded, outputs=range(max(indices, default=0) + 1))
        copy = Opaque(self._graph, name, inputs, controls, op.origin, undecoded, op.problem)
        for index, tensor in zip(indices, op.output_tensors, strict=True):
            copy.output_tensors[index].spec = tensor.spec
        return copy, [copy.output_tensors[index] for index in indices]

    def _allows(self, op: Operation) -> bool:
        if not isinstance(op, Call):
            return False
        region = op.f.region
        sides = zip((region.inputs, region.outputs), (op.input_tensors, op.output_tensors), strict=True)
        fits = all([t.dtype for t in inner] == [t.dtype for t in outer] for inner, outer in sides)
        return fits and all(map(self._can_leave_function, region.operations()))

    def _can_leave_function(self, op: Operation) -> bool:
        if isinstance(op, Opaque):
            return len(self._indices(op)) == len(op.output_tensors)
        return not isinstance(op, VariableOp | SwitchOp | FrameOp)

    def _indices(self, op: Opaque) -> list[int]:
        """A function names an unknown op's outputs by port, but a graph by index. Return those that the file tells."""
        known: dict[Any, int] = output_indices(interface_of(self._source), op.undecoded.message)
        indices = (key if isinstance(key, int) else known.get(key) for key in op.undecoded.outputs)
        return [index for index in indices if index is not None]

    def _free_name(self, wanted: str) -> str:
        names = (f"{wanted}_{number}" if number else wanted for number in count())
        return next(name for name in names if name not in self._graph and name not in self._source)


def _is_plain(region: FunctionBody) -> bool:
    """Return whether a region's functions can be inlined, and none of TensorFlow 1's control flow can guard them."""
    try:
        refuse_oversized(region)
    except GraphOpsError:
        return False
    return not any(isinstance(op, SwitchOp | FrameOp) for op in region.operations())
