"""Running an If, a Case or a While: each of its functions is a plan, made when it first runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from graphops.cpu.tape import check_deadline
from graphops.rewrite.control import Control
from graphops.rewrite.missing import refuse_missing_ops
from graphops.rewrite.prune import Copier, Site, check_signature
from graphops.runtime.context import Call, Planning
from ops_registry import Graph, InvalidArgumentError, Tensor, ops
from ops_registry.control_flow import Branching, Loop, truth
from ops_registry.core import Array, Spec, dtypes
from ops_registry.core.function import Function, Region
from ops_registry.core.literal import Literal
from ops_registry.variables import VariableOp

if TYPE_CHECKING:
    from graphops.runtime.plan import Plan


class ControlRunner:
    """A function from a Control's inputs to its outputs."""

    def __init__(self, control: Control, planning: Planning, make_plan: Callable[..., "Plan"], depth: int) -> None:
        self._control, self._planning, self._make_plan = control, planning, make_plan
        self._op = op = control.op
        self._site = Site(depth=depth).inside(op.name, op.origin)
        self._first = int(isinstance(op, Branching))  # the position of the functions' first argument
        positions = [position for position in range(len(op.input_tensors)) if position not in control.handles]
        self._specs = {
            position: tensor.spec for position, tensor in zip(positions, control.input_tensors, strict=False)
        }
        self._carried = [positions.index(position) for position in control.computed] if isinstance(op, Loop) else []
        self._plans: dict[Function, Plan] = {}

    def __call__(self, inputs: Sequence[Array], outer: Call) -> list[Array]:
        control, count = self._control, len(self._specs)
        call = Call(outer.state.draft(), outer.deadline)
        call.state.update(dict(zip(control.changed, inputs[count:], strict=True)))
        if isinstance(self._op, Loop):
            results = self._loop(self._op, inputs[:count], call)
        else:
            assert isinstance(self._op, Branching)
            results = self._plan(self._op.chosen(inputs[0])).run(inputs[1:count], call)
        return [*results, *(call.state.value(self._planning.declared(handle)) for handle in control.written)]

    def _loop(self, op: Loop, inputs: Sequence[Array], call: Call) -> list[Array]:
        # A prelude knows arrays by identity, and a caller may refill one between two runs.
        values = [array.view() for array in inputs]
        goes_on = self._plan(op.cond).run
        while truth(goes_on(values, call)[0]):
            check_deadline(call.deadline)
            for place, result in zip(self._carried, self._plan(op.body).run(values, call), strict=True):
                values[place] = result
        return [values[place] for place in self._carried]

    def _plan(self, function: Function) -> "Plan":
        if function not in self._plans:
            self._plans[function] = self._new_plan(function)
        return self._plans[function]

    def _new_plan(self, function: Function) -> "Plan":
        region = self._checked_region(function)
        refuse_missing_ops(region)
        copier, arguments, inputs, steady = Copier(), [], [], []
        for position in range(self._first, len(self._op.input_tensors)):
            if position in self._control.handles:
                arguments.append(_handle_in(copier.graph, self._control.handles[position]))
                continue
            name, spec = f"{self._op.name}:{position}", self._specs[position]
            if isinstance(self._op, Loop) and position in self._control.computed:
                spec = Spec(spec.dtype, None)  # Its shape may change from one step to the next.
            inputs.append(copier.placeholder(name, spec, self._op.origin))
            arguments.append(self._constant(copier, name, spec) if spec.has_value else inputs[-1])
            if position in self._control.invariant:
                steady.append(inputs[-1])
        computation = copier.computation(region, arguments, inputs, self._site)
        for copy, original in zip(computation.outputs, region.outputs, strict=True):
            if original.dtype not in (copy.dtype, dtypes.unknown):
                raise self._op.origin.blame(InvalidArgumentError(f"its outputs do not fit {function!r}"))
        return self._make_plan(computation, self._planning, steady, self._site.depth)

    def _checked_region(self, function: Function) -> Region:
        """Return what has to run of a function, which must fit the op."""
        op, region = self._op, function.region
        given = [tensor.dtype for tensor in op.input_tensors[self._first :]]
        if isinstance(op, Loop) and function is op.cond:  # It gives one result, of any dtype.
            check_signature(op, function, given, [region.outputs[0].dtype if region.outputs else dtypes.unknown])
            return region
        check_signature(op, function, given, [tensor.dtype for tensor in op.output_tensors])
        if not isinstance(op, Loop):
            return region
        # What a body only hands on is not returned, but still runs, for its control inputs.
        handed_on = region.producers(region.outputs[position] for position in self._control.invariant)
        computed = [region.outputs[position] for position in self._control.computed]
        return replace(region, outputs=computed, targets=[*region.targets, *handed_on])

    def _constant(self, copier: Copier, name: str, spec: Spec) -> Tensor:
        attrs = {"value": Literal.of(spec.array), "dtype": spec.dtype}
        return ops.Const.restore(copier.graph, f"{name}:value", (), attrs, (), self._op.origin).output


def _handle_in(graph: Graph, handle: VariableOp) -> Tensor:
    """Return a graph's copy of a handle, of which it has one however many arguments stand for the variable."""
    copy = graph[handle.name] if handle.name in graph else handle.copy(graph, handle.name, (), ())
    return copy.as_tensor()
