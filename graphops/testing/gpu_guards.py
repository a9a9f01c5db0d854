"""The GPU's device and fences for a GuardedSession, which put the guard zones in its memory."""

from typing import cast

from graphops.cuda.arrays.device_array import DeviceArray
from graphops.cuda.device import Gpu
from graphops.cuda.tape.fixed_buffers import FixedBuffers
from graphops.cuda.tape.queue import GpuQueue
from graphops.cuda.tape.writer import GpuWriter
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
    def __init__(self, device: Device, guards: Guards, bound: set[str]) -> None:
        vars(self).update(vars(device))
        self._guards, self._bound = guards, bound

    def new_queue(self) -> GpuQueue:
        queue = super().new_queue()
        queue.buffers = _NoCopies(self.driver)
        return queue

    def _new_writer(self) -> GpuWriter:
        writer = _GuardedGpuWriter(self.driver, self.precision)
        writer.guards, writer.bound = self._guards, self._bound
        return writer


class _NoCopies(FixedBuffers):
    """Kernels must read each feed between its fences."""

    def may_copy(self, nbytes: int) -> bool:
        return False


class _GuardedGpuWriter(GuardingWriter, GpuWriter):
    pass
