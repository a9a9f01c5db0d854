"""A GPU simulated by Numba's CUDA simulator. Its memory is the host's, and each access to it is bounds-checked."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphops.cuda.compiler.bounds import bounds_of
from graphops.cuda.compiler.kernel import Design, build
from graphops.cuda.compiler.numba_adapter import cuda, simulated_array
from graphops.cuda.compiler.simulated import CheckedPointer, InTurns
from graphops.cuda.driver.interface import Driver, GpuKernel, Replay
from graphops.steps.memory import address_of
from ops_registry import FailedPreconditionError
from ops_registry.core import Array, Spec

_SWITCH_SECONDS = 2e-4  # The simulator polls its threads, and keeps the GIL for this long each time.


class Simulator(Driver):
    """The simulated GPU. Each thread of a kernel is one of Python's, so blocks are tiny by default."""

    processors = most_blocks = 2
    shared_bytes = 64 << 10
    is_simulated = True

    def __init__(self, number: int, side: int = 2, capacity: int = 1 << 30) -> None:
        if number:
            raise FailedPreconditionError(f"there is no GPU {number}: the simulator plays one")
        super().__init__(number)
        self.side, self.capacity = side, capacity
        self._allocations: dict[int, Array] = {}

    def resident_blocks(self, kernel: GpuKernel) -> int:
        """The simulator runs one block after another."""
        return 1

    def _load(self, design: Design) -> GpuKernel:
        function, parameters = build(design)
        shared_bytes = bounds_of(function).shared_bytes

        def launch(blocks: int, threads: int, *arguments: Any) -> None:
            values = [
                CheckedPointer.into(*self._located(value), dtype) if is_pointer else np.dtype(dtype).type(value)
                for (_, dtype, is_pointer), value in zip(parameters, arguments, strict=True)
            ]
            _run(InTurns(function, self.warp, shared_bytes), blocks, threads, values)

        return GpuKernel(design.name, launch, parameters, 1)

    def launch_jitted(self, kernel: Any, blocks: int, arguments: Sequence[Any]) -> None:
        _run(InTurns(kernel.py_func, self.warp), blocks, self.threads, arguments)

    def as_jitted_array(self, address: int, spec: Spec) -> Any:
        array = np.ndarray(spec.concrete_shape, spec.dtype, *self._located(address))
        return simulated_array(array)

    def _located(self, address: int) -> tuple[Array, int]:
        start = max((start for start in self._allocations if start <= address), default=0)
        return self._allocations[start], address - start

    def allocate(self, nbytes: int) -> int | None:
        if nbytes + sum(memory.nbytes for memory in self._allocations.values()) > self.capacity:
            return None
        memory = np.full(nbytes, 0xFF, np.uint8)
        self._allocations[address_of(memory)] = memory
        return address_of(memory)

    def free(self, address: int) -> None:
        del self._allocations[address]

    def fill(self, address: int, byte: int, nbytes: int) -> None:
        ctypes.memset(address, byte, nbytes)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        ctypes.memmove(target, source, nbytes)

    def upload(self, address: int, array: Array) -> None:
        self.copy(address, address_of(array), array.nbytes)

    def download(self, array: Array, address: int) -> None:
        self.copy(address_of(array), address, array.nbytes)

    def wait(self, stream: int | None = None) -> None:
        """A simulated launch has ended when it returns."""

    def holds(self, address: int) -> bool:
        return any(0 <= address - start < memory.nbytes for start, memory in self._allocations.items())

    def record(self, launch_all: Callable[[], None]) -> Replay:
        def replay(first: Callable[[], object]) -> None:
            first()
            launch_all()

        return replay


def _run(kernel: InTurns, blocks: int, threads: int, arguments: Sequence[Any]) -> None:
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        cuda.jit(kernel)[blocks, threads](*arguments)
    finally:
        sys.setswitchinterval(usual)
