"""Liveness of blocks: from which step of a trace to which each must keep its contents."""

from typing import NamedTuple

from graphops.steps.buffers import Block, Location
from graphops.steps.ir import DenseCopy, Launch, Step, bodies_of, flags_of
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
    first: dict[Block, int] = {}
    last: dict[Block, int] = {}
    held: list[Block] = []
    for position, step in enumerate(trace.steps):
        for block in _blocks_of(step, held):
            root = trace.root(block) if block in trace.aliases else block
            first.setdefault(root, position)
            last[root] = position
    last |= dict.fromkeys(map(trace.root, held if faults_wait else ()), len(trace.steps))
    return {block: Lifetime(position, last[block]) for block, position in first.items()}


def _blocks_of(step: Step, held: list[Block]) -> list[Block]:
    """Return the blocks that a step or one within it uses, and add to `held` those that their faults show."""
    if isinstance(launch := step.launch if isinstance(step, DenseCopy) else step, Launch):
        held += launch.held
        return [value.block for value in launch.arguments.values() if type(value) is Location] + launch.held
    flags = [flag.block for flag in flags_of(step)]
    return flags + [block for body in bodies_of(step) for inner in body for block in _blocks_of(inner, held)]
