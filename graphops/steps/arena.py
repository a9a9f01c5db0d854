"""Memory planning: laying blocks in one arena, so that those never alive together share space."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphops.steps.memory import ALIGNMENT
from ops_registry.core import Array
from ops_registry.core.scope import Origin

ABSOLUTE, ARENA, ARRAYS = range(3)
"""The bases that a block may lie at. A call's arrays follow: its inputs, then its results."""

_LARGE = 16 * 1024  # bytes


@dataclass(slots=True, eq=False)
class Block:
    """Contiguous memory, `start` bytes from a base. It is alive from step `first` to step `last`."""

    nbytes: int
    base: int = ARENA
    start: int = 0
    first: int = -1
    last: int = -1
    contents: Array | None = None  # of a constant
    origin: Origin | None = None  # the node that asked for it
    is_aliased: bool = False  # It lies in another block.
    is_overwritten: bool = False  # A loop stores the next value that it carries here.


class Alias(NamedTuple):
    """A block that lies `offset` bytes into its `base`, as an operand of a concatenation does in the result."""

    block: Block
    base: Block
    offset: int

    def prolong_base(self) -> None:
        """Keep the base alive for as long as the block is."""
        block, base, _ = self
        base.first = block.first if base.first < 0 else min(base.first, block.first)
        base.last = max(base.last, block.last)

    def place_block(self) -> None:
        self.block.base, self.block.start = self.base.base, self.base.start + self.offset


def place(blocks: Sequence[Block], reserved: int) -> int:
    """Give each block its `start`, after `reserved` bytes, and return the arena's size.

    Small blocks lie apart, where they cannot split a hole that a large one needs.
    """
    small = [block for block in blocks if block.nbytes < _LARGE]
    return _pack([block for block in blocks if block.nbytes >= _LARGE], _pack(small, reserved))


def _pack(blocks: Sequence[Block], reserved: int) -> int:
    events = [event for block in blocks for event in ((block.first, False, block), (block.last, True, block))]
    space = _FreeSpace(_rounded(reserved))
    for _, ends, block in sorted(events, key=lambda event: event[:2]):
        if ends:
            space.release(block.start, block.start + _rounded(block.nbytes))
        else:
            block.start = space.take(_rounded(block.nbytes))
    return space.top


def _rounded(nbytes: int) -> int:
    return max(1, -(-nbytes // ALIGNMENT)) * ALIGNMENT


class _FreeSpace:
    """The holes below `top`, as sorted (start, stop) pairs that do not touch."""

    def __init__(self, top: int) -> None:
        self.top = top
        self.holes: list[tuple[int, int]] = []

    def take(self, nbytes: int) -> int:
        """Use the tightest hole, or else grow from the last one if it reaches the top."""
        fits = [(stop - start, index) for index, (start, stop) in enumerate(self.holes) if stop - start >= nbytes]
        if fits:
            index = min(fits)[1]
            start, stop = self.holes[index]
            self.holes[index : index + 1] = [(start + nbytes, stop)] if start + nbytes < stop else []
            return start
        start = self.holes.pop()[0] if self.holes and self.holes[-1][1] == self.top else self.top
        self.top = start + nbytes
        return start

    def release(self, start: int, stop: int) -> None:
        index = bisect_left(self.holes, (start, stop))
        if index < len(self.holes) and self.holes[index][0] == stop:
            stop = self.holes.pop(index)[1]
        if index and self.holes[index - 1][1] == start:
            index -= 1
            start = self.holes.pop(index)[0]
        self.holes.insert(index, (start, stop))
