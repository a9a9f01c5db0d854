"""A pool of compiler processes. They compile kernels in parallel, and keep Numba's memory out of this process.

Each is a plain child that answers requests on its standard streams until they close, so it needs nothing of
`multiprocessing` and cannot outlive its parent by more than one kernel.
"""

import json
import os
import subprocess
import sys
import threading
from base64 import b64decode
from collections import deque
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from pathlib import Path

from graphops.cpu.processors import usable_processors
from graphops.cpu.target import Target
from graphops.kernels import cache as disk

MAX_WORKERS = 4  # Each takes about 120 MB, and as long to start as to compile three kernels.
IDLE_SECONDS = 10.0

_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from graphops.cpu.compiler.worker import serve; serve()"


@dataclass(eq=False)
class Order:
    """A kernel to compile. Once it is `done`, it has its `entry`, unless no worker could compile it."""

    key: str
    target: Target
    name: str
    options: dict[str, str]
    entry: bytes | None = None
    done: threading.Event = field(default_factory=threading.Event)


class Workers:
    """Starts workers as orders queue up, each with a thread that waits for it, and stops them when they are idle."""

    def __init__(self) -> None:
        self._orders: deque[Order] = deque()
        self._changed = threading.Condition()
        self._count = self._idle = 0

    def submit(self, order: Order) -> None:
        with self._changed:
            self._orders.append(order)
            self._changed.notify()
            if len(self._orders) > self._idle and self._count < min(MAX_WORKERS, usable_processors()):
                with suppress(RuntimeError):  # There may be no more threads, as at exit.
                    threading.Thread(target=self._attend, name="graphops compiler", daemon=True).start()
                    self._count += 1
            if not self._count:
                self._orders.pop().done.set()

    def _attend(self) -> None:
        process = _start()
        while order := self._next_order():
            try:
                if process and (entry := _ask(process, order)):
                    disk.write(order.key, entry)
                    order.entry = entry
            finally:
                order.done.set()
        if process:
            process.kill()  # A fork of this process may hold its input open.
            process.communicate()

    def _next_order(self) -> Order | None:
        with self._changed:
            self._idle += 1
            self._changed.wait_for(lambda: self._orders, IDLE_SECONDS)
            self._idle -= 1
            if self._orders:
                return self._orders.popleft()
            self._count -= 1
            return None


def _start() -> "subprocess.Popen[bytes] | None":
    if getattr(sys, "frozen", False) or not Path(sys.executable or "").name.lower().startswith("python"):
        return None  # The executable is an application that embeds Python.
    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the parent alone.
        )
    except OSError:
        return None


def _ask(process: "subprocess.Popen[bytes]", order: Order) -> bytes | None:
    """An answer is a line with the key and the entry, which is empty after an error. Other lines are stray prints."""
    assert process.stdin
    assert process.stdout
    with suppress(OSError, ValueError):
        request = json.dumps([order.key, astuple(order.target), order.name, order.options])
        process.stdin.write(f"{request}\n".encode())
        process.stdin.flush()
        for line in process.stdout:
            _, key, entry = line.partition(order.key.encode())
            if key and line.endswith(b"\n"):
                return b64decode(entry)
    return None
