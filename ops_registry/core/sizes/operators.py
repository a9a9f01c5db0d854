"""The operators of a size program, and what each computes."""

import operator
from collections.abc import Callable

INPUT, ADD, SUBTRACT, MULTIPLY, DIVIDE, MODULO, MINIMUM, MAXIMUM, LESS, EQUAL, SHIFT, BIT_LENGTH = range(12)
REQUIRE_LESS, REQUIRE_AT_MOST, REQUIRE_EQUAL, REQUIRE_UNEQUAL = GUARDS = range(12, 16)

LIMIT = 1 << 61
"""Every operand and result lies strictly within plus and minus this, so that no sum of two overflows 64 bits."""

OPERATORS: dict[int, tuple[str, Callable[[int, int], int]]] = {
    ADD: ("{} + {}", operator.add),
    SUBTRACT: ("{} - {}", operator.sub),
    MULTIPLY: ("{} * {}", operator.mul),
    DIVIDE: ("{} // {}", operator.floordiv),
    MODULO: ("{} % {}", operator.mod),
    MINIMUM: ("min({}, {})", min),
    MAXIMUM: ("max({}, {})", max),
    LESS: ("{} < {}", lambda a, b: int(a < b)),
    EQUAL: ("{} == {}", lambda a, b: int(a == b)),
    SHIFT: ("{} << {}", operator.lshift),
    BIT_LENGTH: ("bit_length({})", lambda a, _: a.bit_length()),
    REQUIRE_LESS: ("{} < {}", operator.lt),
    REQUIRE_AT_MOST: ("{} <= {}", operator.le),
    REQUIRE_EQUAL: ("{} == {}", operator.eq),
    REQUIRE_UNEQUAL: ("{} != {}", operator.ne),
}
"""How each operator is written, and its function."""
