"""The driver interface: what graphops asks of a GPU. Each GPU has one Driver and one stream for all sessions."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from graphops.cuda.compiler.kernel import Design, Parameter
from graphops.cuda.driver.blas import Blas
from graphops.cuda.driver.memory import MemoryPool
from ops_registry.core import Array, Spec, dtypes

Replay: TypeAlias = Callable[[Callable[[], object]], None]
"""Calls a function, and then launches a graph. If the function is a builtin, Ctrl-C cannot come between the two."""


class GpuKernel(NamedTuple):
    """`launch` takes the numbers of blocks and of their threads, and then a number for each parameter."""

    name: str
    launch: Callable[..., None]
    parameters: list[Parameter]
    blocks_per_processor: int  # that fit at once, if each has the most threads that its bounds allow


class Driver(ABC):
    """One GPU, whose blocks have `side**2` threads. Call the abstract methods only while it is `in_use`."""

    side: int
    processors: int
    most_blocks: int  # of a launch; its threads take further units in a loop
    shared_bytes: int  # the most that a block can have
    blas: Blas | None = None
    is_simulated = False
    stream: Any = 0  # that work is launched on, which is another while a graph records
    _retained: list[object] | None = None

    def __init__(self, number: int) -> None:
        self.number, self.pool = number, MemoryPool(self)
        self.kernels: dict[Design, GpuKernel] = {}
        self._lock = threading.RLock()

    @property
    def threads(self) -> int:
        return self.side**2

    @property
    def warp(self) -> int:
        return 2 * self.side

    def resident_blocks(self, kernel: GpuKernel) -> int:
        """Return how many of a kernel's blocks can run at once, which is the most for a cooperative launch."""
        return self.processors * kernel.blocks_per_processor

    def in_use(self) -> AbstractContextManager[object]:
        """Keep other threads off the stream."""
        return self._lock

    def retain(self, resource: object) -> None:
        """Keep what a launch needs for as long as the graph that is being recorded, if one is."""
        if self._retained is not None:
            self._retained.append(resource)

    def load(self, name: str, **options: object) -> GpuKernel:
        """Return the kernel that "family.module.function" names, for the dtypes and formulas that `options` give."""
        spelled = ((key, dtypes.name_of(v) if isinstance(v, np.dtype) else v) for key, v in options.items())
        if (design := Design(name, self.side, tuple(spelled))) not in self.kernels:
            with self.in_use():
                self.kernels[design] = self._load(design)
        return self.kernels[design]

    @abstractmethod
    def _load(self, design: Design) -> GpuKernel: ...

    @abstractmethod
    def launch_jitted(self, kernel: Any, blocks: int, arguments: Sequence[Any]) -> None:
        """Launch a user's kernel. An argument is one of Numba's, or comes from `as_jitted_array`."""

    @abstractmethod
    def as_jitted_array(self, address: int, spec: Spec) -> Any: ...

    @abstractmethod
    def allocate(self, nbytes: int) -> int | None:
        """Return the address of new memory, or None if there is not enough."""

    @abstractmethod
    def free(self, address: int) -> None: ...

    @abstractmethod
    def fill(self, address: int, byte: int, nbytes: int) -> None: ...

    @abstractmethod
    def copy(self, target: int, source: int, nbytes: int) -> None: ...

    @abstractmethod
    def upload(self, address: int, array: Array) -> None:
        """The array may change as soon as this returns."""

    @abstractmethod
    def download(self, array: Array, address: int) -> None:
        """Wait for all that has been launched, and fill the array."""

    @abstractmethod
    def wait(self, stream: int | None = None) -> None:
        """Wait for all that has been launched on our stream, or on another library's."""

    @abstractmethod
    def holds(self, address: int) -> bool:
        """Return whether an address lies in this GPU's memory."""

    @abstractmethod
    def record(self, launch_all: Callable[[], None]) -> Replay:
        """Return a function that launches at once all that `launch_all` would."""
