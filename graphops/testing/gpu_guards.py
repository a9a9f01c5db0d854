"""The GPU's device, writer and tape for a GuardedSession, which put the guard zones in its memory."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from graphops.cuda.arrays.device_array import DeviceArray
from graphops.cuda.device import Gpu
from graphops.cuda.driver.memory import Allocation
from graphops.cuda.tape.replay import GpuTape
from graphops.cuda.tape.writer import GpuWriter
from graphops.steps.arena import ARENA
from graphops.steps.buffers import Buffer
from graphops.steps.device import Device
from graphops.testing.fences import GUARD_BYTES, Fenced, GuardingWriter, Guards
from ops_registry.core import Array


class FencedOnGpu(Fenced):
    def __init__(self, array: Array, poison: int, device: Device) -> None:
        super().__init__(array, poison)
        self._memory = device.keep(self._memory).copy()
        memory = cast(DeviceArray, self._memory)
        inner = DeviceArray.at(memory.driver, array.shape, array.dtype, memory.address + GUARD_BYTES, memory)
        self.array = cast(Array, inner)


class GuardedGpu(Gpu):
    def __init__(self, device: Device, poison: int, bound: set[str]) -> None:
        vars(self).update(vars(device))
        self._poison, self._bound = poison, bound

    def _new_writer(self) -> GpuWriter:
        writer = _GuardedGpuWriter(self.driver)
        writer.guards, writer.bound = Guards(self._poison), self._bound
        return writer


class _GuardedGpuWriter(GuardingWriter, GpuWriter):
    def _finish(self, outputs: Sequence[Buffer]) -> GpuTape:
        return _GuardedGpuTape(GpuWriter._finish(self, self.guards.close(self, outputs)), self.guards)


class _GuardedGpuTape(GpuTape):
    def __init__(self, tape: GpuTape, guards: Guards) -> None:
        vars(self).update(vars(tape))
        self._guards = guards

    def _new_arena(self) -> Allocation:
        arena = super()._new_arena()
        self.driver.fill(arena.address, self._guards.poison, self.arena_bytes)
        return arena

    def _check(self, bases: Sequence[int], inputs: Sequence[DeviceArray]) -> None:
        self.driver.download(arena := np.empty(self.arena_bytes, np.uint8), bases[ARENA])
        self._guards.check(arena)
        super()._check(bases, inputs)
