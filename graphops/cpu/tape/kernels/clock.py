"""The profiler's kernels, which run between the steps of two nodes."""

from graphops.cpu import convention as c
from graphops.cpu.dialect import Table, inline
from graphops.cpu.dialect.clock import nanoseconds
from graphops.cpu.dialect.machine import at_address
from graphops.cpu.tape import stopwatch as s
from graphops.cpu.tape.kernels.cells import copy_shape, operand, setting


def switch(start: int, stop: int, watch: Table, account: int, calls: int, flops: int, nbytes: int) -> int:
    """Charge some work to the running account, and start the one at the address `account`."""
    running = at_address(watch, watch[s.RUNNING])
    running[s.FLOPS] += flops
    running[s.BYTES] += nbytes
    _switch(watch, account, calls)
    return c.DONE


def switch_in_program(frame: Table) -> int:
    """An instruction whose settings are the address of a stopwatch, and that of an account plus 1 to count a call."""
    calls = setting(frame, 1) & 1
    _switch(at_address(frame, setting(frame, 0)), setting(frame, 1) - calls, calls)
    return c.DONE


def note_shape(frame: Table) -> int:
    """An instruction that copies a register's rank and sizes to the address in its setting, unless a rank is there."""
    noted = at_address(frame, setting(frame, 0))
    if noted[0] == c.MISSING:
        copy_shape(noted, operand(frame, 0) + c.RANK)
    return c.DONE


@inline
def _switch(watch: Table, account: int, calls: int) -> None:
    now = nanoseconds()
    running = at_address(watch, watch[s.RUNNING])
    running[s.NANOSECONDS] += now - watch[s.SINCE]
    running[s.SWITCHES] += 1
    at_address(watch, account)[s.CALLS] += calls
    watch[s.RUNNING], watch[s.SINCE] = account, now
    if watch[s.LOGGED] < watch[s.CAPACITY]:
        entry = watch + s.LOG + s.ENTRY_WORDS * watch[s.LOGGED]
        entry[0], entry[1], entry[2] = account, calls, now
        watch[s.LOGGED] += 1
