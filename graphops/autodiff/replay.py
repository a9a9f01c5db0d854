"""Recomputation: building again what a function computes, without its effects and with the shapes of its call site."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from graphops.autodiff.activity import check_functions
from graphops.autodiff.closures import Closure, branch_like, branches_of, copy_of, loop
from graphops.autodiff.terms import with_shape
from ops_registry import Operation, Tensor, UnimplementedError, ops
from ops_registry.control.forwarding import Forwarding
from ops_registry.control.functional import Branching, Call, FunctionOp, Loop
from ops_registry.core import Operand, dtypes, shapes
from ops_registry.core.function import FunctionBody
from ops_registry.core.graph import current_graph
from ops_registry.core.opaque import Opaque
from ops_registry.core.operation import as_tensors
from ops_registry.core.scope import entered
from ops_registry.core.traversal import sources_first
from ops_registry.state.tables import TableSpec
from ops_registry.state.variables import VariableRead


@dataclass(frozen=True)
class Replay:
    """Copies functions into the open graph, with calls inlined and with values in place of variables' handles.

    It refuses a node that could give another result the second time, as `reads_of_updates` would.
    """

    reads_of_updates: Collection[Operation]

    def results(self, region: FunctionBody, arguments: Sequence[Tensor], positions: Iterable[int]) -> list[Tensor]:
        """Build the region's outputs at `positions`, and only what they need."""
        outputs = [region.outputs[position] for position in positions]
        order = sources_first(region.producers(outputs), lambda op: region.producers(op.input_tensors))
        needed = {*outputs, *(tensor for op in order for tensor in op.input_tensors)}
        for op in order:
            if op.structural:
                raise op.origin.blame(UnimplementedError("gradients do not pass through TensorFlow 1's control flow"))
        copies = {tensor: arguments[position] for tensor, position in region.inputs.items()}
        for op in order:
            inputs = [copies[tensor] for tensor in op.input_tensors]
            wanted = [y.index for y in op.output_tensors if y in needed]
            with entered(replace(current_graph().scope, origin=op.origin)):
                built = self._outputs(op, inputs, wanted)
            copies.update(zip((op.output_tensors[position] for position in wanted), built, strict=True))
        return [copies[tensor] for tensor in outputs]

    def _outputs(self, op: Operation, inputs: list[Tensor], positions: list[int]) -> Sequence[Tensor]:
        if isinstance(op, FunctionOp):
            check_functions(op)
        if isinstance(op, Call):
            return self.results(op.f.region, inputs, positions)
        if isinstance(op, Branching):
            return self._branch(op, inputs[0], inputs[1:], positions)
        outputs = LoopReplay(self, op, inputs).outputs() if isinstance(op, Loop) else self._node(op, inputs)
        return [outputs[position] for position in positions]

    def _branch(self, op: Branching, selector: Tensor, inputs: list[Tensor], positions: list[int]) -> Sequence[Tensor]:
        if selector.spec.has_value:  # The other branches need not fit these shapes.
            return self.results(op.chosen(selector.spec.array).region, inputs, positions)
        branches = [Closure.of(partial(self.results, region, inputs, positions)) for region in branches_of(op)]
        outputs = zip(positions, branch_like(op, selector, branches), strict=True)
        return [with_shape(output, _declared(op, position)) for position, output in outputs]

    def _node(self, op: Operation, inputs: list[Tensor]) -> Sequence[Tensor]:
        if problem := self._problem(op, inputs):
            raise op.origin.blame(UnimplementedError(f"the gradient has to compute it again, but {problem}"))
        if all(copy.dtype == tensor.dtype for copy, tensor in zip(inputs, op.input_tensors, strict=True)):
            return copy_of(op, inputs).output_tensors
        if isinstance(op, VariableRead):
            return as_tensors(op.using(*inputs))
        return inputs if isinstance(op, Forwarding | ops.IdentityN) else copy_of(op, inputs).output_tensors

    def _problem(self, op: Operation, inputs: list[Tensor]) -> str:
        if isinstance(op, Opaque):
            return str(op.problem or "graphops did not have the op when it was read")
        if op in self.reads_of_updates:
            return "it may see an update that the same call, branch or loop has made"
        if isinstance(op, VariableRead):
            table = inputs[0].spec.content
            is_invariant = (
                not table.empty.mutable if isinstance(table, TableSpec) else inputs[0].dtype != dtypes.resource
            )
            return "" if is_invariant else "what it reads may have changed"
        if op.stateful and not isinstance(op, ops.CheckNumerics):
            return "it has state, and may give another result: compute that outside the call, branch or loop"
        return ""


class LoopReplay:
    """A loop on other `inputs`, as functions of those that it changes: the ones at the positions `carried`."""

    def __init__(self, replay: Replay, op: Loop, inputs: Sequence[Tensor]) -> None:
        self._replay, self._op, self.inputs = replay, op, inputs
        self.carried = sorted(set(range(len(inputs))).difference(op.invariant_positions()))
        self.initial = [inputs[position] for position in self.carried]

    def arguments(self, values: Sequence[Tensor]) -> list[Tensor]:
        """Return all the loop's variables, given the carried ones."""
        carried = dict(zip(self.carried, values, strict=True))
        return [carried.get(position, tensor) for position, tensor in enumerate(self.inputs)]

    def goes_on(self, *values: Tensor) -> Operand:
        return self._replay.results(self._op.cond.region, self.arguments(values), [0])[0]

    def step(self, *values: Tensor) -> list[Tensor]:
        return self.body(self.arguments(values), self.carried)

    def body(self, arguments: Sequence[Tensor], positions: Sequence[int]) -> list[Tensor]:
        results = zip(positions, self._replay.results(self._op.body.region, arguments, positions), strict=True)
        return [with_shape(result, _declared(self._op, position)) for position, result in results]

    def outputs(self) -> list[Tensor]:
        return self.arguments(loop(self.goes_on, self.step, self.initial))


def _declared(op: Operation, position: int) -> shapes.Shape:
    """A file may know more of an output's shape than its function shows. A handle's says nothing of its value."""
    output = op.output_tensors[position]
    return None if output.dtype == dtypes.resource else output.shape
