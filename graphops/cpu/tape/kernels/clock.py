"""The profiler's kernel, which runs between the steps of two nodes and reads the clock."""

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import Table
from graphops.cpu.dialect.clock import nanoseconds
from graphops.cpu.dialect.machine import at_address
from graphops.cpu.tape import stopwatch as s


def switch(start: int, stop: int, watch: Table, account: int, calls: int) -> int:
    """Charge the time since the last switch to the running account, and start the one at the address `account`."""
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
    return DONE
