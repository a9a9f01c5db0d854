"""What the walker and the instructions do with cells, which hold the tensors of a program's registers."""

from graphops.cpu import convention as c
from graphops.cpu.dialect import Table, inline
from graphops.cpu.dialect.machine import address_of, at_address, byte_at, copy_bytes_at


@inline
def operand(frame: Table, number: int) -> Table:
    """Return the cell of one of the inputs and outputs of the instruction that a frame is at."""
    slot = at_address(frame, frame[c.STEP])[c.INSTRUCTION_OPERANDS + number]
    return at_address(frame, at_address(frame, frame[c.SLOTS])[slot])  # type: ignore[no-any-return]


@inline
def is_short(frame: Table, cell: Table, buffer: int, nbytes: int) -> bool:
    """Return whether one of a cell's buffers is too small, and if so tell the frame what is wanted.

    The step is then run again from its start, so it must ask for all its memory before it changes anything.
    """
    if nbytes <= cell[buffer + 1]:
        return False
    frame[c.WANTED_CELL], frame[c.WANTED_BUFFER], frame[c.WANTED_BYTES] = address_of(cell), buffer, nbytes
    return True


@inline
def own(cell: Table, nbytes: int) -> None:
    """Say that a cell's tensor lies in its own buffer."""
    cell[c.KIND], cell[c.ADDRESS], cell[c.NBYTES] = c.OWN, cell[c.BUFFER], nbytes


@inline
def fill(cell: Table, address: int, nbytes: int) -> None:
    """Copy a tensor's elements into a cell's own buffer, which must be large enough."""
    copy_bytes_at(cell[c.BUFFER], address, nbytes)
    own(cell, nbytes)


@inline
def copy_shape(target: Table, source: Table) -> None:
    """Both point to a rank, which is followed by the sizes."""
    target[0] = source[0]
    for axis in range(1, 1 + source[0]):
        target[axis] = source[axis]


@inline
def integer_at(address: int, itemsize: int) -> int:
    """Read a signed integer, or a bool."""
    value = 0
    for byte in range(itemsize):
        value |= byte_at(address + byte) << 8 * (byte + 8 - itemsize)
    return value >> 8 * (8 - itemsize)
