"""A GPU, as the runtime sees it."""

from collections.abc import Sequence
from copy import copy
from functools import cache, partial
from threading import Lock
from typing import Any, cast

import numpy as np

from graphops.cuda.arrays import feeds
from graphops.cuda.arrays.device_array import DeviceArray
from graphops.cuda.compiler.dialect import IS_SIMULATED
from graphops.cuda.driver.interface import Driver
from graphops.cuda.ops.dispatch import BINDERS, EXPANSIONS, LOWERINGS, has_binder
from graphops.cuda.tape.encoder import GpuEncoder, GpuTape
from graphops.cuda.tape.queue import GpuQueue
from graphops.cuda.tape.writer import GpuWriter
from graphops.cuda.user import bind_jitted
from graphops.internal_ops.computation import Replacement
from graphops.kernels.user import GPU_KERNELS, ArrayKernel, find_user_kernel
from graphops.passes.fusion.borders import fuse_borders
from graphops.passes.fusion.elementwise import fuse_elementwise
from graphops.passes.fusion.epilogues import fuse_unpacked_epilogues
from graphops.passes.precision import FLOAT32, Precision
from graphops.passes.size_arithmetic import is_bookkeeping
from graphops.steps.buffers import Block, Buffer
from graphops.steps.convention import REMOTE
from graphops.steps.device import Device
from graphops.steps.dispatch import Bind
from graphops.steps.trace import Trace
from ops_registry import Operation
from ops_registry.core import Array, Spec
from ops_registry.core.dtypes import DType

_opening = Lock()


@cache
def _driver(number: int) -> Driver:
    if IS_SIMULATED:
        from graphops.cuda.driver.simulator import Simulator

        return Simulator(number)
    from graphops.cuda.driver.hardware import Hardware

    return Hardware(number)


def _is_only_on_gpu(array: object) -> bool:
    return isinstance(array, DeviceArray) and array.mirror is None


class Gpu(Device):
    """One session's use of a GPU. What has no kernel there runs on the `host`.

    The array of an input or a result may be a DeviceArray in place of a NumPy array.
    """

    folds_integers = attends_in_place = True
    precision = FLOAT32

    def __init__(self, number: int, host: Device) -> None:
        super().__init__()
        with _opening:
            self.driver = _driver(number)
        self._host, self.array_kernels = host, GPU_KERNELS

    @property
    def host(self) -> Device:
        return self._host

    def in_precision(self, precision: Precision) -> Device:
        (device := copy(self)).precision = precision
        return device

    def _users_kernel(self, op: Operation) -> ArrayKernel | None:
        """Numba never compiles a `@cuda.jit` function again, so there are no edits to watch for."""
        return find_user_kernel(self.array_kernels, op)

    def expand(self, op: Operation) -> Replacement:
        if self._users_kernel(op):
            return None
        if (expansion := EXPANSIONS.find(op)) and (expanded := expansion(op, self.driver)) is not None:
            return expanded
        return self.host.expand(op)

    def lower(self, op: Operation) -> Replacement:
        if (expansion := self.expand(op)) is not None:
            return expansion
        if (lowering := LOWERINGS.find(op)) and (lowered := lowering(op, self.driver)) is not None:
            return lowered
        return None if self.has_kernel(op) else self.host.lower(op)

    fusions = fuse_unpacked_epilogues, fuse_borders, fuse_elementwise

    def may_fuse(self, op: Operation) -> bool:
        """Small integer ops stay apart, since a size program computes those whose operands the host knows."""
        is_ours = op.built_in and not self._users_kernel(op)
        return is_ours and not all(is_bookkeeping(tensor.spec) for tensor in (*op.input_tensors, *op.output_tensors))

    def has_kernel(self, op: Operation) -> bool:
        return bool(self._users_kernel(op)) or has_binder(op)

    def choose_kernels(self, op: Operation) -> Bind:
        if kernel := self._users_kernel(op):
            return partial(bind_jitted, kernel, op)
        binder = BINDERS.find(op)
        assert binder is not None
        return binder(op, self.driver)

    def encode(self, trace: Trace) -> GpuTape:
        return GpuEncoder(trace, self.driver, self.host).tape()

    def new_queue(self) -> GpuQueue:
        return GpuQueue(self.driver, self.read)

    def _new_writer(self) -> GpuWriter:
        return GpuWriter(self.driver, self.precision)

    def constant(self, array: Array) -> Buffer:
        return Buffer(array.dtype, array.shape, array, block=Block(array.nbytes, contents=self.keep(array)))

    def allocate(self, nbytes: int) -> tuple[Any, int]:
        with self.driver.in_use():
            memory = self.driver.pool.take(nbytes)
        return memory, memory.address + REMOTE

    def locate(self, array: Array) -> int:
        return cast(DeviceArray, array).address + REMOTE

    def move(self, target: int, source: int, nbytes: int) -> None:
        with self.driver.in_use():
            self.driver.copy(target - REMOTE, source - REMOTE, nbytes)

    def view(self, memory: Any, spec: Spec) -> Array:
        return cast(Array, DeviceArray.at(self.driver, spec.concrete_shape, spec.dtype, memory.address, memory))

    def copy_of(self, address: int, spec: Spec) -> Array:
        return cast(Array, DeviceArray.copied(self.driver, spec.concrete_shape, spec.dtype, address - REMOTE))

    def read(self, address: int, spec: Spec) -> Array:
        if (array := np.empty(spec.concrete_shape, spec.dtype)).size:
            with self.driver.in_use():
                self.driver.download(array, address - REMOTE)
        return array

    def keep(self, array: Array) -> Array:
        if array.dtype.hasobject or not isinstance(array, np.ndarray):
            return array
        return cast(Array, DeviceArray.mirroring(self.driver, array))

    def accept(self, value: object, dtype: DType | None) -> Array:
        return cast(Array, feeds.accept(self.driver, value, dtype))

    def deliver(self, results: Sequence[Array], keep_on_device: bool) -> list[Array]:
        """The run has ended when this returns, so its feeds may change. A download waits for that too."""
        with self.driver.in_use():
            delivered = list(map(self._own if keep_on_device else np.asarray, results))
            if keep_on_device or not any(map(_is_only_on_gpu, results)):
                self.driver.wait()
        return delivered

    def _own(self, result: Array) -> Array:
        return self.keep(result).copy() if isinstance(result, np.ndarray) and not result.dtype.hasobject else result

    def release(self) -> None:
        super().release()
        self.host.release()
        with self.driver.in_use():
            self.driver.pool.release()
