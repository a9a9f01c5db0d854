"""GuardedSession, a memory checker: all memory starts as poison, so that stray reads and writes show."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np

from graphops.cpu.device import Cpu
from graphops.cpu.tape.writer import TapeWriter
from graphops.kernels.user import ArrayKernel
from graphops.runtime.context import Runner
from graphops.runtime.devices import open_device
from graphops.runtime.planning.plan import Plan
from graphops.runtime.requests import Request
from graphops.runtime.session import Session
from graphops.runtime.state.values import State
from graphops.steps.device import Device
from graphops.steps.ir import Host, Run, Step, all_steps
from graphops.steps.trace import Trace
from graphops.testing.fences import Fenced, GuardingWriter, Guards
from ops_registry import Graph, Operation, Tensor
from ops_registry.core import Array
from ops_registry.core.sizes import TracedSize, hint_of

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
        steps = self._steps(fetches, feeds)
        return {op.origin.name for step in steps if isinstance(step, Host) for op in step.segment.operations}

    def pinned(self, fetches: Any, feeds: Sequence[str]) -> set[str]:
        """Return the names of the nodes whose sizes or elements a request's traces have so far used as plain ints."""
        segments = (step.segment for step in self._steps(fetches, feeds) if isinstance(step, Run))
        traces = ((segment.inputs, tape.trace) for segment in segments for tape in segment.tapes)
        return {tensor.op.origin.name for inputs, trace in traces for tensor in _pinned(inputs, trace)}

    def _steps(self, fetches: Any, feeds: Sequence[str]) -> Iterator[Step]:
        plan, _ = self._plan(Request.of(self.graph, fetches, feeds))
        return (step for _, program in plan.programs for step in all_steps(program.code.steps))

    def fenced(self, array: Array) -> Fenced:
        """Return a copy of a feed, in the memory that kernels will read it from."""
        if (device := self.planning.device) is device.host or array.dtype.hasobject:
            return Fenced(array, self._poison)
        from graphops.testing.gpu_guards import FencedOnGpu

        return FencedOnGpu(array, self._poison, device)


def _pinned(inputs: Sequence[Tensor], trace: Trace) -> Iterator[Tensor]:
    """Every trace pins 0 and 1, the sizes that the graph declares, and those of a tensor whose elements matter."""
    forced = trace.sizes.forced_inputs()
    for tensor, (buffer, sizes, _) in zip(inputs, trace.inputs, strict=True):
        axes = zip(sizes, tensor.shape or [None] * buffer.rank, strict=False)
        free = [size for size, declared in axes if declared is None and hint_of(size) > 1]
        if any(
            cast(TracedSize, size).number in forced for size in (sizes[buffer.rank :] if buffer.has_value else free)
        ):
            yield tensor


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
