"""Running an If, a Case or a While: each of its functions is a plan, made when it first runs."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from graphops.cpu.tape import check_deadline
from graphops.rewrite.control import Control
from graphops.rewrite.missing import refuse_missing_ops
from graphops.rewrite.prune import Copier, Site, check_signature
from graphops.runtime.context import Call, Planning
from ops_registry import InvalidArgumentError, Tensor, ops
from ops_registry.control_flow import Branching, Loop, truth
from ops_registry.core import Array, Spec, dtypes
from ops_registry.core.function import Function, Region
from ops_registry.core.literal import Literal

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
        op, control, region = self._op, self._control, function.region
        is_test = isinstance(op, Loop) and function is op.cond
        wanted = [tensor.dtype for tensor in (region.outputs[:1] if is_test else op.output_tensors)]
        check_signature(
            op,
            function,
            [tensor.dtype for tensor in op.input_tensors[self._first :]],
            wanted or [dtypes.string] * is_test,
        )
        if isinstance(op, Loop) and not is_test:  # What is only handed on still runs, for its control inputs.
            handed_on = [
                region.outputs[position].op
                for position in control.invariant
                if region.outputs[position] not in region.inputs
            ]
            region = Region(
                region.inputs,
                [region.outputs[p] for p in control.computed],
                [*region.targets, *handed_on],
                region.outside,
            )
        refuse_missing_ops(region)

        copier, arguments, inputs, steady = Copier(), [], [], []
        for position in range(self._first, len(op.input_tensors)):
            name = f"{op.name}:{position}"
            if handle := control.handles.get(position):
                arguments.append(handle.copy(copier.graph, handle.name, (), ()).as_tensor())
                continue
            carried, spec = isinstance(op, Loop) and position in control.computed, self._specs[position]
            inputs.append(copier.placeholder(name, Spec(spec.dtype, None) if carried else spec, op.origin))
            arguments.append(inputs[-1] if carried or not spec.has_value else self._constant(copier, name, spec))
            steady += [inputs[-1]] if isinstance(op, Loop) and not carried else []
        computation = copier.computation(region, arguments, inputs, self._site)
        for tensor, dtype in zip(computation.outputs, (t.dtype for t in region.outputs), strict=True):
            if tensor.dtype != dtype != dtypes.unknown:
                raise op.origin.blame(InvalidArgumentError(f"its outputs do not fit {function!r}"))
        return self._make_plan(computation, self._planning, steady, self._site.depth)

    def _constant(self, copier: Copier, name: str, spec: Spec) -> Tensor:
        attrs = {"value": Literal.of(spec.array), "dtype": spec.dtype}
        return ops.Const.restore(copier.graph, f"{name}:value", (), attrs, (), self._op.origin).output
