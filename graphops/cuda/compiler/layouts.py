"""Device functions that GPU kernels share: strided indexing, reductions within a block, and reporting a fault.

A *team* is the threads of a block that work on one result.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from graphops.cuda.compiler.dialect import barrier, device, thread
from graphops.cuda.tape.convention import CULPRIT, FAILED
from graphops.kernels.arguments import Table

_RANK, _AXES, _ENTRY_WORDS = 0, 2, 4


@device
def offsets(layout: Table, position: int) -> tuple[int, int, int]:
    """Return where three operands have their element at a row-major position. `writer.walk` makes the table."""
    first = second = third = 0
    entry = _AXES
    for _ in range(layout[_RANK] - 1):
        rest = position // layout[entry]
        index = position - rest * layout[entry]
        first, second = first + index * layout[entry + 1], second + index * layout[entry + 2]
        third, position, entry = third + index * layout[entry + 3], rest, entry + _ENTRY_WORDS
    first, second = first + position * layout[entry + 1], second + position * layout[entry + 2]
    return first, second, third + position * layout[entry + 3]


@device
def seat(team: int, spacing: int) -> tuple[int, int]:
    """Return which of its block's teams a thread is in, and its lane in that.

    A team's threads are `spacing` apart: either neighbours, or one from each stretch of the block.
    """
    return (thread() // team, thread() % team) if spacing == 1 else (thread() % spacing, thread() // spacing)


@cache
def across_team(combine: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """Return a helper that gives each thread the combination of its team's values. The whole block must call it."""

    def across(shared: Any, value: Any, team: int, spacing: int) -> Any:
        if team == 1:
            return value
        me, lane, half = thread(), seat(team, spacing)[1], team // 2
        shared[me] = value
        barrier()
        while half:
            if lane < half:
                shared[me] = combine(shared[me], shared[me + half * spacing])
            barrier()
            half //= 2
        total = shared[me - lane * spacing]
        barrier()
        return total

    return device(across)


@device
def report(fault: Table, culprit: Any) -> None:
    """Report a bad value to the host. If several threads do so at once, any of their culprits is named."""
    fault[FAILED], fault[CULPRIT] = 1, culprit
