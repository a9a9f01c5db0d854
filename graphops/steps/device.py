"""The interface of a device, through which the runtime loads kernels, traces and encodes segments, and moves arrays."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from ctypes import memmove
from typing import Any, Protocol

import numpy as np

from graphops.passes.device import DeviceDescription
from graphops.passes.precision import Precision
from graphops.steps.buffers import Buffer, constant_buffer
from graphops.steps.dispatch import Bind
from graphops.steps.memory import address_of, aligned_empty
from graphops.steps.slots import Slots
from graphops.steps.tape import Tape
from graphops.steps.trace import Trace
from graphops.steps.writer import Listener, Writer
from ops_registry import Operation
from ops_registry.core import Array, Spec
from ops_registry.core.arrays import as_array
from ops_registry.core.dtypes import DType


class Editable(Protocol):
    """A user's kernel, whose code may change between runs."""

    def version(self) -> Hashable: ...


class StableAddresses(Protocol):
    """Keeps the addresses in a queue's commands the same from call to call, by copying the arrays that move."""

    @property
    def large_bytes(self) -> int:
        """The memory that `free` would let go of."""

    def locate(self, array: Array, cell: int) -> tuple[object, int]:
        """Return what keeps an array where commands can read it, and that address.

        That is the array itself if it is read where it lies.
        """

    def may_copy(self, nbytes: int) -> bool:
        """Return whether to copy a tensor out of its cell, so that the cell keeps its buffer."""

    def end_call(self) -> None:
        """Note that all the commands of a call have been launched."""

    def free(self) -> None: ...


class CommandQueue(Protocol):
    """Where the walker puts the work for a device that has its own memory. `convention.py` has the layout."""

    address: int

    @property
    def buffers(self) -> StableAddresses: ...

    @property
    def is_one_launch(self) -> bool:
        """Whether a flush would call its `commit` and start all the work in one step, which Ctrl-C cannot divide."""

    def flush(self, commit: Callable[[], object] = ...) -> None:
        """Call `commit`, start all the work that is queued, and raise the first fault that it reports."""

    def make_room(self) -> None:
        """Flush, and then have as much room as the walker has asked for."""


class Device(DeviceDescription, ABC):
    """One session's use of a processor, beyond what the passes ask of it.

    The default methods suit a device that shares Python's memory.
    """

    may_fork = False  # whether independent loops may run side by side
    folds_integers = False  # whether size programs do all the arithmetic on integers that the host happens to know

    def __init__(self) -> None:
        self.arenas: list[Any] = []  # of finished calls
        self.keepers: dict[Any, int] = {}  # weak references to programs, oldest first: the bytes that each keeps
        self.listen: Callable[[Writer], Listener] | None = None

    @property
    @abstractmethod
    def host(self) -> "Device":
        """The CPU, which runs what this device has no kernel for."""

    @abstractmethod
    def choose_kernels(self, op: Operation) -> Bind:
        """Load what an op needs, and return what adds its steps to a trace."""

    @abstractmethod
    def encode(self, trace: Trace) -> Tape: ...

    @abstractmethod
    def _new_writer(self) -> Writer: ...

    def new_writer(self) -> Writer:
        writer = self._new_writer()
        writer.listener = self.listen and self.listen(writer)
        return writer

    def in_precision(self, precision: Precision) -> "Device":
        """Return the device to use in a precision. It is this one, unless the binders choose how to round."""
        return self

    def editable_kernel(self, op: Operation) -> Editable | None:
        """Return the user's kernel that runs `op`, if its code may change between runs."""
        return None

    def prepare(self) -> None:
        """Start to compile the kernels that every program needs."""
        self.host.prepare()

    def new_queue(self) -> CommandQueue | None:
        """Return a queue for one workspace, unless the walker calls this device's kernels itself."""
        return None

    def encode_enqueuing(self, slots: Slots, operands: Sequence[int], commits: bool) -> list[int]:
        """Return the walker's steps for a tape that only goes on a queue."""
        return self.host.encode_enqueuing(slots, operands, commits)

    def constant(self, array: Array) -> Buffer:
        """Return the buffer of a row-major array that many traces may name."""
        return constant_buffer(array)

    def allocate(self, nbytes: int) -> tuple[Any, int]:
        """Return what owns some new memory, and its address."""
        memory = aligned_empty((nbytes,), np.dtype(np.uint8), nbytes)
        return memory, address_of(memory)

    def locate(self, array: Array) -> int:
        """Return the address at which tapes can read or write an array from `keep`."""
        return address_of(array)

    def move(self, target: int, source: int, nbytes: int) -> None:
        """Copy between two addresses in memory from `allocate`."""
        memmove(target, source, nbytes)

    def view(self, memory: Any, spec: Spec) -> Array:
        """Return an array that takes over memory from `allocate`."""
        return np.ndarray(spec.concrete_shape, spec.dtype, memory)

    def copy_of(self, address: int, spec: Spec) -> Array:
        """Return a copy, on this device, of the array at an address."""
        return self.read(address, spec)

    def read(self, address: int, spec: Spec) -> Array:
        """Return a copy, on the host, of the array at an address."""
        array = np.empty(spec.concrete_shape, spec.dtype)
        memmove(address_of(array), address, array.nbytes)
        return array

    def keep(self, array: Array) -> Array:
        """Return the device's form of an array that many runs will read, and that will not change."""
        return array

    def accept(self, value: object, dtype: DType | None) -> Array:
        """Convert a feed."""
        return as_array(value, dtype)

    def deliver(self, results: Sequence[Array], keep_on_device: bool) -> list[Array]:
        """Turn what a plan has returned into the caller's results."""
        return list(results)

    def release(self) -> None:
        """Let go of working memory."""
        self.arenas.clear()
