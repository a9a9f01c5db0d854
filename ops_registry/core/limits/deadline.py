"""The time limit of the current call, which all of its long loops check: in planning, in binding and in running."""

import threading
import time
from _thread import LockType, RLock
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from ops_registry.core.errors import DeadlineExceededError

_DEADLINE: ContextVar[float | None] = ContextVar("deadline", default=None)


class _Expired(BaseException):
    """Unwinds a call as Ctrl-C does, past the handlers that would take a GraphOpsError for a fault of the graph."""


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Raise DeadlineExceededError from a block at its first check after `seconds`. With None, any outer limit holds."""
    if seconds is None:
        yield
        return
    token = _DEADLINE.set(time.monotonic() + seconds)
    try:
        yield
    except _Expired:
        raise DeadlineExceededError(f"the run took longer than its timeout of {seconds} s") from None
    finally:
        _DEADLINE.reset(token)


def check_deadline() -> None:
    """Leave the enclosing `time_limit` block if its time is up."""
    if (deadline := _DEADLINE.get()) is not None and time.monotonic() > deadline:
        raise _Expired


def seconds_left() -> float | None:
    """Return how long a wait may take, or None if there is no limit."""
    deadline = _DEADLINE.get()
    return None if deadline is None else min(max(0, deadline - time.monotonic()), threading.TIMEOUT_MAX)


def holding(lock: LockType | RLock) -> AbstractContextManager[object]:
    """Return a context that holds `lock`, and that waits for it no longer than the time limit."""
    return lock if _DEADLINE.get() is None else _holding_in_time(lock)


@contextmanager
def _holding_in_time(lock: LockType | RLock) -> Iterator[None]:
    if not lock.acquire(timeout=seconds_left() or 0):
        raise _Expired
    try:
        yield
    finally:
        lock.release()
