"""Running in Python an If, a Case or a While that was not lowered. Each function is planned when it first runs."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from graphops.internal_ops.host_control import HostControlFlow
from graphops.passes.pruning.functions import copy_function
from graphops.runtime.context import Planning
from graphops.runtime.state.values import State
from ops_registry.control.functional import Branching, Loop, truth
from ops_registry.core import Array, Spec
from ops_registry.core.function import Function
from ops_registry.core.limits.deadline import check_deadline

if TYPE_CHECKING:
    from graphops.runtime.planning.plan import Plan


class ControlRunner:
    """A function from a HostControlFlow's inputs to its outputs."""

    def __init__(
        self, control: HostControlFlow, planning: Planning, make_plan: Callable[..., "Plan"], depth: int
    ) -> None:
        self._control, self._planning, self._make_plan = control, planning, make_plan
        self._op, self._depth = control.op, depth
        self._carried = list(map(control.positions.index, control.computed)) if isinstance(control.op, Loop) else []
        self._plans: dict[Function, Plan] = {}

    def __call__(self, inputs: Sequence[Array], outer: State) -> list[Array]:
        control, count, state = self._control, len(self._control.positions), outer.draft()
        state.update(dict(zip(control.changed, self._for_this_run(inputs[count:]), strict=True)))
        if isinstance(self._op, Loop):
            results = self._loop(self._op, inputs[:count], state)
        else:
            assert isinstance(self._op, Branching)
            results = self._plan(self._op.chosen(np.asarray(inputs[0]))).run(inputs[1:count], state)
        written = map(self._planning.declared, control.written)
        return [*results, *map(state.value, written)]

    def _for_this_run(self, arrays: Sequence[Array]) -> list[Array]:
        """Return a new object for each array, which may be a feed that the caller refills between runs.

        A function's plan keeps what it has computed from its invariant inputs for as long as they are the same objects.
        """
        return [self._planning.device.keep(array.view()) for array in arrays]

    def _loop(self, op: Loop, inputs: Sequence[Array], state: State) -> list[Array]:
        values = self._for_this_run(inputs)
        goes_on = self._plan(op.cond).run
        while truth(np.asarray(goes_on(values, state)[0])):
            check_deadline()
            for place, result in zip(self._carried, self._plan(op.body).run(values, state), strict=True):
                values[place] = result
        return [values[place] for place in self._carried]

    def _plan(self, function: Function) -> "Plan":
        if function not in self._plans:
            self._plans[function] = self._new_plan(function)
        return self._plans[function]

    def _new_plan(self, function: Function) -> "Plan":
        control = self._control
        specs = {position: tensor.spec for position, tensor in control.arguments.items()}
        if isinstance(self._op, Loop):  # A shape may change from one step to the next.
            specs |= {position: Spec(specs[position].dtype, None) for position in control.computed}
        computation = copy_function(control, function, specs, self._depth)
        invariant = [t for position, t in zip(specs, computation.inputs, strict=True) if position in control.invariant]
        return self._make_plan(computation, self._planning, invariant, self._depth + 1)
