"""The primitives of the dialect in Numba's simulator, where each thread of a kernel is one of Python's."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphops.cuda.compiler.bounds import VECTOR_BYTES

_SHUFFLE_SECONDS = 120  # A thread that has waited so long for the rest of its warp would wait for ever.


class CheckedPointer:
    """The position `start` among some `elements`, the first of which is aligned for vectors."""

    def __init__(self, elements: NDArray[Any], start: int = 0) -> None:
        self.elements, self.start = elements, start

    @classmethod
    def into(cls, memory: NDArray[Any], offset: int, dtype: Any) -> "CheckedPointer":
        """Return a pointer to a byte of some memory."""
        start, misaligned = divmod(offset, itemsize := np.dtype(dtype).itemsize)
        if misaligned:
            raise IndexError(f"a pointer to {dtype} is not aligned")
        return cls(memory[: memory.size // itemsize * itemsize].view(dtype), start)

    def _checked(self, index: int) -> int:
        if not 0 <= (position := self.start + int(index)) < len(self.elements):
            raise IndexError(f"element {index} lies outside the memory that its pointer points to")
        return position

    def __getitem__(self, index: int) -> Any:
        return self.elements[self._checked(index)]

    def __setitem__(self, index: int, value: Any) -> None:
        self.elements[self._checked(index)] = np.asarray(value).astype(self.elements.dtype)

    def span(self, index: int, count: int) -> NDArray[Any]:
        """Return `count` elements that one instruction accesses, which must be aligned to their size together."""
        if (first := self._checked(index)) % count:
            raise IndexError(f"the vector at element {index} is not aligned")
        return self.elements[first : self._checked(index + count - 1) + 1]


class InTurns:
    """One launch of a kernel, whose threads take turns from barrier to barrier, and overflow in silence.

    Two threads that asked the simulator for a shared array at the same moment would each get their own.
    """

    def __init__(self, function: Callable[..., None], warp: int, shared_bytes: int = 0) -> None:
        self._function, self._turn, self.warp = function, threading.Lock(), warp
        self.__globals__ = function.__globals__  # The simulator puts its `cuda` among these.
        self._meetings: dict[int, threading.Barrier] = defaultdict(partial(threading.Barrier, warp))
        self._offers: dict[int, Any] = {}  # to a shuffle, by thread
        self.shared: dict[int, NDArray[Any]] = defaultdict(partial(np.full, shared_bytes, 0xFF, np.uint8))  # by block

    def __call__(self, *arguments: Any) -> None:
        thread = _thread()
        thread.launch, thread.syncthreads = self, partial(self._out_of_turn, thread.syncthreads)
        with self._turn, np.errstate(all="ignore"):
            self._function(*arguments)

    def _out_of_turn(self, wait: Callable[[], object]) -> None:
        self._turn.release()
        try:
            wait()
        finally:
            self._turn.acquire()

    def exchange(self, thread: int, value: Any, lane: int) -> Any:
        first = thread - thread % self.warp
        meet, self._offers[thread] = partial(self._meetings[first].wait, _SHUFFLE_SECONDS), value
        self._out_of_turn(meet)
        received = self._offers[first + lane % self.warp]
        self._out_of_turn(meet)
        return received


def _thread() -> Any:
    return threading.current_thread()


as_pointer = CheckedPointer


def unrolled(steps: range) -> range:
    return steps


rolled = unrolled


def element_array(pointer: CheckedPointer, index: int) -> NDArray[Any]:
    return pointer.span(index, 1)


def advanced(pointer: CheckedPointer, elements: int) -> CheckedPointer:
    return CheckedPointer(pointer.elements, pointer.start + int(elements))


def shared_memory(number: Any) -> CheckedPointer:
    return CheckedPointer.into(_thread().launch.shared[_thread().blockIdx.x], 0, number)


def load_vector(pointer: CheckedPointer, index: int) -> tuple[Any, ...]:
    return tuple(pointer.span(index, VECTOR_BYTES // pointer.elements.itemsize))


def gather_vector(pointer: CheckedPointer, index: int) -> tuple[Any, ...]:
    return tuple(pointer[index + lane] for lane in range(VECTOR_BYTES // pointer.elements.itemsize))


def store_vector(pointer: CheckedPointer, index: int, values: Sequence[Any]) -> None:
    pointer.span(index, VECTOR_BYTES // pointer.elements.itemsize)[:] = values


def shuffle(value: Any, lane: int) -> Any:
    return _thread().launch.exchange(_thread().threadIdx.x, value, int(lane))


def shuffle_xor(value: Any, mask: int) -> Any:
    return shuffle(value, _thread().threadIdx.x ^ int(mask))


def release_add(pointer: CheckedPointer, index: int, value: int) -> None:
    pointer[index] = int(pointer[index]) + int(value)


def acquire_load(pointer: CheckedPointer, index: int) -> Any:
    return pointer[index]
