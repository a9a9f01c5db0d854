"""A Program: a computation cut into segments, ready to run on arrays."""

from collections.abc import Mapping, Sequence

from graphops.internal_ops.computation import Computation
from graphops.internal_ops.control_flow import LoweredControlFlow
from graphops.passes.pipeline import schedule
from graphops.passes.staging import Placement, Places
from graphops.runtime.context import Planning, Runner
from graphops.runtime.loops.stepping import stepper
from graphops.runtime.planning.host_fallback import on_host
from graphops.runtime.planning.region import constant_value
from graphops.runtime.planning.segments import ControlFlowSegment, PythonSegment, RunnableSegment, TapeSegment
from graphops.runtime.state.values import State
from ops_registry import Operation, Tensor, ops
from ops_registry.core import Array
from ops_registry.core.limits.memory import checked_copy


class Program:
    """Schedules a computation, and runs its segments one after the other.

    `run` takes a row-major array for each input, and returns an array for each output. The first `private` outputs
    share memory with nothing else, except that a constant that is not among the first `fetched` is not copied.
    """

    def __init__(
        self,
        computation: Computation,
        planning: Planning,
        runners: Mapping[Operation, Runner],
        private: int,
        fetched: int = 0,
    ) -> None:
        self._inputs, self._outputs = computation.inputs, computation.outputs
        self._constants = {t: constant_value(t.op) for t in self._outputs if isinstance(t.op, ops.Const)}
        groups = schedule(computation, planning.device, in_python=runners)
        self.segments: list[RunnableSegment] = []
        given = {*self._constants, *self._inputs}
        plain = not any(t.dtype.hasobject or t in given for t in self._outputs)
        self._is_one_tape = plain and len(groups) == 1 and Placement.PYTHON not in groups[0].values()
        if self._is_one_tape:
            self.segments = [_tape_segment(groups[0], self._inputs, self._outputs, planning)]
        else:
            self._cut(groups, planning, runners)
            self._results = self._choose_copies(private, fetched)

    @property
    def run(self) -> Runner:
        return self.segments[0].run if self._is_one_tape else self._run_segments

    def _cut(self, groups: list[Places], planning: Planning, runners: Mapping[Operation, Runner]) -> None:
        """Make a segment of each group, the last first, since each gives only what the later ones read."""
        wanted = set(self._outputs)
        self._last_uses: list[list[Tensor]] = []
        for places in reversed(groups):
            made = [tensor for op in places for tensor in op.output_tensors]
            read = dict.fromkeys(t for op in places for t in op.input_tensors if not isinstance(t.op, ops.Const))
            inputs, outputs = [t for t in read if t.op not in places], [t for t in made if t in wanted]
            if Placement.PYTHON in places.values():
                is_away = planning.device is not planning.device.host
                hosted = {op: runners.get(op) or on_host(op, planning) for op in places} if is_away else runners
                self.segments.insert(0, PythonSegment(list(places), inputs, outputs, hosted))
            else:
                self.segments.insert(0, _tape_segment(places, inputs, outputs, planning))
            self._last_uses.insert(0, [tensor for tensor in inputs if tensor not in wanted])
            wanted.update(inputs)

    def _choose_copies(self, private: int, fetched: int) -> list[tuple[Tensor, bool]]:
        """Pair each output with whether it must be copied. A tape's result need not be, unless Python may view it."""
        fresh = {t for segment in self.segments if isinstance(segment, TapeSegment) for t in segment.outputs}
        fresh -= {t for segment in self.segments if isinstance(segment, PythonSegment) for t in segment.inputs}
        results = []
        for position, tensor in enumerate(self._outputs):
            may_share = position >= private or (position >= fetched and tensor in self._constants)
            results.append((tensor, not may_share and tensor not in fresh))
            fresh.discard(tensor)
        return results

    def _run_segments(self, arrays: Sequence[Array], state: State) -> list[Array]:
        values = self._constants | dict(zip(self._inputs, arrays, strict=True))
        for segment, finished in zip(self.segments, self._last_uses, strict=True):
            results = segment.run([values[tensor] for tensor in segment.inputs], state)
            values.update(zip(segment.outputs, results, strict=True))
            for tensor in finished:
                del values[tensor]
        return [checked_copy(values[tensor]) if copied else values[tensor] for tensor, copied in self._results]


def _tape_segment(
    places: Mapping[Operation, Placement], inputs: Sequence[Tensor], outputs: Sequence[Tensor], planning: Planning
) -> TapeSegment:
    if not any(isinstance(op, LoweredControlFlow) for op in places):
        return TapeSegment(places, inputs, outputs, planning.device, planning.tapes)

    def fallback(op: LoweredControlFlow) -> Runner:
        effects = [node for node in places if node.stateful or not node.output_tensors]
        runner = stepper(op, lambda subgraph: Program(subgraph, planning, {}, private=0).run, planning.device)
        computation = Computation(op.graph, list(inputs), list(outputs), effects)
        return Program(computation, planning, {op: runner}, private=len(outputs), fetched=len(outputs)).run

    return ControlFlowSegment(places, inputs, outputs, planning, fallback)
