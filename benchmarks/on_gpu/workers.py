"""Running tasks in other processes, so that one which crashes, hangs or spoils its CUDA context harms no other."""

import faulthandler
import multiprocessing
import os
import signal
import time
import traceback
from collections import deque
from multiprocessing.connection import wait
from typing import Any, NamedTuple


class Outcome(NamedTuple):
    """What the task of that name returned, or why it failed."""

    name: str
    result: Any = None
    failure: str = ""


def _serve(connection, prepare):
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1, all_threads=False, chain=True)
    prepare()
    while True:
        try:
            name, task = connection.recv()
        except EOFError:
            return
        try:
            connection.send(Outcome(name, task()))
        except Exception:
            connection.send(Outcome(name, failure=traceback.format_exc(limit=-4)))


class _Worker:
    def __init__(self, prepare):
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork.
        self.connection, other_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(other_end, prepare), daemon=True)
        self._process.start()
        other_end.close()

    def start(self, name, task, seconds):
        self.name, self.deadline = name, time.monotonic() + seconds
        self.connection.send((name, task))

    def outcome(self):
        """Call this once the task has ended or its time is up."""
        if not self.connection.poll():
            os.kill(self._process.pid, signal.SIGUSR1)  # It prints where it stands, and ends.
            self._process.join(1)
            return Outcome(self.name, failure="It hangs, or is too slow.")
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            self._process.join(1)
            return Outcome(self.name, failure=f"Its process ended with status {self._process.exitcode}.")

    def stop(self):
        self._process.kill()
        self._process.join(1)


class Workers:
    """Processes that call `prepare`, and then take one task after another. One whose task fails is replaced."""

    def __init__(self, prepare, seconds_per_task):
        self._prepare, self._seconds_per_task, self._idle = prepare, seconds_per_task, []

    def run(self, tasks, processes, deadline):
        """Start the tasks, a dict by name, in their order, and yield the Outcome of each that ends by the deadline."""
        waiting, busy = deque(tasks.items()), []
        while (waiting or busy) and time.monotonic() < deadline:
            while waiting and len(busy) < processes:
                busy.append(self._idle.pop() if self._idle else _Worker(self._prepare))
                busy[-1].start(*waiting.popleft(), self._seconds_per_task)
            soonest = min(deadline, *(worker.deadline for worker in busy))
            ready = wait([worker.connection for worker in busy], soonest - time.monotonic())
            for worker in [each for each in busy if each.connection in ready or each.deadline <= time.monotonic()]:
                busy.remove(worker)
                if (outcome := worker.outcome()).failure:
                    worker.stop()
                else:
                    self._idle.append(worker)
                yield outcome
        for worker in busy:
            worker.stop()
