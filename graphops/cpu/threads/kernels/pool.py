"""Sharing a kernel's units between threads.

Whoever posts a job works on it too, and never waits for a worker to arrive. The poster claims pieces from
the front and workers from the back, so a thread tends to meet the same data in step after step.
"""

from graphops.cpu import convention as c
from graphops.cpu.dialect import Table, inline
from graphops.cpu.dialect.machine import (
    FLUSH_DENORMALS,
    address_of,
    at_address,
    atomic,
    call_kernel,
    compare_and_swap,
    float_mode,
    libc,
    observe,
    relax,
    set_float_mode,
)

_FIELD_BITS = 20
_FRONT = 1 << _FIELD_BITS
_SPINS_PER_YIELD = 256  # about 10 microseconds
_SPINS_BEFORE_SLEEP = 32 * _SPINS_PER_YIELD
_NAP_MICROSECONDS = 20


@inline
def _help(job: Table, thread: int) -> bool:
    """Run pieces until none is unclaimed, and return whether there was one. The poster is thread 0.

    Only a claim keeps the job from being replaced, so it is read after one.
    """
    from_front, has_helped = thread == 0, False
    while True:
        tickets = observe(job + c.TICKETS)
        helpers, front, back = tickets >> 2 * _FIELD_BITS, tickets >> _FIELD_BITS & _FRONT - 1, tickets & _FRONT - 1
        if front == back or thread > helpers:
            return has_helped
        if compare_and_swap(job + c.TICKETS, tickets, tickets + _FRONT if from_front else tickets - 1):
            piece = front if from_front else back - 1
            first, units, pieces = job[c.JOB_START], job[c.JOB_UNITS], job[c.PIECES]
            arguments, slots = at_address(job, job[c.JOB_ARGUMENTS]), at_address(job, job[c.JOB_SLOTS])
            start, stop = first + piece * units // pieces, first + (piece + 1) * units // pieces
            status = call_kernel(job[c.JOB_KERNEL], arguments, slots, start, stop, thread)
            if status != c.DONE:
                atomic("max", job + c.JOB_STATUS, status)
            atomic("sub", job + c.UNFINISHED, 1)
            has_helped = True


def share(frame: Table) -> int:
    """Run some units of the frame's step in SHARES, with the pool's help. With every job taken, run them alone."""
    step, slots, settings = (
        at_address(frame, frame[c.STEP]),
        at_address(frame, frame[c.SLOTS]),
        at_address(frame, frame[c.SETTINGS]),
    )
    kernel, arguments, start, stop = slots[step[c.KERNEL]], step + c.ARGUMENTS, frame[c.UNITS_DONE], frame[c.UNITS_STOP]
    helpers, pieces = settings[c.THREADS] - 1, min(frame[c.SHARES], stop - start)
    job = pool = at_address(frame, settings[c.POOL])
    while observe(job + c.TAKEN) != 0 or not compare_and_swap(job + c.TAKEN, 0, 1):
        job += c.JOB_WORDS
        if address_of(job) == address_of(pool + c.ASKED):
            return int(call_kernel(kernel, arguments, slots, start, stop, 0))
    job[c.JOB_KERNEL], job[c.JOB_ARGUMENTS], job[c.JOB_SLOTS] = kernel, address_of(arguments), address_of(slots)
    job[c.JOB_START], job[c.JOB_UNITS], job[c.PIECES] = start, stop - start, pieces
    job[c.UNFINISHED], job[c.JOB_STATUS] = pieces, c.DONE
    atomic("xchg", job + c.TICKETS, helpers << 2 * _FIELD_BITS | pieces)

    for number in range(helpers if helpers < pieces else pieces - 1):
        worker = pool + c.WORKERS + number * c.WORKER_WORDS
        if observe(worker + c.MOOD) == c.ASLEEP:
            libc("pthread_mutex_lock", (worker + c.MUTEX,))
            compare_and_swap(worker + c.MOOD, c.ASLEEP, c.AWAKE)
            libc("pthread_mutex_unlock", (worker + c.MUTEX,))
            libc("pthread_cond_signal", (worker + c.CONDITION,))
    _help(job, 0)

    spins = 0
    while observe(job + c.UNFINISHED) != 0:
        spins += 1
        if spins > _SPINS_BEFORE_SLEEP:  # The worker may have lost its core, and can then have this one.
            libc("usleep", (_NAP_MICROSECONDS,))
        elif spins % _SPINS_PER_YIELD == 0:
            libc("sched_yield", ())
        relax()
    status = job[c.JOB_STATUS]
    atomic("xchg", job + c.TAKEN, 0)
    return int(status)


def work(pool: Table, worker: Table) -> int:
    """Help with jobs until dismissed. Between them, spin for a moment and then sleep."""
    set_float_mode(float_mode() | FLUSH_DENORMALS)
    number = (address_of(worker) - address_of(pool + c.WORKERS)) // (8 * c.WORKER_WORDS)
    spins = 0
    while observe(worker + c.MOOD) != c.DISMISSED:
        spins += 1
        for slot in range(c.MAX_JOBS):
            if _help(pool + slot * c.JOB_WORDS, number + 1):
                spins = 1
        if spins > _SPINS_BEFORE_SLEEP:
            libc("pthread_mutex_lock", (worker + c.MUTEX,))
            compare_and_swap(worker + c.MOOD, c.AWAKE, c.ASLEEP)
            while observe(worker + c.MOOD) == c.ASLEEP:
                libc("pthread_cond_wait", (worker + c.CONDITION, worker + c.MUTEX))
            libc("pthread_mutex_unlock", (worker + c.MUTEX,))
            spins = 0
        elif spins % _SPINS_PER_YIELD == 0:
            libc("sched_yield", ())
        relax()
    return c.DONE
