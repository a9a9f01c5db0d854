"""GuardedSession, a memory checker: all memory starts as poison, so that stray reads and writes show."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphops.cpu.device import Cpu
from graphops.cpu.tape.writer import TapeWriter
from graphops.kernels.user import ArrayKernel
from graphops.runtime.context import Runner
from graphops.runtime.devices import open_device
from graphops.runtime.planning.plan import Plan
from graphops.runtime.requests import Fetches, resolve_feeds
from graphops.runtime.session import Session
from graphops.runtime.state.values import State
from graphops.steps.device import Device
from graphops.steps.ir import Host, all_steps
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
        self._guards = [Guards(self._poison, np.asarray)]
        host = _GuardedCpu(self._guards[0], self._kernels, self._bound if self.device == "cpu" else set())
        if (device := open_device(self.device, host)) is host:
            return host
        from graphops.testing.gpu_guards import GuardedGpu

        self._guards.append(Guards(self._poison, lambda record: device.keep(record).copy()))
        return GuardedGpu(device, self._guards[1], self._bound)

    def _runner(self, plan: Plan, keep_on_device: bool) -> Runner:
        run, all_guards = super()._runner(plan, keep_on_device), self._guards

        def run_and_check(arrays: Sequence[Array], state: State) -> list[Array]:
            results = run(arrays, state)
            for guards in all_guards:
                guards.check()
            return results

        return run_and_check

    def left_to_python(self, fetches: Any, feeds: Sequence[str]) -> set[str]:
        """Return the names of the nodes that a request's plan runs between tapes: for a GPU, on the CPU."""
        plan, _ = self._plan(Fetches(self.graph, fetches), resolve_feeds(self.graph, feeds))
        steps = (step for program in plan.programs.values() for step in all_steps(program.code.steps))
        return {op.origin.name for step in steps if isinstance(step, Host) for op in step.segment.operations}

    def fenced(self, array: Array) -> Fenced:
        """Return a copy of a feed, in the memory that kernels will read it from."""
        if (device := self.planning.device) is device.host or array.dtype.hasobject:
            return Fenced(array, self._poison)
        from graphops.testing.gpu_guards import FencedOnGpu

        return FencedOnGpu(array, self._poison, device)


class _GuardedCpu(Cpu):
    def __init__(self, guards: Guards, kernels: dict[type[Operation], ArrayKernel], bound: set[str]) -> None:
        super().__init__()
        self._guards, self.array_kernels, self._bound = guards, kernels, bound

    def _new_writer(self) -> TapeWriter:
        writer = _GuardedWriter(self.engine)
        writer.guards, writer.bound = self._guards, self._bound
        return writer


class _GuardedWriter(GuardingWriter, TapeWriter):
    pass
