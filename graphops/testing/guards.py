"""GuardedSession, a memory checker: all memory starts as poison, so that stray reads and writes show."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphops.cpu.device import Cpu
from graphops.cpu.tape.arena import Arena
from graphops.cpu.tape.replay import Tape
from graphops.cpu.tape.writer import TapeWriter
from graphops.kernels.user import ArrayKernel
from graphops.runtime.devices import open_device
from graphops.runtime.inspection import anatomy
from graphops.runtime.planning.segments import PythonSegment
from graphops.runtime.requests import Fetches, resolve_feeds
from graphops.runtime.session import Session
from graphops.steps.buffers import Buffer
from graphops.steps.device import Device
from graphops.steps.tape import Commit
from graphops.testing.fences import Fenced, GuardingWriter, Guards
from ops_registry import Graph, Operation
from ops_registry.core import Array

POISONS = (0xFF, 0x55)  # The first is NaN as a float; the second is huge, and its lowest bit differs.


class GuardedSession(Session):
    """A session whose buffers share no memory, start out as `poison`, and have guards that are checked.

    It adds to `bound` the name of each node that it puts on a tape of its own device.
    """

    def __init__(
        self,
        graph: Graph,
        device: str,
        poison: int,
        kernels: dict[type[Operation], ArrayKernel],
        bound: set[str] | None = None,
        **options: Any,
    ) -> None:
        self._poison, self._kernels, self._bound = poison, kernels, set() if bound is None else bound
        super().__init__(graph, device, **options)

    def _new_device(self) -> Device:
        host = _GuardedCpu(self._poison, self._kernels, self._bound if self.device == "cpu" else set())
        if (device := open_device(self.device, host)) is host:
            return host
        from graphops.testing.gpu_guards import GuardedGpu

        return GuardedGpu(device, self._poison, self._bound)

    def left_to_python(self, fetches: Any, feeds: Sequence[str]) -> set[str]:
        """Return the names of the nodes that a request's plan runs between tapes: for a GPU, on the CPU."""
        plan, _ = self._plan(Fetches(self.graph, fetches), resolve_feeds(self.graph, feeds))
        segments = (segment for phase in anatomy.phases(plan).values() for segment in phase)
        return {op.origin.name for each in segments if isinstance(each, PythonSegment) for op in each.operations}

    def fenced(self, array: Array) -> Fenced:
        """Return a copy of a feed, in the memory that kernels will read it from."""
        if (device := self.planning.device) is device.host or array.dtype.hasobject:
            return Fenced(array, self._poison)
        from graphops.testing.gpu_guards import FencedOnGpu

        return FencedOnGpu(array, self._poison, device)


class _GuardedCpu(Cpu):
    def __init__(self, poison: int, kernels: dict[type[Operation], ArrayKernel], bound: set[str]) -> None:
        super().__init__()
        self._poison, self.array_kernels, self._bound = poison, kernels, bound

    def _new_writer(self) -> TapeWriter:
        writer = _GuardedWriter(self.engine)
        writer.guards, writer.bound = Guards(self._poison), self._bound
        return writer


class _GuardedWriter(GuardingWriter, TapeWriter):
    def _finish(self, outputs: Sequence[Buffer]) -> Tape:
        return _GuardedTape(TapeWriter._finish(self, self.guards.close(self, outputs)), self.guards)


class _GuardedTape(Tape):
    def __init__(self, tape: Tape, guards: Guards) -> None:
        vars(self).update(vars(tape))
        self._guards = guards

    def run(self, inputs: Sequence[Array], arenas: list[Arena], commit: Commit | None = None) -> list[Array]:
        arena = Arena(self.arena_bytes)
        memory = np.frombuffer(arena.words, np.uint8)
        memory[:] = self._guards.poison
        results = super().run(inputs, [arena], commit)
        self._guards.check(memory)
        return results
