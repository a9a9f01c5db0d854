"""A Trace: the steps of a segment, for all the sizes that pass its guards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from graphops.steps.buffers import Block, Buffer, Location
from graphops.steps.ir import Steps
from ops_registry.core.sizes import SizeTrace


class TraceInput(NamedTuple):
    """An input of a trace. Each call supplies its `sizes`: those of its axes, then its elements if they are traced.

    If its elements matter but cannot be traced, they must be the bytes `fixed`.
    """

    buffer: Buffer
    sizes: Sequence[int]
    fixed: bytes | None


@dataclass(frozen=True)
class Trace:
    """A result that is `borrowed` is all of an input in another shape, so no step writes it. Both go by position.

    The passes fill in the last three fields. `aliases` says where each block lies that has no memory of its own.
    `offsets` places the others in the arena, except for constants, inputs and results.
    """

    sizes: SizeTrace
    inputs: Sequence[TraceInput]
    steps: Steps
    results: Sequence[Buffer]
    borrowed: Mapping[int, int] = field(default_factory=dict)
    aliases: Mapping[Block, Location] = field(default_factory=dict)
    offsets: Mapping[Block, int] = field(default_factory=dict)
    arena_bytes: int = 0

    def resolve(self, location: Location) -> Location:
        """Return a location as one in a block that has memory of its own."""
        while base := self.aliases.get(location.block):
            location = Location(base.block, base.offset + location.offset)
        return location

    def root(self, block: Block) -> Block:
        """Return the block whose memory a block uses."""
        while base := self.aliases.get(block):
            block = base.block
        return block
