"""Memory planning: the pass that lays blocks in one arena, so that those never alive together share space.

Their order is chosen once, from the sizes of the traced call. For any other sizes, each block then starts at the
largest end among those that are below it while it is alive.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

from graphops.steps.buffers import Block
from graphops.steps.lifetimes import Lifetime, lifetimes
from graphops.steps.memory import ALIGNMENT
from graphops.steps.trace import Trace
from ops_registry.core.sizes import hint_of, maximum, plain

_LARGE = 16 * 1024  # bytes
_MOST_GROWTH, _ANY_ARENA = 8, 16 << 20
"""An order that suited far smaller sizes may waste space, so an arena that outgrows both of these is traced again."""


def lay_out_arena(trace: Trace, faults_wait: bool) -> Trace:
    """Return the trace with an offset for each temporary block.

    Blocks that are always small lie apart, where they cannot split a hole that a large one needs.
    """
    elsewhere = {*(given.buffer.block for given in trace.inputs), *(result.block for result in trace.results)}
    small: dict[Block, Lifetime] = {}
    large: dict[Block, Lifetime] = {}
    for block, lifetime in lifetimes(trace, faults_wait=faults_wait).items():
        if not block.is_constant and block not in elsewhere:
            (small if type(plain(block.nbytes)) is int and block.nbytes < _LARGE else large)[block] = lifetime
    offsets: dict[Block, int] = {}
    top = _stack(large, _stack(small, 0, offsets), offsets)
    trace.sizes.is_less(plain(top), max(_MOST_GROWTH * hint_of(top), _ANY_ARENA))
    return replace(trace, offsets=offsets, arena_bytes=top)


def _stack(blocks: Mapping[Block, Lifetime], bottom: int, offsets: dict[Block, int]) -> int:
    """Add the blocks to `offsets`, from `bottom` up, and return the top."""
    starts, below = _pack(blocks)
    ends: dict[Block, int] = {}
    for block in sorted(blocks, key=starts.__getitem__):
        offsets[block] = _highest([ends[other] for other in below[block]] or [bottom])
        ends[block] = offsets[block] + _rounded(block.nbytes)
    covered = {other for others in below.values() for other in others}
    return _highest([end for block, end in ends.items() if block not in covered] or [bottom])


def _highest(ends: list[int]) -> int:
    return reduce(maximum, {id(end): end for end in ends}.values())


def _pack(blocks: Mapping[Block, Lifetime]) -> tuple[dict[Block, int], dict[Block, list[Block]]]:
    """Return where each block starts for the traced sizes, and the blocks that are at some time right below it."""
    events = [(time, ends, block) for block, lifetime in blocks.items() for ends, time in enumerate(lifetime)]
    space, starts, below = _FreeSpace(), dict[Block, int](), defaultdict[Block, list[Block]](list)
    alive: list[Block] = []  # by their starts
    for _, ends, block in sorted(events, key=lambda event: event[:2]):
        nbytes = _rounded(max(hint_of(block.nbytes), 1))
        if not ends:
            starts[block] = space.take(nbytes)
        place = bisect_left(alive, starts[block], key=starts.__getitem__)
        if ends:
            space.release(starts[block], starts[block] + nbytes)
            del alive[place]
            continue
        below[block] += alive[place - 1 : place] if place else []
        if place < len(alive):
            below[alive[place]].append(block)
        alive.insert(place, block)
    return starts, below


def _rounded(nbytes: int) -> int:
    return -(-nbytes // ALIGNMENT) * ALIGNMENT


class _FreeSpace:
    """The holes below `top`, as sorted (start, stop) pairs that do not touch."""

    def __init__(self) -> None:
        self.top = 0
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
