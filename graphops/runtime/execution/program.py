"""A Program: steps that are ready to run on arrays, from any number of threads at once."""

from collections.abc import Sequence
from contextlib import suppress
from operator import call
from typing import Any
from weakref import ref

from graphops.runtime.execution.cells import Cell
from graphops.runtime.execution.code import Code
from graphops.runtime.execution.pauses import PausedCall
from graphops.runtime.execution.workspace import Workspace
from graphops.runtime.state.values import Commit, State
from graphops.steps.convention import ARENA
from graphops.steps.ir import Host, Instruction, Run, all_steps
from ops_registry.core import Array

_KEPT_BY_OTHERS = 64 << 20  # bytes


class Program:
    """Runs `code`. A call whose tapes and buffers are all there is one native call, whatever its shapes."""

    def __init__(self, code: Code) -> None:
        self.code, self._arenas = code, code.device.arenas
        self._idle: list[Workspace] = []
        self._is_direct = all(result.placed for result in code.results) and not code.is_queued
        self._traced = [step.segment for step in all_steps(code.steps) if isinstance(step, Run)]
        self._editable = list({kernel for segment in self._traced for kernel in segment.editable})
        self._versions: list[object] = []

    @property
    def segments(self) -> list[Any]:
        """The segments of all its steps, those in loops and branches included, in order."""
        steps = (step.fallback if isinstance(step, Instruction) else step for step in all_steps(self.code.steps))
        return [step.segment for step in steps if isinstance(step, Run | Host) and step.segment]

    def run(self, arrays: Sequence[Array], state: State, commit: Commit | None = None) -> list[Array]:
        """Return an array for each output, given a row-major one for each input.

        If the steps overwrite variables, either `commit` is called and then all of them run, or neither happens,
        whenever Ctrl-C is pressed. The workspace and the arena are kept for later calls only if this one succeeds.
        """
        if self._editable:
            self._notice_edits()
        idle = self._idle
        try:
            workspace = idle.pop()
        except IndexError:
            workspace = Workspace(self.code)
        try:
            arena = self._arenas.pop()
        except IndexError:
            arena = Cell()
        if workspace.loans:
            workspace.loans.settle()
        workspace.slots[ARENA] = arena.address
        results = [*map(call, workspace.allocators)]
        if (status := workspace.start((*arrays, *results))) or not self._is_direct:
            results = PausedCall(workspace, arena, arrays, results, state).finish(status, commit)
            if kept := workspace.idle_bytes:
                self._keep(kept)
        self._arenas.append(arena)
        idle.append(workspace)
        return results

    def _keep(self, nbytes: int) -> None:
        """Note the bytes that a workspace keeps. If the device's other programs keep too many, free the oldest."""
        keepers = self.code.device.keepers
        keepers.pop(ref(self), None)
        total = 0
        for keeper, kept in reversed(keepers.copy().items()):
            total += kept
            if total > _KEPT_BY_OTHERS and keepers.pop(keeper, 0) and (program := keeper()):
                program._free_idle()
        keepers[ref(self)] = nbytes

    def _free_idle(self) -> None:
        idle = self._idle
        with suppress(IndexError):  # Other threads have taken the rest.
            for _ in range(len(idle)):
                (workspace := idle.pop(0)).free_idle()
                idle.append(workspace)

    def _notice_edits(self) -> None:
        """Forget all tapes if a user's kernel has changed."""
        if (versions := [kernel.version() for kernel in self._editable]) != self._versions:
            for segment in self._traced:
                segment.tapes = []
            self._idle, self._versions = [], list(versions)
