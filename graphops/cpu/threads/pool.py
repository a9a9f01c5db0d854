"""The process's worker threads. They start when a tape first wants them, and live in native code."""

import atexit
import ctypes
import os
import threading
from contextlib import suppress

from graphops.cpu import convention as c
from graphops.cpu.compiler.loader import Kernel

MAX_THREADS = 64

_WORDS = c.WORKERS + (MAX_THREADS - 1) * c.WORKER_WORDS
_LINE_PAIR = 128
_Work = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)
_libc = ctypes.CDLL(None)


class ThreadPool:
    """The jobs and the workers that `kernels/pool.py` describes, at `address`."""

    def __init__(self) -> None:
        self._memory = (ctypes.c_char * (8 * _WORDS + _LINE_PAIR))()
        self.address = -(-ctypes.addressof(self._memory) // _LINE_PAIR) * _LINE_PAIR
        self._empty()
        os.register_at_fork(after_in_child=self._empty)
        atexit.register(self._dismiss)

    def _empty(self) -> None:
        """Reset the pool, as a forked child must: it has none of its parent's threads, and none of their jobs."""
        ctypes.memset(self.address, 0, 8 * _WORDS)
        self.workers: list[threading.Thread] = []
        self._lock = threading.Lock()

    def hire(self, work: Kernel) -> None:
        """Start the workers that walkers have asked for, as the system allows. Fewer only cost time."""
        with self._lock, suppress(RuntimeError):
            while (number := len(self.workers)) < ctypes.c_int64.from_address(self.address + 8 * c.ASKED).value:
                _libc.pthread_mutex_init(self._field(number, c.MUTEX), None)
                _libc.pthread_cond_init(self._field(number, c.CONDITION), None)
                arguments = self.address, self._field(number, c.MOOD)
                worker = threading.Thread(
                    None, _Work(work.address), f"graphops-worker-{number}", arguments, daemon=True
                )
                worker.start()
                self.workers.append(worker)

    def _dismiss(self) -> None:
        """Stop the workers, which must leave their machine code before it is unmapped."""
        for number, worker in enumerate(self.workers):
            _libc.pthread_mutex_lock(self._field(number, c.MUTEX))
            self._field(number, c.MOOD)[0] = c.DISMISSED
            _libc.pthread_mutex_unlock(self._field(number, c.MUTEX))
            _libc.pthread_cond_signal(self._field(number, c.CONDITION))
            worker.join(timeout=1)

    def _field(self, number: int, word: int) -> "ctypes.Array[ctypes.c_int64]":
        return (ctypes.c_int64 * 1).from_address(self.address + 8 * (c.WORKERS + number * c.WORKER_WORDS + word))


POOL = ThreadPool()
