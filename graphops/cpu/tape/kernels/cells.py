"""What the walker and the instructions do with cells, which hold the tensors of a program's registers."""

from graphops.cpu import convention as c
from graphops.cpu.dialect import Table, inline, outline
from graphops.cpu.dialect.machine import address_of, at_address, copy_bytes_at, read_integer, write_integer
from graphops.steps import convention as t


@inline
def _slot(frame: Table, number: int) -> Table:
    return at_address(frame, frame[c.SLOTS]) + at_address(frame, frame[c.STEP])[c.INSTRUCTION_OPERANDS + number]  # type: ignore[no-any-return]


@inline
def operand(frame: Table, number: int) -> Table:
    """Return the cell of an operand of the instruction that a frame is at."""
    return at_address(frame, _slot(frame, number)[0])  # type: ignore[no-any-return]


@inline
def trade(frame: Table, first: int, second: int) -> None:
    """Have the registers of two operands trade their cells."""
    one, other = _slot(frame, first), _slot(frame, second)
    one[0], other[0] = other[0], one[0]


@inline
def setting(frame: Table, number: int) -> int:
    return int(at_address(frame, frame[c.STEP])[c.INSTRUCTION_SETTINGS + number])


@inline
def is_dying(frame: Table, number: int) -> bool:
    """Return whether this is the last use of an operand."""
    return bool(at_address(frame, frame[c.STEP])[c.DYING] >> number & 1 != 0)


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
def own_on_host(cell: Table, nbytes: int) -> None:
    """Say that a cell's tensor lies in its second buffer, where the walker can read it whatever the device."""
    cell[c.KIND], cell[c.ADDRESS], cell[c.NBYTES] = c.ON_HOST, cell[c.TABLE], nbytes


@inline
def queue_of(frame: Table) -> Table:
    return at_address(frame, at_address(frame, frame[c.SETTINGS])[c.QUEUE])  # type: ignore[no-any-return]


@inline
def stage(queue: Table, source: int, nbytes: int) -> int:
    """Copy some of the host's bytes to the data of a queue, and return the address that they will have there."""
    queue[t.DATA] = (queue[t.DATA] - nbytes) & -t.DATA_ALIGNMENT
    copy_bytes_at(queue[t.DATA], source, nbytes)
    return int(queue[t.DATA] + queue[t.TO_DEVICE])


@outline
def _enqueue_copy(queue: Table, target: int, source: int, nbytes: int) -> int:
    if nbytes:
        command = at_address(queue, queue[t.NEXT_COMMAND])
        command[0], command[1], command[3] = t.COPY, target, nbytes
        command[2] = source if source < 0 else stage(queue, source, nbytes)
        queue[t.NEXT_COMMAND] += 8 * t.COPY_WORDS
    return 0


@inline
def move_bytes(frame: Table, target: int, source: int, nbytes: int) -> None:
    """Copy the elements of a tensor to a cell's own buffer. If that is on another device, its queue has room."""
    if target < 0:
        _enqueue_copy(queue_of(frame), target, source, nbytes)
    elif nbytes:  # The C library takes microseconds to copy nothing from a null pointer.
        copy_bytes_at(target, source, nbytes)
    frame[c.BYTES_MOVED] += nbytes


@inline
def fill(frame: Table, cell: Table, address: int, nbytes: int) -> None:
    """Copy a tensor's elements into a cell's own buffer, which must be large enough."""
    move_bytes(frame, cell[c.BUFFER], address, nbytes)
    own(cell, nbytes)


@inline
def borrow(frame: Table, target: Table, source: Table) -> bool:
    """Give a cell the elements of another, by a copy unless they last the whole call. Return False if it is short."""
    if source[c.KIND] == c.GIVEN:
        target[c.KIND], target[c.SOURCE] = c.GIVEN, source[c.SOURCE]
        target[c.ADDRESS], target[c.NBYTES] = source[c.ADDRESS], source[c.NBYTES]
    elif is_short(frame, target, c.BUFFER, source[c.NBYTES]):
        return False
    else:
        fill(frame, target, source[c.ADDRESS], source[c.NBYTES])
    return True


@inline
def copy_shape(target: Table, source: Table) -> None:
    """Both point to a rank, which is followed by the sizes."""
    target[0] = source[0]
    for axis in range(1, 1 + source[0]):
        target[axis] = source[axis]


@inline
def integer_at(address: int, itemsize: int) -> int:
    """Read a signed integer, or a bool."""
    if itemsize == 4:
        return int(read_integer(address, 4))
    if itemsize == 8:
        return int(read_integer(address, 8))
    return int(read_integer(address, 2) if itemsize == 2 else read_integer(address, 1))


@inline
def integer_in(cell: Table, index: int) -> int:
    """Read an element of a scalar or a vector of int32 or int64."""
    is_narrow = cell[c.NBYTES] == (4 * cell[c.SIZES] if cell[c.RANK] else 4)
    return int(
        read_integer(cell[c.ADDRESS] + 4 * index, 4) if is_narrow else read_integer(cell[c.ADDRESS] + 8 * index, 8)
    )


@inline
def put_integer(cell: Table, index: int, value: int, itemsize: int) -> None:
    """Write an element of a bool, an int32 or an int64 tensor into a cell's second buffer."""
    address = cell[c.TABLE] + index * itemsize
    if itemsize == 1:
        write_integer(address, value, 1)
    elif itemsize == 4:
        write_integer(address, value, 4)
    else:
        write_integer(address, value, 8)
