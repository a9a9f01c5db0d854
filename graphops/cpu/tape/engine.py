"""The native kernels that every tape needs, whatever ops are on it, such as the walker and the strided copy."""

import ctypes
from functools import cached_property
from typing import NamedTuple

from graphops.cpu.compiler.loader import Kernel, load_kernel
from graphops.cpu.target import Target
from graphops.cpu.threads.pool import POOL

_Walk = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)  # Calling it releases the GIL.

_WORTH_SHARING = 12_000  # nanoseconds of a step
_SHORTEST_PIECE = 6_000
_PIECES_PER_THREAD = 8


class Team(NamedTuple):
    """The thread pool, and the kernels that share a step or a fork among its threads."""

    threads: int
    share: Kernel
    fork: Kernel
    work: Kernel

    def pieces(self, units: int, cost: float) -> int:
        """Return how many pieces to cut a step into: enough to even out the threads' shares, and none tiny."""
        if units * cost < _WORTH_SHARING:
            return 1
        rounds = min(_PIECES_PER_THREAD, int(units * cost / _SHORTEST_PIECE / self.threads))
        return min(units, rounds * self.threads or int(units * cost / _SHORTEST_PIECE))

    def gather(self) -> None:
        """Start the worker threads, unless they exist."""
        if len(POOL.workers) < self.threads - 1:
            POOL.hire(self.threads - 1, self.work)


class Engine:
    def __init__(self, target: Target, threads: int) -> None:
        self.walker, self.copy = load_kernel(target, "tape.walker.walk"), load_kernel(target, "array.copy.copy")
        names = ("threads.pool.share", "tape.walker.fork", "threads.pool.work")
        self.team = Team(threads, *(load_kernel(target, name) for name in names)) if threads > 1 else None

    @cached_property
    def walk(self) -> "ctypes._CFunctionType":
        return _Walk(self.walker.address)
