"""Doing work on another thread, where no signal handler runs, while the caller stays open to Ctrl-C and timeouts."""

from _thread import start_new_thread  # Thread.start waits on a Condition, which a Ctrl-C can leave locked.
from collections.abc import Callable
from threading import Lock

from ops_registry.core.limits.deadline import holding


def run_uninterrupted(work: Callable[[], object], cancel: Callable[[], object] = lambda: None) -> None:
    """Run `work` to its end or not at all. If the wait for it is cut short, `cancel` may ask it to end early."""
    working, unfinished = Lock(), Lock()
    errors: list[Exception] = []
    is_wanted = True

    def run() -> None:
        with working:
            try:
                if is_wanted:
                    work()
            except Exception as error:
                errors.append(error)
            finally:
                unfinished.release()

    unfinished.acquire()
    try:
        try:
            start_new_thread(run, ())
        except RuntimeError:  # The process may start no more threads.
            run()
        with holding(unfinished):
            pass
    except BaseException:
        is_wanted = False
        cancel()
        with working:
            raise
    if errors:
        raise errors.pop()
