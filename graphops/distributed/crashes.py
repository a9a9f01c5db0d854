"""Naming the input of a run that fails, even if it fails by killing its worker.

When a worker dies, Dask hands all its tasks to others, so one bad input kills one worker after another, and the tasks
beside it share the blame. Here each run sets a flag on the scheduler while it lasts. A run that finds its flag set was
under way on a worker that died. It is first tried in a child process, whose death harms no other run.
"""

import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import cloudpickle
import psutil  # type: ignore[import-untyped]
from distributed import Event, get_worker

from ops_registry import GraphOpsError

_Result = TypeVar("_Result")
_POLL_SECONDS = 0.1

# An exception is left for the worker's own run to raise.
_CHILD_PROGRAM = """
import contextlib, pickle, sys
sys.path[:] = sys.argv[1:]
with contextlib.suppress(Exception):
    pickle.load(sys.stdin.buffer)()
"""


class WorkerCrashError(GraphOpsError):
    """A file or a block of rows kills the process that runs it."""


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Make any error name the file or the rows that caused it."""
    try:
        yield
    except GraphOpsError as error:
        raise type(error)(f"for {source}: {error}") from None
    except Exception as error:
        error.add_note(f"for {source}")
        raise


def run_guarded(run: Callable[[], _Result], flag_name: str) -> _Result:
    """Return `run()`, or raise WorkerCrashError in place of killing a second worker. Each run needs its own flag."""
    try:
        worker = get_worker()
    except ValueError:  # Dask's local schedulers have no workers to lose.
        return run()
    flag = Event(f"graphops-running-{flag_name}")
    try:
        if flag.is_set() and (fate := _fate_in_child(run, worker.memory_manager.memory_limit)):
            raise WorkerCrashError(f"its worker died, and when it was tried again alone, {fate}")
        flag.set()
        return run()
    finally:
        flag.clear()


def _fate_in_child(run: Callable[[], object], memory_limit: int | None) -> str | None:
    """Say how a child process dies of a run, or return None if it survives."""
    with tempfile.TemporaryFile() as pickled:
        cloudpickle.dump(run, pickled)
        pickled.seek(0)
        child = psutil.Popen([sys.executable, "-P", "-c", _CHILD_PROGRAM, *map(str, sys.path)], stdin=pickled)
    while child.poll() is None:
        with suppress(psutil.NoSuchProcess):
            if memory_limit and child.memory_info().rss > memory_limit:  # Dask watches only the worker's own memory.
                child.kill()
                child.wait()
                return f"it took more than a worker's {memory_limit:,} bytes of memory"
        time.sleep(_POLL_SECONDS)
    if (status := child.returncode) < 0:
        return f"its process was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"its process exited with status {status}" if status else None
