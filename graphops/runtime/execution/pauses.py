"""What Python does each time the walker pauses, until a call has ended."""

from collections import deque
from collections.abc import Iterable, Sequence
from ctypes import POINTER, c_int64, cast
from functools import partial
from itertools import chain, repeat, takewhile
from operator import call, setitem
from threading import current_thread, main_thread
from typing import Any

from graphops.cpu import convention as c
from graphops.cpu.threads.pool import POOL
from graphops.runtime.execution.cells import Cell
from graphops.runtime.execution.growth import Growth
from graphops.runtime.execution.registers import Registers
from graphops.runtime.execution.workspace import Frame, Workspace
from graphops.runtime.state.forking import without_a_fork
from graphops.runtime.state.values import Commit, State
from graphops.steps.device import CommandQueue
from graphops.steps.ir import AssignStep, Host, Register, Run
from graphops.steps.tape import Tape
from graphops.steps.uninterrupted import run_uninterrupted
from ops_registry.core import Array
from ops_registry.core.limits.deadline import check_deadline

_POINTER = POINTER(c_int64)
_NEEDS_NOTHING = frozenset({c.PAUSED, c.ALONE})


class PausedCall:
    """A call whose walk has not simply ended. `cpu/convention.py` lists the statuses with which it may stop."""

    def __init__(
        self, workspace: Workspace, arena: Cell, inputs: Sequence[Array], placed: Sequence[Array], state: State
    ) -> None:
        self._workspace, self._code, self._state = workspace, workspace.code, state
        self._registers = Registers(workspace, inputs, placed)
        self._walk = workspace.walk
        self._growth = Growth(workspace, arena)  # It also keeps the arena alive for a detached walk.
        self._last_traced: object = None

    def finish(self, status: int, commit: Commit | None) -> list[Array]:
        """Go on to the end, and return the results."""
        while status > c.RESHAPED:
            check_deadline()
            if status == c.COMMITTING:
                assert commit is not None
                queue = self._workspace.queue
                status = self._commit_and_flush(commit, queue) if queue else self._commit_and_walk(commit)
            elif status == c.FOREIGN:
                self._registers.describe_inputs()
                status = self._walk()
            else:
                status = self._walk_detached() if self._serve(self._workspace.frame) else self._walk()
        self._workspace.flush()
        return self._registers.results()

    def _serve(self, frame: Frame) -> bool:
        """Do what a frame has stopped for, or its branches have. Return whether a long step is next."""
        status = frame[c.STATUS]
        if status == c.ALONE:
            self._hire()
        elif frame[c.HAS_FORKED] and status > c.PAUSED:
            return any([self._serve(branch) for branch in _branches(frame)])  # noqa: C419 (all must be served)
        elif status == c.SHORT:
            self._growth.grow(frame)
        elif status == c.HEAP_FULL:
            self._growth.grow_string_heap(frame)
        elif status == c.UNTRACED:
            self._workspace.flush()
            self._add_variant(frame)
        elif status == c.HOSTED:
            self._workspace.flush()
            self._run_on_host(frame)
        elif status == c.FULL:
            assert self._workspace.queue is not None
            self._workspace.queue.make_room()
        elif status == c.REMOTE:
            self._workspace.flush()
            self._workspace.cells[frame[c.WANTED_CELL]].fetch(self._code.device)
        elif status >= c.FAULT:
            raise self._error(frame)
        return bool(status == c.LONG)

    def _add_variant(self, frame: Frame) -> None:
        """Offer the walker the tapes that other calls have made, or else trace another."""
        position, encoded = self._workspace.position(frame), self._code.encoded
        step, first = encoded.steps[position], encoded.words[position + c.VARIANTS]
        assert isinstance(step, Run)
        variants = step.segment.tapes
        if self._workspace.variants.get(first, {}).keys() >= set(variants):
            variants = self._trace(step)
        else:
            self._last_traced = None
        self._workspace.link(first, variants)

    def _trace(self, step: Run) -> list[Tape]:
        segment = step.segment
        inputs, valued = zip(step.inputs, segment.inputs, strict=True), segment.shape_determining | segment.folded
        specs = [self._registers.spec(register, tensor in valued) for register, tensor in inputs]
        request = step, [(spec.shape, spec.value is None or spec.value.tobytes()) for spec in specs]
        if request == self._last_traced:
            raise RuntimeError("a tape refuses the sizes that it was traced on; this is a bug")
        self._last_traced = request
        variants: list[Tape] = segment.trace(
            specs, positions_among(step.inputs, step.dying), positions_among(step.outputs, self._code.placed)
        )
        return variants

    def _run_on_host(self, frame: Frame) -> None:
        position, registers = self._workspace.position(frame), self._registers
        step = self._code.encoded.steps[position]
        if isinstance(step, Register):  # A branch's flag is a variable that has no value, so this raises.
            registers.read(step)
        elif isinstance(step, AssignStep):
            registers.write(step.target, registers.peek(step.source))
        else:
            assert isinstance(step, Host)
            self._growth.prepare_for(step)
            read = registers.peek if step.segment.takes_missing_values else registers.read
            results = step.segment.run(
                [read(register, register in step.dying) for register in step.inputs], self._state
            )
            for register, array in zip(step.outputs, results, strict=True):
                registers.write(register, array)
        frame[c.STEP] += 8 * self._code.encoded.words[position + c.LENGTH]

    def _error(self, frame: Frame) -> Exception:
        if frame[c.STATUS] != c.FAULT:
            return RuntimeError("a kernel raised an exception; this is a bug")
        tape, slots = self._workspace.variant_at(frame[c.SLOTS])
        launch, culprit = tape.blame_at(frame[c.STEP], slots)
        return tape.error(launch, slots[culprit], slots, self._code.device.read)

    def _hire(self) -> None:
        if team := self._code.engine.team:
            POOL.hire(team.work)

    def _walk_detached(self) -> int:
        """Walk on another thread, so that this one sees Ctrl-C and timeouts, and can cancel a long unit."""
        settings = self._workspace.settings

        def walk() -> None:  # It keeps the call's memory alive, since a second Ctrl-C makes the caller leave at once.
            while self._walk() == c.PAUSED and not settings[c.CANCEL]:
                pass

        settings[c.IS_DETACHED] = True
        run_uninterrupted(walk, partial(setitem, settings, c.CANCEL, 1))
        settings[c.IS_DETACHED] = False
        return int(self._workspace.frame[c.STATUS])

    def _commit_and_walk(self, commit: Commit) -> int:
        """Commit and walk within one call of a builtin, since Python runs signal handlers only between bytecodes."""
        frame, settings = self._workspace.frame, self._workspace.settings
        frame[c.STEP] += 8 * _at(frame[c.STEP])[c.LENGTH]
        settings[c.IS_DETACHED] = True
        walking = takewhile(_NEEDS_NOTHING.__contains__, map(call, repeat(self._walk)))
        without_a_fork(partial(deque, chain(map(call, [commit]), walking), maxlen=0))
        settings[c.IS_DETACHED] = False
        self._hire()
        return int(frame[c.STATUS])

    def _commit_and_flush(self, commit: Commit, queue: CommandQueue) -> int:
        """Commit, and launch the updates that are queued. Several launches need a thread that sees no signals."""
        launch = partial(queue.flush, commit)
        may_be_divided = current_thread() is main_thread() and not queue.is_one_launch
        without_a_fork(partial(run_uninterrupted, launch) if may_be_divided else launch)
        frame = self._workspace.frame
        frame[c.STEP] += 8 * _at(frame[c.STEP])[c.LENGTH]
        return self._walk()


def positions_among(registers: Sequence[Register], among: Iterable[Register]) -> set[int]:
    wanted = set(among)
    return {position for position, register in enumerate(registers) if register in wanted}


def _at(address: int) -> Any:
    return cast(address, _POINTER)


def _branches(frame: Frame) -> list[Frame]:
    step, slots = _at(frame[c.STEP]), _at(frame[c.SLOTS])
    first = slots[step[c.FRAMES]] + slots[step[c.FRAMES + 1]]
    return [_at(first + 8 * c.FRAME_WORDS * number) for number in range(slots[step[c.UNITS]])]
