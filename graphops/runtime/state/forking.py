"""Keeping sessions usable in a child that is forked while other threads are in their runs.

The child has only the thread that forked. It forgets what the others held, and so their runs have made
all of their updates or none.
"""

import os
import time
from collections.abc import Callable
from threading import RLock, get_ident
from typing import Protocol
from weakref import ref


class Shared(Protocol):
    def forget_other_threads(self) -> None: ...


_shared: set[ref[Shared]] = set()  # A WeakSet's callback is Python code, in which a Ctrl-C would be lost.
_turnstile = RLock()
_midway: set[int] = set()  # threads


def renew_in_children(item: Shared) -> None:
    """Have each forked child call `item.forget_other_threads`."""
    _shared.add(ref(item, _shared.discard))


def without_a_fork(work: Callable[[], object]) -> None:
    """Run short work during which the process may not fork, so that no child inherits it half done.

    Several threads may do so at once.
    """
    thread = get_ident()
    try:
        with _turnstile:
            _midway.add(thread)
        work()
    finally:
        _midway.discard(thread)


def _before_fork() -> None:
    _turnstile.acquire()
    while _midway - {get_ident()}:
        time.sleep(0.001)


def _in_child() -> None:
    _turnstile.release()
    for reference in list(_shared):
        if (item := reference()) is not None:
            item.forget_other_threads()


os.register_at_fork(before=_before_fork, after_in_parent=_turnstile.release, after_in_child=_in_child)
