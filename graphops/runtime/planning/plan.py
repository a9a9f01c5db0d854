"""A Plan: all that is done once for one choice of feeds and fetches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import cast

from graphops.internal_ops.computation import Computation
from graphops.passes import pipeline
from graphops.passes.control_flow.lowering import variables_within_reach
from graphops.passes.explicit_state import StateUse
from graphops.runtime.context import Planning, Runner
from graphops.runtime.execution.program import Program
from graphops.runtime.planning.building import build_program
from graphops.runtime.planning.folding import fold_constants
from graphops.runtime.planning.hoisting import Invariants
from graphops.runtime.planning.overwriting import Overwriter
from graphops.runtime.planning.ownership import drop_constants
from graphops.runtime.state.spilling import is_seldom_read
from graphops.runtime.state.values import MissingValue, State
from graphops.runtime.state.weights import unwrapped
from ops_registry import GraphOpsError, Operation, ops
from ops_registry.core import Array, dtypes
from ops_registry.core.limits.deadline import holding
from ops_registry.state.variables import VariableOp

_BYTES_PER_NODE = 3000  # with its steps on one tape


class Plan:
    """A compiled request, which runs in up to three phases.

    - The hoisted invariants depend only on the variables that it does not update, as packed weights do. They are
      computed again only when it is given other arrays for those.
    - The body does the rest of the work, on every run.
    - An Overwriter then makes the updates that can be made in place.
    """

    def __init__(self, computation: Computation, planning: Planning) -> None:
        given, fetched = list(computation.inputs), len(computation.outputs)
        use = _rewrite(computation, planning)
        operations = computation.operations()
        live = {*computation.outputs, *(tensor for op in operations for tensor in op.input_tensors)}
        handles = {tensor: planning.declared(handle) for tensor, handle in use.variables.items()}
        names = {tensor: handle.variable_name for tensor, handle in handles.items() if tensor in live}
        changing = [tensor for tensor, name in names.items() if name in use.written]
        invariant = [tensor for tensor, name in names.items() if name not in use.written]
        body = replace(computation, inputs=[*given, *changing, *use.streams, *invariant])

        self._handles = {name: handles[tensor] for tensor, name in names.items()}
        self.changing, self._fixed = [names[tensor] for tensor in changing], [names[tensor] for tensor in invariant]
        self.streams, self._fetched, self._updates = list(use.streams.values()), fetched, bool(use.written)
        # A TensorList or a table holds the very arrays that it was given, and so does a copy of it.
        self._keeps_inputs = any(tensor.dtype == dtypes.variant for tensor in body.outputs)

        hoisted, updates = Computation(body.graph, invariant, []), None
        if planning.optimize:
            written = dict(zip(use.written, body.outputs[fetched:], strict=True))
            next_values = {tensor: written[name] for tensor, name in names.items() if name in written}
            hoisted, updates = pipeline.partition(body, planning.device, invariant, next_values)
        self._in_place = [names[tensor] for tensor in updates.variables] if updates else []
        self.written = [name for name in use.written if name not in self._in_place]
        wanted = body.inputs[len(given) + len(changing) + len(use.streams) :]
        self._invariants = Invariants(hoisted, wanted, planning) if wanted else None
        self.overwriter = Overwriter(updates, self._in_place, planning) if updates else None
        build: Callable[..., Program] = planning.build or build_program
        self.body = build(body, planning, private=len(body.outputs), fetched=fetched, streams=list(use.streams))

        self.nbytes = _weight(computation, operations, hoisted)
        self._is_pure = not (use.variables or use.streams or self._invariants or self._keeps_inputs)
        drop_constants(computation.graph)

    @property
    def programs(self) -> list[tuple[str, Program]]:
        """Those of the "hoisted" invariants, the "body" and the in-place "updates", in the order they run."""
        hoisted = [("hoisted", program) for program in self._invariants.programs] if self._invariants else []
        return [*hoisted, ("body", self.body), *([("updates", self.overwriter.program)] if self.overwriter else [])]

    @property
    def run(self) -> Runner:
        """The function that runs this plan with the least overhead.

        Storing it would make a reference cycle, and a dropped plan must free its weights at once.
        """
        if self._is_pure:
            return self.body.run
        if self._updates:
            return self._update
        return self._read if self._keeps_inputs else self._borrow

    def _read(self, arrays: Sequence[Array], state: State) -> list[Array]:
        return self.body.run(self.body_inputs(arrays, state, state.snapshot()), state)

    def _borrow(self, arrays: Sequence[Array], state: State) -> list[Array]:
        loan = object()
        try:
            return self.body.run(self.body_inputs(arrays, state, state.lend(loan)), state)
        finally:
            state.end(loan)

    def _update(self, arrays: Sequence[Array], state: State) -> list[Array]:
        with holding(state.lock):
            inputs = self.body_inputs(arrays, state, state.snapshot() if self._keeps_inputs else state.values)
            results = self.body.run(inputs, state)
            replacements = self._replacements(inputs[len(arrays) :], results[self._fetched :])
            if self.overwriter:
                self.overwriter.commit(state, [*inputs, *results], replacements)
            else:
                state.update(replacements)
        return results[: self._fetched]

    def _replacements(self, old: Sequence[Array], new: Sequence[Array]) -> dict[str, Array]:
        """A variable that has no value keeps none if the run has not reached its assignment."""
        replacements = {}
        for name, value in zip(self.written, new, strict=False):
            if not isinstance(value, MissingValue):
                replacements[name] = value
            elif name not in self.changing or value is not old[self.changing.index(name)]:
                raise value.error()
        return replacements

    def body_inputs(self, arrays: Sequence[Array], state: State, values: Mapping[str, Array]) -> list[Array]:
        """Return the feeds, the variables that are `changing`, the random `streams`, and then the invariants."""
        if self._keeps_inputs:
            arrays = [array.copy() for array in arrays]
        try:
            fixed = list(map(values.__getitem__, self._fixed))
            inputs = [*arrays, *map(unwrapped, map(values.__getitem__, self.changing))] if self.changing else [*arrays]
        except KeyError:
            with holding(state.lock):
                values = {name: self._first_value(handle, state) for name, handle in self._handles.items()}
            return self.body_inputs(arrays, state, values)
        inputs += map(state.stream, self.streams)
        return inputs + self._invariants.of(fixed, state) if self._invariants else inputs

    def _first_value(self, handle: VariableOp, state: State) -> Array:
        """A variable that has no value may be read only in a branch that is not taken, or be asked if it has one."""
        try:
            return state.value(handle)
        except GraphOpsError as error:
            if handle.variable_name in self._in_place:
                raise
            return cast(Array, MissingValue(error))


def _rewrite(computation: Computation, planning: Planning) -> StateUse:
    """Run the passes up to and including constant folding."""
    if not planning.optimize:
        return pipeline.lower_only(computation, planning.device)
    use = pipeline.optimize(computation, planning.device, _readable(computation, planning), planning.precision)
    fold_constants(computation, planning)
    return use


def _readable(computation: Computation, planning: Planning) -> set[str]:
    """Return the names of the variables that a loop or a branch may read ahead of time, since that cannot fail."""

    def has_value(handle: VariableOp) -> bool:
        try:
            return planning.has_value(planning.declared(handle))
        except GraphOpsError:  # It disagrees with its declaration, which the run that reads it reports.
            return False

    handles = variables_within_reach(computation)
    return {h.variable_name for h in handles} - {h.variable_name for h in handles if not has_value(h)}


def _weight(computation: Computation, operations: Sequence[Operation], hoisted: Computation) -> int:
    """Estimate the bytes that a plan keeps alive: its nodes, and the values that it has computed ahead."""
    kept = [op.output for op in operations if isinstance(op, ops.Const)]
    kept += filterfalse(is_seldom_read, hoisted.outputs)
    return _BYTES_PER_NODE * len(computation.graph) + sum((t.spec.size or 0) * t.dtype.itemsize for t in kept)
