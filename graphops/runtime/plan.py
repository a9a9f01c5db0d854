"""A Plan: all that is done once for one choice of feeds and fetches, or for one function."""

import operator
from collections.abc import Collection, Sequence
from dataclasses import replace

from graphops.rewrite.computation import Computation
from graphops.rewrite.control import Control
from graphops.rewrite.fold import split_invariant
from graphops.rewrite.pipeline import rewrite
from graphops.runtime.bounded import BoundedCache
from graphops.runtime.context import Call, Planning
from graphops.runtime.control import ControlRunner
from graphops.runtime.program import Program
from graphops.runtime.segments import Runner
from graphops.runtime.state import State
from ops_registry import Graph, Operation, Tensor, ops
from ops_registry.core import Array

_BYTES_PER_NODE = 1500


class Plan:
    """Two programs. The prelude computes what depends only on values that seldom change, such as packed
    weights, and runs again only when it is given other arrays for them. The body does the rest.

    Those values are the variables that the plan does not update, and the `steady` ones among its inputs.
    The plan of a function is `depth` functions deep, and may return arrays that it was given.
    """

    def __init__(
        self, computation: Computation, planning: Planning, steady: Collection[Tensor] = (), depth: int = 0
    ) -> None:
        def evaluate(constants: Computation) -> list[Array]:
            program = Program(constants, replace(planning, tapes=BoundedCache(0)), {}, private=0)
            return program.run([], Call(State(NotImplemented, None)))  # Constants read no variable.

        given, fetched = list(computation.inputs), len(computation.outputs)
        use = rewrite(computation, planning.device.lower, evaluate, planning.optimize)
        operations = computation.operations()
        live = {*computation.outputs, *(tensor for op in operations for tensor in op.input_tensors)}
        handles = {tensor: planning.declared(handle) for tensor, handle in use.variables.items()}
        variables = {tensor: handle for tensor, handle in handles.items() if tensor in live}
        steady = [*steady, *(tensor for tensor, handle in variables.items() if handle.variable_name not in use.written)]
        prelude = split_invariant(computation, steady) if planning.optimize else replace(computation, outputs=[])
        inputs = [*given, *variables]
        runners: dict[Operation, Runner] = {
            op: ControlRunner(op, planning, Plan, depth) for op in operations if isinstance(op, Control)
        }

        self._variables, self._names = list(variables.values()), [handle.variable_name for handle in variables.values()]
        self._written, self._streams = use.written, list(use.streams.values())
        self._has_control = bool(runners)
        self._steady = [inputs.index(tensor) for tensor in steady]
        self._prelude = Program(prelude, planning, {}, private=0) if prelude.outputs else None
        self._prepared: tuple[list[Array], list[Array]] | None = None
        body = replace(computation, inputs=[*inputs, *prelude.outputs, *use.streams])
        self.body = Program(body, planning, runners, private=0 if depth else len(body.outputs), fetched=fetched)
        self.nbytes = _weight(computation, operations, prelude)
        self._is_pure = not (use.variables or use.streams or runners or self._prelude)
        _forget_constants(computation.graph)

    @property
    def run(self) -> Runner:
        """The shortest way to run. Storing it would make a cycle, and a dropped plan must free its weights at once."""
        if self._is_pure:
            return self.body.run
        return self._update if self._written else self._read

    def _update(self, arrays: Sequence[Array], call: Call) -> list[Array]:
        with call.state.lock:
            results = self._read(arrays, call)
            fetched = len(results) - len(self._written)
            call.state.update(dict(zip(self._written, results[fetched:], strict=True)))
        return results[:fetched]

    def _read(self, arrays: Sequence[Array], call: Call) -> list[Array]:
        if self._has_control:  # Its functions read variables later, and must see the same moment.
            call = Call(call.state.draft(), call.deadline)
        state = call.state
        try:
            arrays = [*arrays, *map(state.values.__getitem__, self._names)]
        except KeyError:
            with state.lock:
                arrays = [*arrays, *map(state.value, self._variables)]
        if self._prelude:
            steady, prepared = list(map(arrays.__getitem__, self._steady)), self._prepared
            if prepared is None or not all(map(operator.is_, prepared[0], steady)):
                prepared = self._prepared = steady, self._prelude.run(steady, call)
            arrays += prepared[1]
        arrays += map(state.stream, self._streams)
        return self.body.run(arrays, call)


def _forget_constants(graph: Graph) -> None:
    """Leave the values to the programs. A graph is full of cycles, so only a rare full collection frees it."""
    for op in graph:
        if isinstance(op, ops.Const):
            op.attrs = {"dtype": op.dtype}


def _weight(computation: Computation, operations: Sequence[Operation], prelude: Computation) -> int:
    """Estimate the bytes that a plan keeps alive: its nodes, and the values that it has computed ahead."""
    kept = [op.output for op in operations if isinstance(op, ops.Const)] + prelude.outputs
    return _BYTES_PER_NODE * len(computation.graph) + sum((t.spec.size or 0) * t.dtype.itemsize for t in kept)
