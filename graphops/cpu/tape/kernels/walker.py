"""The walker: the native interpreter loop that replays a tape."""

from graphops.cpu import convention as c
from graphops.cpu.dialect import Table, independent
from graphops.cpu.dialect.machine import (
    FLUSH_DENORMALS,
    address_of,
    at_address,
    byte_at,
    call_kernel,
    call_walker,
    float_mode,
    set_float_mode,
)

_DATA_FIELD = object.__basicsize__  # In NumPy's ABI, an array's data pointer follows the object header.


def walk(frame: Table) -> int:
    """Go on from where the frame says, until the tape ends, a kernel fails, or a slice of work is done."""
    bases = at_address(frame, frame[c.BASES_ADDRESS])
    for array in range(c.ARRAYS, c.ARRAYS + frame[c.UNRESOLVED]):
        bases[array] = at_address(frame, bases[array] + _DATA_FIELD)[0]
    frame[c.UNRESOLVED] = 0

    mode = float_mode()
    set_float_mode(mode | FLUSH_DENORMALS)  # as TensorFlow does; they are a hundred times slower
    step, start = at_address(frame, frame[c.STEP]), frame[c.UNITS_DONE]
    budget, status = c.SLICE_COST, c.DONE
    while step[c.KERNEL] != c.END:
        if budget <= 0:
            status = c.PAUSED
            break
        if step[c.KERNEL] == c.JUMP:
            is_taken = (byte_at(bases[step[c.FLAG]] + step[c.FLAG + 1]) != 0) == (step[c.WHEN] != 0)
            budget -= step[c.COST]
            step += step[c.DISTANCE] if is_taken else step[c.LENGTH]
            continue
        units, cost = step[c.UNITS], step[c.COST]
        stop = units if (units - start) * cost <= budget else start + budget // cost + 1
        budget -= (stop - start) * cost + c.CALL_COST
        status = call_kernel(step[c.KERNEL], step + c.ARGUMENTS, bases, start, stop, 0)
        if status != c.DONE:
            break
        start = stop
        if stop == units:
            step, start = step + step[c.LENGTH], 0
    frame[c.STEP], frame[c.UNITS_DONE], frame[c.STATUS] = address_of(step), start, status
    set_float_mode(mode)
    return status


@independent
def fork(start: int, stop: int, walker: int, tape: Table, entries: Table, frames: Table, bases: Table) -> int:
    """Walk each branch on for a slice of work. A unit is a branch, and its frame starts as zeros."""
    worst = c.DONE
    for branch in range(start, stop):
        frame = frames + branch * c.BRANCH_FRAME_WORDS
        if frame[c.STEP] == 0:
            frame[c.STEP], frame[c.BASES_ADDRESS] = address_of(tape + entries[branch]), address_of(bases)
        status = call_walker(walker, frame)
        if status > worst:
            worst = status
    return worst
