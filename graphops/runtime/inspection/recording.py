"""Recording a profile: a request gets a separate, instrumented plan, which times each node and counts its work."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial, wraps
from typing import TYPE_CHECKING, cast

from graphops.cpu.device import Cpu
from graphops.cpu.tape.stopwatch import Account, Stopwatch
from graphops.cpu.tape.writer import TapeWriter
from graphops.internal_ops.computation import Computation
from graphops.internal_ops.control_flow import LoweredControlFlow
from graphops.internal_ops.functional_control import FunctionalControlFlow
from graphops.runtime.context import Planning, Runner
from graphops.runtime.inspection.anatomy import encloses, wrap_python_nodes
from graphops.runtime.inspection.work import bytes_touched, flops
from graphops.runtime.lru_cache import LruCache
from graphops.runtime.planning.plan import Plan
from graphops.runtime.state.values import State
from graphops.steps.buffers import Buffer
from graphops.steps.tape import Tape as BoundTape
from graphops.steps.writer import Writer
from ops_registry import Operation
from ops_registry.core import Array, Spec

if TYPE_CHECKING:
    from graphops.cuda.tape.writer import GpuWriter


@dataclass(eq=False)
class NodeRecord:
    """A node at one set of shapes. `flops` and `nbytes` are for one call."""

    op: Operation
    account: Account
    within: "NodeRecord | None"  # the loop or branch that runs it
    in_python: bool
    outputs: str = ""
    flops: int = 0
    nbytes: int = 0
    is_view: bool = False  # It calls no kernel.
    arena_bytes: int = 0  # of its tape


class Recording:
    """An instrumented plan, whose `run` adds to the `records`. A node's time excludes that of the nodes within it."""

    def __init__(self, computation: Computation, planning: Planning) -> None:
        self.watch = Stopwatch(cast(Cpu, planning.device.host))
        self.between_nodes = self.watch.new_account()
        self.records: list[NodeRecord] = []
        self.enclosing: NodeRecord | None = None  # the innermost node that Python is running
        device, tapes = copy(planning.device), LruCache[BoundTape](planning.tapes.limit)
        device.listen, self.has_gpu = partial(_Recorder, self), device is not device.host
        self.plan = Plan(computation, replace(planning, device=device, tapes=tapes))
        wrap_python_nodes(self.plan, self._recorded)

    def run(self, arrays: Sequence[Array], state: State) -> None:
        self.watch.clear_log()
        self.watch.switch(self.between_nodes)
        self.plan.run(arrays, state)
        self.watch.switch(self.watch.idle)

    def new_record(self, op: Operation, within: NodeRecord | None, in_python: bool) -> NodeRecord:
        self.records.append(NodeRecord(op, self.watch.new_account(), within, in_python))
        return self.records[-1]

    def account_of(self, record: NodeRecord | None) -> Account:
        return record.account if record else self.between_nodes

    def _recorded(self, op: Operation, runner: Runner) -> Runner:
        by_shapes: dict[object, NodeRecord] = {}
        # A loop or a branch has one record for all shapes, which the nodes within it name.
        has_functions = isinstance(op, FunctionalControlFlow | LoweredControlFlow)

        @wraps(runner, assigned=(), updated=())
        def run(inputs: Sequence[Array], state: State) -> list[Array]:
            outer, key = self.enclosing, None if has_functions else tuple(array.shape for array in inputs)
            is_new = key not in by_shapes
            if is_new:
                by_shapes[key] = self.new_record(op, outer, in_python=True)
            record = self.enclosing = by_shapes[key]
            self.watch.switch(record.account, calls=1)
            try:
                results = runner(inputs, state)
            finally:
                self.watch.switch(self.account_of(outer))
                self.enclosing = outer
            if is_new:
                record.outputs, record.flops = _shown(_specs(results)), flops(op, _specs(inputs), _specs(results))
                record.nbytes = 0 if has_functions else sum(array.nbytes for array in (*inputs, *results))
            return results

        return run


def _specs(arrays: Sequence[Array]) -> list[Spec]:
    return [Spec(array.dtype, array.shape) for array in arrays]


def _shown(specs: Sequence[Spec]) -> str:
    return ", ".join(map(str, specs))


class _Recorder:
    """Instruments a tape as it is written.

    It switches the stopwatch before each node's steps, and back to the enclosing loop or branch after them.
    """

    def __init__(self, recording: Recording, tape: Writer) -> None:
        tape.may_fork = False  # The stopwatch charges one account at a time.
        self._recording, self._tape, self._first_record = recording, tape, len(recording.records)
        self._open: list[tuple[NodeRecord, Sequence[Buffer], list[object]]] = []  # with its outputs and its arguments

    def begin(self, op: Operation, inputs: Sequence[Buffer], outputs: Sequence[Buffer]) -> None:
        while self._open and not encloses(self._open[-1][0].op, op):
            self._close()
        within = self._open[-1][0] if self._open else self._recording.enclosing
        record = self._recording.new_record(op, within, in_python=False)
        record.flops = flops(op, inputs, outputs)
        self._switch(record, calls=1)
        self._open.append((record, outputs, []))

    def note(self, arguments: Iterable[object]) -> None:
        if self._open:
            self._open[-1][2].extend(arguments)

    def end(self) -> None:
        record, outputs, arguments = self._open[-1]
        record.is_view, record.nbytes = not arguments, bytes_touched(record.op, arguments, outputs)
        self._close()
        if self._open:
            self._switch(record.within)

    def finish(self, finish: Callable[[], BoundTape]) -> BoundTape:
        while self._open:
            self._close()
        self._switch(self._recording.enclosing)
        tape = finish()
        for record in self._recording.records[self._first_record :]:
            record.arena_bytes = tape.arena_bytes
        return tape

    def _close(self) -> None:
        record, outputs, _ = self._open.pop()
        record.outputs = _shown(outputs)  # Those of a loop or a branch are known only now.

    def _switch(self, record: NodeRecord | None, calls: int = 0) -> None:
        open_nodes, self._open = self._open, []  # The switch must not count as a step of any node.
        watch, account, tape = self._recording.watch, self._recording.account_of(record), self._tape
        if isinstance(tape, TapeWriter):
            watch.write_switch(tape, account, calls)
        else:
            cast("GpuWriter", tape).interrupt(partial(watch.switch, account, calls))
        self._open = open_nodes
