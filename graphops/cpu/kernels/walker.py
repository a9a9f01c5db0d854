"""The loop that replays a tape."""

from graphops.cpu import convention as c
from graphops.cpu.jit import Table
from graphops.cpu.jit.machine import FLUSH_DENORMALS, at_address, call_kernel, float_mode, set_float_mode

_DATA_FIELD = object.__basicsize__  # In NumPy's ABI, an array's data pointer follows the object header.


def walk(frame: Table) -> int:
    """Go on from where the frame says, until the tape ends, a kernel fails, or a slice of work is done."""
    bases = frame + c.BASES
    for array in range(c.ARRAYS, c.ARRAYS + frame[c.UNRESOLVED]):
        bases[array] = at_address(frame, bases[array] + _DATA_FIELD)[0]
    frame[c.UNRESOLVED] = 0

    mode = float_mode()
    set_float_mode(mode | FLUSH_DENORMALS)  # as TensorFlow does; they are a hundred times slower
    address, start = frame[c.STEP], frame[c.UNITS_DONE]
    budget, status = c.SLICE_COST, c.DONE
    while status == c.DONE:
        step = at_address(frame, address)
        if step[c.KERNEL] == 0:
            break
        if budget <= 0:
            status = c.PAUSED
            break
        units, cost = step[c.UNITS], step[c.COST]
        stop = units if (units - start) * cost <= budget else start + budget // cost + 1
        budget -= (stop - start) * cost
        status = call_kernel(step[c.KERNEL], step + c.ARGUMENTS, bases, start, stop)
        start = stop
        if stop == units and status == c.DONE:
            address, start = address + 8 * step[c.LENGTH], 0
    frame[c.STEP], frame[c.UNITS_DONE] = address, start
    set_float_mode(mode)
    return status
