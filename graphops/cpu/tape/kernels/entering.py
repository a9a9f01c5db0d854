"""Entering a segment: choosing the variant of its tape that suits the inputs, and giving it memory."""

from graphops.cpu import convention as c
from graphops.cpu.dialect import Table, inline
from graphops.cpu.dialect.machine import address_of, at_address
from graphops.cpu.tape.kernels.cells import borrow, fill, is_short, own
from graphops.cpu.tape.kernels.sizes import suits
from graphops.steps import convention as t


@inline
def choose_variant(step: Table, registers: Table) -> bool:
    """Put the variant that suits the inputs of a RUN first in its list. Return whether there is one."""
    first = link = registers + step[c.VARIANTS]
    while link[0]:
        variant = at_address(step, link[0])
        if suits(variant, step + c.OPERANDS, registers):
            if address_of(link) != address_of(first):
                link[0], variant[t.NEXT], first[0] = variant[t.NEXT], first[0], link[0]
            return True
        link = variant + t.NEXT
    return False


@inline
def give_memory(frame: Table, step: Table, registers: Table, variant: Table) -> bool:
    """Point a variant at its arena and at its results, and describe those. Return False if a buffer is too small."""
    tape, arena = at_address(step, variant[t.TAPE]), at_address(step, registers[step[c.RUN_ARENA]])
    if is_short(frame, arena, c.BUFFER, variant[tape[t.ARENA_BYTES]]):
        return False
    variant[t.ARENA] = arena[c.BUFFER]

    if tape[t.OVERWRITES] and not _own_inputs(frame, step, registers, variant):
        return False

    # Inputs are taken in a second round, since all that precedes a lack of memory must be safe to do again.
    for takes in range(1 + tape[t.OVERWRITES]):
        position, output = tape[t.RESULTS], step + c.OPERANDS + (tape[t.RESULTS] - t.INPUTS) // t.INPUT_WORDS
        while position < tape[t.SIZE_PROGRAM]:
            result = tape + position
            if (result[t.TAKEN_INPUT] >= 0) == (takes != 0):
                if takes:
                    taken = step[c.OPERANDS + result[t.TAKEN_INPUT]]
                    registers[output[0]], registers[taken] = registers[taken], registers[output[0]]
                cell = at_address(step, registers[output[0]])
                if result[t.BORROWED_INPUT] >= 0:
                    source = at_address(step, registers[step[c.OPERANDS + result[t.BORROWED_INPUT]]])
                    if not borrow(frame, cell, source):
                        return False
                elif is_short(frame, cell, c.BUFFER, variant[result[t.RESULT_BYTES]]):
                    return False
                else:
                    own(cell, variant[result[t.RESULT_BYTES]])
                _describe(cell, result, variant)
            position, output = position + t.RESULT_SIZES + result[t.RESULT_RANK], output + 1
    return True


@inline
def _own_inputs(frame: Table, step: Table, registers: Table, variant: Table) -> bool:
    """Copy each input that a tape overwrites into its cell's own buffer, unless it is there."""
    tape, operands = at_address(step, variant[t.TAPE]), step + c.OPERANDS
    for position in range(t.INPUTS, tape[t.RESULTS], t.INPUT_WORDS):
        cell = at_address(step, registers[operands[0]])
        operands += 1
        if tape[position + t.IS_OVERWRITTEN] and cell[c.KIND] != c.OWN:
            if is_short(frame, cell, c.BUFFER, cell[c.NBYTES]):
                return False
            fill(frame, cell, cell[c.ADDRESS], cell[c.NBYTES])
            variant[tape[position + t.FIRST_SLOT]] = cell[c.ADDRESS]
    return True


@inline
def _describe(cell: Table, result: Table, variant: Table) -> None:
    variant[result[t.RESULT_ADDRESS]], cell[c.RANK] = cell[c.ADDRESS], result[t.RESULT_RANK]
    for axis in range(result[t.RESULT_RANK]):
        cell[c.SIZES + axis] = variant[result[t.RESULT_SIZES + axis]]
