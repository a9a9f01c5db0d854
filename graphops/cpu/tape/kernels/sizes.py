"""Giving a tape the sizes of a call: reading those of its inputs, and running its size program."""

from graphops.cpu import convention as c
from graphops.cpu.dialect import Table, inline, outline
from graphops.cpu.dialect.machine import address_of, at_address, byte_at
from graphops.cpu.tape.kernels.cells import integer_at
from graphops.steps import convention as t
from ops_registry.core.sizes import operators as o


@inline
def suits(variant: Table, operands: Table, registers: Table) -> bool:
    """Return whether the slots of a tape now serve the inputs that `operands` name among a program's `registers`."""
    tape = at_address(variant, variant[t.TAPE])
    for position in range(t.INPUTS, tape[t.RESULTS], t.INPUT_WORDS):
        entry, cell = tape + position, at_address(variant, registers[operands[0]])
        operands += 1
        if cell[c.RANK] != entry[t.RANK]:
            return False
        slots = variant + entry[t.FIRST_SLOT]
        slots[0] = cell[c.ADDRESS]
        for axis in range(entry[t.RANK]):
            if slots[1 + axis] != cell[c.SIZES + axis]:
                slots[1 + axis], variant[t.IS_CURRENT] = cell[c.SIZES + axis], 0
        if entry[t.ELEMENTS] and not _read_elements(variant, entry, cell, slots + 1 + entry[t.RANK]):
            return False
    if not variant[t.IS_CURRENT]:
        variant[t.IS_CURRENT] = _evaluate(tape + tape[t.SIZE_PROGRAM], tape[t.STEPS] - tape[t.SIZE_PROGRAM], variant)
    return bool(variant[t.IS_CURRENT] != 0)


@inline
def _read_elements(variant: Table, entry: Table, cell: Table, slots: Table) -> bool:
    count, itemsize, address = entry[t.ELEMENTS], entry[t.ITEMSIZE], cell[c.ADDRESS]
    if cell[c.NBYTES] != count * max(itemsize, 1) or address < 0:  # Another device has them.
        return False
    for element in range(count):
        if itemsize:
            value = integer_at(address + element * itemsize, itemsize)
            if value <= -o.LIMIT or value >= o.LIMIT:
                return False
            if slots[element] != value:
                slots[element], variant[t.IS_CURRENT] = value, 0
        elif byte_at(address + element) != byte_at(address_of(slots) + element):
            return False
    return True


@outline
def _evaluate(program: Table, length: int, slots: Table) -> int:
    """Run a size program, and return 1 unless a guard fails or a number leaves the limit."""
    for position in range(0, length, t.INSTRUCTION_WORDS):
        instruction = program + position
        code, target, a = instruction[t.OPERATOR], instruction[t.TARGET], slots[instruction[t.LEFT]]
        if code == t.STORE:
            shift, bits = 8 * (target & 7), 8 * instruction[t.RIGHT]
            mask = -1 if bits == 64 else ((1 << bits) - 1) << shift
            slots[target >> 3] = slots[target >> 3] & ~mask | a << shift & mask
            continue
        b = slots[instruction[t.RIGHT]]
        if min(a, b) <= -o.LIMIT or max(a, b) >= o.LIMIT:
            return 0
        if code < o.REQUIRE_LESS:
            slots[target] = result = _computed(code, a, b)
            if not -o.LIMIT < result < o.LIMIT:
                return 0
        elif not _holds(code, a, b):
            return 0
    return 1


@inline
def _computed(code: int, a: int, b: int) -> int:
    """Return an operator's result, or else the limit."""
    if code == o.MULTIPLY:
        return a * b if -2.0 * o.LIMIT < float(a) * float(b) < 2.0 * o.LIMIT else o.LIMIT
    if code == o.ADD:
        return a + b
    if code == o.SUBTRACT:
        return a - b
    if code == o.DIVIDE or code == o.MODULO:
        return o.LIMIT if b == 0 else a // b if code == o.DIVIDE else a % b
    if code == o.MINIMUM:
        return min(a, b)
    if code == o.MAXIMUM:
        return max(a, b)
    if code == o.LESS:
        return 1 if a < b else 0
    if code == o.EQUAL:
        return 1 if a == b else 0
    if code == o.SHIFT:
        return a << b if 0 <= b < 62 and (a << b) >> b == a else o.LIMIT
    length = 0
    while max(a, -a) >> length:
        length += 1
    return length


@inline
def _holds(code: int, a: int, b: int) -> bool:
    if code == o.REQUIRE_LESS:
        return a < b
    if code == o.REQUIRE_AT_MOST:
        return a <= b
    return (a == b) == (code == o.REQUIRE_EQUAL)
