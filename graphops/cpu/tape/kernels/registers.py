"""The instructions that work on any register. Each takes the frame, which is at its step."""

from graphops.cpu import convention as c
from graphops.cpu.dialect import Table
from graphops.cpu.dialect.machine import copy_bytes_at
from graphops.cpu.tape.kernels.cells import (
    borrow,
    copy_shape,
    fill,
    integer_in,
    is_short,
    operand,
    own_on_host,
    put_integer,
)
from graphops.cpu.tape.kernels.entries import prepare_change


def copy(frame: Table) -> int:
    """Give a register the value of another that is still needed."""
    source, target = operand(frame, 0), operand(frame, 1)
    if source[c.KIND] == c.LIST:
        return prepare_change(frame, False, 0, 0)
    if source[c.KIND] == c.ON_HOST:
        if is_short(frame, target, c.TABLE, source[c.NBYTES]):
            return c.SHORT
        copy_bytes_at(target[c.TABLE], source[c.ADDRESS], source[c.NBYTES])
        own_on_host(target, source[c.NBYTES])
    elif source[c.KIND] == c.HELD:
        return c.HOSTED
    elif not borrow(frame, target, source):
        return c.SHORT
    copy_shape(target + c.RANK, source + c.RANK)
    return c.DONE


def locate(frame: Table) -> int:
    """Find an index within the int64 `bounds` of a block: give its int32 offset, and whether it lies outside."""
    index, bounds, offset, is_outside = operand(frame, 0), operand(frame, 1), operand(frame, 2), operand(frame, 3)
    if is_short(frame, offset, c.TABLE, 4) or is_short(frame, is_outside, c.TABLE, 1):
        return c.SHORT
    step = -1 if index[c.RANK] else integer_in(index, 0)  # The block's shape rule refuses one that is no scalar.
    first, end = integer_in(bounds, 0), integer_in(bounds, 1)
    put_integer(offset, 0, step - first, 4)
    put_integer(is_outside, 0, 0 if first <= step < end else 1, 1)
    own_on_host(offset, 4)
    own_on_host(is_outside, 1)
    offset[c.RANK] = is_outside[c.RANK] = 0
    return c.DONE


def deliver(frame: Table) -> int:
    """Copy a result into the array that the caller has made for it. If it does not fit, leave it to the caller."""
    source, target = operand(frame, 0), operand(frame, 1)
    if source[c.KIND] == c.LIST or source[c.RANK] == c.MISSING or source[c.NBYTES] > target[c.CAPACITY]:
        target[c.RANK] = c.MISSING
    else:
        fill(frame, target, source[c.ADDRESS], source[c.NBYTES])
        copy_shape(target + c.RANK, source + c.RANK)
    return c.DONE
