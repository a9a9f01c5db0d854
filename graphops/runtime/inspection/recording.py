"""Recording a run: a request gets a separate, instrumented plan, which notes what each node does."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from graphops.cpu.convention import MISSING
from graphops.cpu.device import Cpu
from graphops.cpu.tape.stopwatch import BYTES, FLOPS, Account, Stopwatch
from graphops.cpu.tape.writer import TapeWriter
from graphops.internal_ops.computation import Computation
from graphops.runtime.context import Planning, Runner
from graphops.runtime.inspection.work import bytes_touched, flops
from graphops.runtime.planning.plan import Plan
from graphops.runtime.shared_values import SharedValues
from graphops.runtime.state.values import MissingValue, State
from graphops.steps.buffers import Buffer
from graphops.steps.ir import Fork, Host, IfStep, Instruction, LoopStep, Register, Run, Step, Steps
from graphops.steps.memory import address_of
from graphops.steps.trace import Trace
from graphops.steps.writer import Writer
from ops_registry import Operation
from ops_registry.core import Array, Spec, dtypes
from ops_registry.core.shapes import MAX_RANK
from ops_registry.core.sizes import hint_of

if TYPE_CHECKING:
    from graphops.cuda.tape.writer import GpuWriter


@dataclass(eq=False)
class NodeRecord:
    """A node in one trace, or a node that is on no tape."""

    op: Operation
    account: Account
    within: "NodeRecord | None"  # the loop or branch that runs it
    in_python: bool = False  # Python has run it.
    is_view: bool = False  # It calls no kernel.
    shapes: Array = field(init=False)  # the rank and the sizes that each output first had, which native code may note

    def __post_init__(self) -> None:
        self.shapes = np.full((len(self.op.output_tensors), 1 + MAX_RANK), MISSING, np.int64)

    def note_shapes(self, outputs: Sequence[Array | Buffer]) -> None:
        for noted, output in zip(self.shapes, outputs, strict=False):
            if noted[0] == MISSING:
                noted[: 1 + len(output.shape)] = len(output.shape), *map(hint_of, output.shape)

    @property
    def outputs(self) -> str:
        """Their dtypes and shapes: those that the graph declares, if none have been noted."""
        shapes = zip(self.op.output_tensors, self.shapes.tolist(), strict=True)
        return ", ".join(
            str(Spec(tensor.dtype, tensor.shape if rank == MISSING else tuple(sizes[:rank])))
            for tensor, (rank, *sizes) in shapes
        )


class Recording:
    """An instrumented plan, whose `run` adds to the `records`. A node's time excludes that of the nodes within it.

    `steps` has those of each phase as an ordinary plan has them. So has each trace, unless the recording `times_tapes`.
    """

    def __init__(self, computation: Computation, planning: Planning, times_tapes: bool) -> None:
        self.host, self.times_tapes = cast(Cpu, planning.device.host), times_tapes
        self.watch = Stopwatch(self.host)
        self.between_nodes = self.watch.new_account()
        self.records: list[NodeRecord] = []
        self._enclosing: dict[Operation, NodeRecord | None] = {}  # of the nodes on tapes
        device = copy(planning.device)
        device.listen, self.has_gpu = partial(_Recorder, self), device is not device.host
        self._plan = Plan(computation, replace(planning, device=device, shared=SharedValues()))
        self.steps: dict[str, Steps] = {}
        for phase, program in self._plan.programs:  # A program is encoded only when it first runs.
            self.steps.setdefault(phase, []).extend(program.code.steps)
            program.code.steps[:] = self._instrumented(program.code.steps, None)

    def run(self, arrays: Sequence[Array], state: State) -> None:
        self.watch.clear_log()
        self.watch.switch(self.between_nodes)
        self._plan.run(arrays, state)
        self.watch.switch(self.watch.idle)

    def close(self) -> None:
        """Free the plan and its weights now. It refers to this recording, so it would wait for a garbage collection."""
        del self._plan, self.steps, self.watch

    def new_record(self, op: Operation, within: NodeRecord | None = None) -> NodeRecord:
        self.records.append(NodeRecord(op, self.watch.new_account(), within or self._enclosing.get(op)))
        return self.records[-1]

    def account_of(self, record: NodeRecord | None) -> Account:
        return record.account if record else self.between_nodes

    def _instrumented(self, steps: Steps, within: NodeRecord | None) -> Steps:
        return [added for step in steps for added in self._instrument(step, within)]

    def _instrument(self, step: Step, within: NodeRecord | None) -> Steps:
        match step:
            case Run():
                self._enclosing |= dict.fromkeys(step.segment.operations, within)
            case Host():
                for op, runner in step.segment.runners.items():
                    step.segment.runners[op] = partial(self._run_timed, self.new_record(op, within), runner)
            case Instruction() if segment := step.fallback.segment:
                record = self.new_record(op := segment.operations[0], within)
                segment.runners[op] = partial(_run_in_python, record, segment.runners[op])
                return self._timed(record, step)
            case Fork():  # The stopwatch charges one account at a time.
                return self._instrumented([inner for branch in step.branches for inner in branch], within)
            case LoopStep() | IfStep():
                inner = self.new_record(step.node, within) if step.node else within
                each = partial(self._instrumented, within=inner)
                if isinstance(step, LoopStep):
                    step = step._replace(test=each(step.test), body=each(step.body))
                else:
                    step = step._replace(branches=list(map(each, step.branches)))
                if step.node and inner:
                    return self._timed(inner, step)
        return [step]

    def _timed(self, record: NodeRecord, step: Instruction | LoopStep | IfStep) -> Steps:
        switch, notes = self.watch.instruction, _shape_notes(record, step.outputs)
        return [switch(record.account, is_call=True), step, *notes, switch(self.account_of(record.within))]

    def _run_timed(self, record: NodeRecord, runner: Runner, inputs: Sequence[Array], state: State) -> list[Array]:
        self.watch.switch(record.account, calls=1)
        results = runner(inputs, state)
        self.watch.switch(self.account_of(record.within))
        _note_python(record, inputs, results)
        return results


def _shape_notes(record: NodeRecord, outputs: Sequence[Register]) -> Iterator[Instruction]:
    for register, noted in zip(outputs, record.shapes, strict=False):
        if not dtypes.is_opaque(register.dtype):
            yield Instruction("clock.note_shape", [register], Host(None, [register], []), [address_of(noted)])


def _run_in_python(record: NodeRecord, runner: Runner, inputs: Sequence[Array], state: State) -> list[Array]:
    _note_python(record, inputs, results := runner(inputs, state))
    return results


def _note_python(record: NodeRecord, inputs: Sequence[Array], results: Sequence[Array]) -> None:
    if not record.in_python:
        record.note_shapes(results)
    record.in_python, inputs = True, [array for array in inputs if not isinstance(array, MissingValue)]
    record.account.words[FLOPS] += flops(record.op, _specs(inputs), _specs(results))
    record.account.words[BYTES] += sum(array.nbytes for array in (*inputs, *results))


def _specs(arrays: Sequence[Array]) -> list[Spec]:
    return [Spec(array.dtype, array.shape) for array in arrays]


class _Recorder:
    """Makes a record of each node of a trace as it is written.

    To time them, it switches the stopwatch before each node, and to the enclosing loop or branch after the last.
    Each switch charges the work of the node before it. That is in traced sizes, so it is right for every call.
    """

    def __init__(self, recording: Recording, tape: Writer) -> None:
        self._recording, self._tape = recording, tape
        self._node: tuple[NodeRecord, Sequence[Buffer], Sequence[Buffer]] | None = None  # with its inputs and outputs
        self._arguments: list[object] = []
        self._work = 0, 0
        if recording.times_tapes:
            tape.may_fork = False

    def begin(self, op: Operation, inputs: Sequence[Buffer], outputs: Sequence[Buffer]) -> None:
        self._switch(record := self._recording.new_record(op), calls=1)
        self._node, self._arguments = (record, inputs, outputs), []

    def note(self, arguments: Iterable[object]) -> None:
        self._arguments += arguments

    def end(self) -> None:
        assert self._node is not None
        record, inputs, outputs = self._node
        record.is_view = not self._arguments
        record.note_shapes(outputs)
        if self._recording.times_tapes:
            self._work = flops(record.op, inputs, outputs), bytes_touched(record.op, self._arguments, outputs)

    def finish(self, finish: Callable[[], Trace]) -> Trace:
        if self._node:
            self._switch(self._node[0].within)
        self._tape.listener = None  # The cycle would keep the trace's constants alive.
        return finish()

    def _switch(self, record: NodeRecord | None, calls: int = 0) -> None:
        if not self._recording.times_tapes:
            return
        watch, account, tape = self._recording.watch, self._recording.account_of(record), self._tape
        if isinstance(tape, TapeWriter):
            watch.write_switch(tape, account, calls, *self._work)
        else:
            cast("GpuWriter", tape).interrupt(partial(watch.switch, account, calls), *self._work)
