"""Liveness of blocks: from which step of a trace to which each must keep its contents."""

from collections.abc import Iterator
from typing import NamedTuple

from graphops.steps.buffers import Block, Location
from graphops.steps.ir import Copy, If, Launch, Loop, Step, all_steps
from graphops.steps.trace import Trace


class Lifetime(NamedTuple):
    """The positions of the first and the last step that use a block. A loop, branch or fork counts as one step."""

    first: int
    last: int

    def covering(self, other: "Lifetime") -> "Lifetime":
        return Lifetime(min(self.first, other.first), max(self.last, other.last))


def lifetimes(trace: Trace, *, faults_wait: bool = False) -> dict[Block, Lifetime]:
    """Return the lifetime of each block that has memory of its own, which covers those of its aliases.

    If `faults_wait` until the last step has run, what their messages show is alive until then.
    """
    found: dict[Block, Lifetime] = {}
    for position, step in enumerate(trace.steps):
        for block, is_held in _blocks_of(step):
            used = Lifetime(position, len(trace.steps) if is_held and faults_wait else position)
            root = trace.root(block)
            found[root] = found[root].covering(used) if root in found else used
    return found


def _blocks_of(outer: Step) -> Iterator[tuple[Block, bool]]:
    for step in all_steps([outer]):
        if isinstance(step, Loop | If):
            yield step.flag.block, False
        elif isinstance(launch := step.launch if isinstance(step, Copy) else step, Launch):
            yield from [(value.block, False) for value in launch.arguments.values() if type(value) is Location]
            yield from [(block, True) for block in launch.held]
