"""The instructions that only a program for a device with a command queue has. `steps/convention.py` has the layouts."""

from graphops.cpu import convention as c
from graphops.cpu.dialect import Table, inline
from graphops.cpu.dialect.machine import address_of, at_address, copy_bytes_at
from graphops.cpu.tape import list_layout
from graphops.cpu.tape.kernels.cells import is_short, operand, own_on_host, queue_of, setting, stage
from graphops.steps import convention as t

_COPY_BYTES = 8 * t.COPY_WORDS


def prepare(frame: Table) -> int:
    """Get ready for the next step, which may copy each operand. Its settings: their number, and how many it reads.

    The host must have the tensors of those first ones, and the queue must have room for any copies.
    """
    room = 0
    for number in range(setting(frame, 0)):
        cell = operand(frame, number)
        if cell[c.KIND] == c.LIST:
            room += _COPY_BYTES * (1 + at_address(frame, cell[c.TABLE])[list_layout.ENTRIES])
        elif cell[c.RANK] == c.MISSING:
            continue
        elif cell[c.ADDRESS] > 0:  # It may be staged, and each index in it may cause a copy.
            room += _COPY_BYTES * (1 + cell[c.NBYTES] // 4) + cell[c.NBYTES] + t.DATA_ALIGNMENT
        elif cell[c.ADDRESS] < 0 and cell[c.NBYTES] and number < setting(frame, 1):
            frame[c.WANTED_CELL] = address_of(cell)
            return c.REMOTE
        else:
            room += _COPY_BYTES
    return c.FULL if _is_full(queue_of(frame), room) else c.DONE


def enqueue(frame: Table) -> int:
    """The one step of a tape: add its command to the queue, and give the results that the size program has computed."""
    step, slots = at_address(frame, frame[c.STEP]) + c.INSTRUCTION_OPERANDS, at_address(frame, frame[c.SLOTS])
    read = step + t.LISTS
    known = read + step[t.READ_WORDS]
    for entry in range(0, step[t.KNOWN_WORDS], 2):
        result = _run_operand(frame, known[entry])
        if is_short(frame, result, c.TABLE, result[c.NBYTES]):
            return c.SHORT
    if step[t.NUMBER] and not _add_command(queue_of(frame), step, slots, known + step[t.KNOWN_WORDS]):
        return c.FULL
    for entry in range(0, step[t.KNOWN_WORDS], 2):
        result = _run_operand(frame, known[entry])
        copy_bytes_at(result[c.TABLE], address_of(slots) + known[entry + 1], result[c.NBYTES])
        own_on_host(result, result[c.NBYTES])
    return c.DONE


@inline
def _add_command(queue: Table, step: Table, slots: Table, arguments: Table) -> bool:
    """Stage the slots, and the inputs that lie on the host. Return False if there is no room."""
    read, words = step + t.LISTS, t.COMMAND_ARGUMENTS + step[t.ARGUMENT_WORDS]
    room = 8 * (words + step[t.COPIED_SLOTS]) + t.DATA_ALIGNMENT
    for entry in range(0, step[t.READ_WORDS], 2):
        if slots[read[entry]] >= 0:
            room += slots[read[entry + 1]] + t.DATA_ALIGNMENT
    if _is_full(queue, room):
        return False
    address = stage(queue, address_of(slots), 8 * step[t.COPIED_SLOTS])
    staged, command = at_address(queue, address - queue[t.TO_DEVICE]), at_address(queue, queue[t.NEXT_COMMAND])
    staged[t.SELF] = address
    for entry in range(0, step[t.READ_WORDS], 2):
        if slots[read[entry]] >= 0:
            staged[read[entry]] = stage(queue, slots[read[entry]], slots[read[entry + 1]])
    command[t.COMMAND], command[t.COMMAND_SLOTS] = step[t.NUMBER], address_of(staged)
    for word in range(step[t.ARGUMENT_WORDS]):
        command[t.COMMAND_ARGUMENTS + word] = staged[arguments[word]]
    for slot in range(step[t.BLANKED]):
        staged[slot] = 0
    queue[t.NEXT_COMMAND], queue[t.IS_CLOSED] = address_of(command + words), step[t.CLOSES]
    return True


@inline
def _is_full(queue: Table, room: int) -> bool:
    queue[t.ROOM_WANTED] = room
    return bool(queue[t.IS_CLOSED] != 0 or room > queue[t.DATA] - queue[t.NEXT_COMMAND])


@inline
def _run_operand(frame: Table, number: int) -> Table:
    """Return the cell of an input or an output of the RUN that has entered the tape."""
    slot = at_address(frame, frame[c.CALLER])[c.OPERANDS + number]
    return at_address(frame, at_address(frame, frame[c.CALLER_SLOTS])[slot])  # type: ignore[no-any-return]
