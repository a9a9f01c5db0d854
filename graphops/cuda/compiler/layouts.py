"""Device functions that GPU kernels share: strided indexing, reductions within a block, and reporting a fault.

A *team* is the threads of a block that work on one result. Its size and its spacing are powers of two.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from graphops.cuda.compiler.bounds import WARP
from graphops.cuda.compiler.dialect import barrier, device, rolled, shuffle, shuffle_xor, thread, unrolled
from graphops.cuda.tape.convention import CULPRIT, FAILED
from graphops.kernels.arguments import Table

_RANK, _WORDS, _AXES, _ENTRY_WORDS = 0, 1, 2, 4
_WARP_BITS = WARP.bit_length() - 1


@device
def divided(x: int, y: int) -> tuple[int, int]:
    """As `divmod`, for numbers that are not negative.

    A division of 64 bits would be a call, which keeps a whole kernel from using the registers that a warp shares.
    """
    quotient: Any = np.int64(0)
    if (x | y) >> 32:
        for bit in rolled(range(62, -1, -1)):
            quotient += np.int64((x - quotient * y) >> bit >= y) << bit
    else:
        quotient = np.int64(np.uint32(x) // np.uint32(y))
    return quotient, x - quotient * y


@device
def offsets(layout: Table, position: int) -> tuple[int, int, int]:
    """Return where three operands have their element at a row-major position. `writer.walk` makes the table."""
    first = second = third = 0
    entry = _AXES
    for _ in rolled(range(layout[_RANK] - 1)):
        rest, index = divided(position, layout[entry])
        first, second = first + index * layout[entry + 1], second + index * layout[entry + 2]
        third, position, entry = third + index * layout[entry + 3], rest, entry + _ENTRY_WORDS
    first, second = first + position * layout[entry + 1], second + position * layout[entry + 2]
    return first, second, third + position * layout[entry + 3]


@device
def offset_of(layout: Table, operand: int, position: int) -> int:
    """Return where one operand of a `layout_table` has its element at a row-major position."""
    offset, entry = 0, _AXES
    for _ in rolled(range(layout[_RANK] - 1)):
        position, index = divided(position, layout[entry])
        offset, entry = offset + index * layout[entry + 1 + operand], entry + layout[_WORDS]
    return offset + position * layout[entry + 1 + operand]  # type: ignore[no-any-return]


@device
def seat(team: int, spacing: int) -> tuple[int, int]:
    """Return which of its block's teams a thread is in, and its lane in that.

    A team's threads are `spacing` apart: either neighbours, or one from each stretch of the block.
    """
    high, low = divided(thread(), team if spacing == 1 else spacing)
    return (high, low) if spacing == 1 else (low, high)


@cache
def across_team(combine: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """Return a helper that gives each thread the combination of its team's values. The whole block must call it.

    Each warp combines its own by shuffles. Only a team that spans several warps needs `shared`, and two barriers.
    """

    def across(shared: Any, value: Any, team: int, spacing: int) -> Any:
        if team == 1:
            return value
        differing = (team - 1) * spacing  # the bits in which the numbers of a team's threads differ
        for bit in unrolled(range(_WARP_BITS)):
            if differing & 1 << bit:
                value = combine(value, shuffle_xor(value, 1 << bit))
        leader = thread() & ~differing  # All take its result, since the order of the operands may change a bit.
        if differing < WARP:
            return shuffle(value, leader)
        shared[thread()] = value
        barrier()
        value, other = shared[leader], leader + max(spacing, WARP)
        while other <= leader + differing:
            value, other = combine(value, shared[other]), other + max(spacing, WARP)
        barrier()
        return value

    return device(across)


@device
def report(fault: Table, culprit: Any) -> None:
    """Report a bad value to the host. If several threads do so at once, any of their culprits is named."""
    fault[FAILED], fault[CULPRIT] = 1, culprit
