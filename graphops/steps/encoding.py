"""Encoding a trace as a tape: the part that is the same for every device. `convention.py` has the layouts."""

from abc import ABC, abstractmethod

import numpy as np

from graphops.steps import convention as c
from graphops.steps.buffers import Block, Location
from graphops.steps.ir import Launch
from graphops.steps.memory import address_of
from graphops.steps.slots import Slots
from graphops.steps.tape import Tape
from graphops.steps.trace import Trace


class TraceEncoder(ABC):
    """Writes the header of a tape, and gives each location its slots. A device's subclass encodes the steps."""

    def __init__(self, trace: Trace) -> None:
        self.trace, self.slots = trace, Slots()
        self.blames: dict[int, tuple[Launch, int]] = {}  # by position among the steps: with the culprit's slot
        self._bases: dict[Block, tuple[int, int]] = {}  # a slot, and an offset from the address in it
        self._shared = {base.block for base in trace.aliases.values()}
        self._inputs = [word for position in range(len(trace.inputs)) for word in self._input(position)]
        self._results = [word for position in range(len(trace.results)) for word in self._result(position)]

    @abstractmethod
    def _encode_steps(self) -> list[int]: ...

    def tape(self) -> Tape:
        steps, arena_bytes = self._encode_steps(), self.slots.of(self.trace.arena_bytes)
        words = [arena_bytes, any(self._inputs[c.IS_OVERWRITTEN :: c.INPUT_WORDS]), 0, 0, 0, *self._inputs]
        parts = {c.RESULTS: self._results, c.SIZE_PROGRAM: self.slots.program(self.trace.sizes), c.STEPS: steps}
        for field, part in parts.items():
            words[field] = len(words)
            words += part
        return Tape(self.trace, np.array(words, np.int64), self.slots.image(), self.blames, self._bases)

    def pointer(self, location: Location | None) -> tuple[int, int]:
        """Return the slots whose sum is an address."""
        if location is None:
            return c.ZERO, c.ZERO
        block, offset = self.trace.resolve(location)
        base, start = self.base(block)
        return base, self.slots.of(start + offset)

    def base(self, block: Block) -> tuple[int, int]:
        if block not in self._bases:
            self._bases[block] = self._constant(block) if block.is_constant else (c.ARENA, self.trace.offsets[block])
        return self._bases[block]

    def _constant(self, block: Block) -> tuple[int, int]:
        """Return where a constant lies. This suits a device that shares Python's memory."""
        if block.elements is not None:
            return c.SELF, self.slots.table(block.elements, block.nbytes // (len(block.elements) or 1) or 8)
        assert block.contents is not None
        return self.slots.of(address_of(block.contents)), 0

    def _input(self, position: int) -> list[int]:
        buffer, sizes, fixed = self.trace.inputs[position]
        first = self.slots.reserve(1)
        self.slots.given(sizes)
        self._bases[buffer.block] = first, 0
        is_overwritten = buffer.block in self._shared
        if fixed is None:
            return [first, buffer.rank, len(sizes) - buffer.rank, buffer.dtype.itemsize, is_overwritten]
        self.slots.data(fixed)
        return [first, buffer.rank, len(fixed), 0, is_overwritten]

    def _result(self, position: int) -> list[int]:
        result, slots = self.trace.results[position], self.slots
        root, address = self.trace.root(result.block), slots.reserve(1)
        taken = -1 if root is result.block else [given.buffer.block for given in self.trace.inputs].index(root)
        self._bases[result.block] = address, 0
        return [
            address,
            slots.of(result.nbytes),
            taken,
            self.trace.borrowed.get(position, -1),
            result.rank,
            *map(slots.of, result.shape),
        ]
