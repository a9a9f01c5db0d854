"""The instructions that work on any register. Each takes the frame, which is at its step."""

from graphops.cpu import convention as c
from graphops.cpu.dialect import Table
from graphops.cpu.dialect.machine import at_address, write_integer
from graphops.cpu.tape.kernels.cells import copy_shape, fill, integer_at, is_short, operand, own


def copy(frame: Table) -> int:
    """Give a register the value of another that is still needed."""
    source, target = operand(frame, 0), operand(frame, 1)
    if source[c.KIND] == c.GIVEN:
        target[c.KIND], target[c.SOURCE] = c.GIVEN, source[c.SOURCE]
        target[c.ADDRESS], target[c.NBYTES] = source[c.ADDRESS], source[c.NBYTES]
    elif source[c.KIND] != c.OWN:
        return c.HOSTED
    elif is_short(frame, target, c.BUFFER, source[c.NBYTES]):
        return c.SHORT
    else:
        fill(target, source[c.ADDRESS], source[c.NBYTES])
        frame[c.BYTES_MOVED] = source[c.NBYTES]
    copy_shape(target + c.RANK, source + c.RANK)
    return c.DONE


def locate(frame: Table) -> int:
    """Find an index within the int64 `bounds` of a block: give its int32 offset, and whether it lies outside."""
    index, bounds, offset, is_outside = operand(frame, 0), operand(frame, 1), operand(frame, 2), operand(frame, 3)
    if is_short(frame, offset, c.BUFFER, 4) or is_short(frame, is_outside, c.BUFFER, 1):
        return c.SHORT
    step = -1 if index[c.RANK] else integer_at(index[c.ADDRESS], index[c.NBYTES])  # The block's shape rule refuses it.
    limits = at_address(frame, bounds[c.ADDRESS])
    write_integer(offset[c.BUFFER], step - limits[0], 4)
    write_integer(is_outside[c.BUFFER], 0 if limits[0] <= step < limits[1] else 1, 1)
    own(offset, 4)
    own(is_outside, 1)
    offset[c.RANK] = is_outside[c.RANK] = 0
    return c.DONE
