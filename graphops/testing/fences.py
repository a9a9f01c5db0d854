"""Guard zones: margins of poison around feeds and buffers, in which an out-of-bounds write shows on any device."""

import sys
from collections.abc import Sequence

import numpy as np

from graphops.steps.arena import Block
from graphops.steps.buffers import Buffer
from graphops.steps.writer import Writer
from graphops.testing.comparison import CheckError
from ops_registry import Operation
from ops_registry.core import Array, Spec
from ops_registry.core.dtypes import DType
from ops_registry.core.scope import Origin

GUARD_BYTES = 512


class Fenced:
    """A copy of an array with poison on both sides."""

    def __init__(self, array: Array, poison: int) -> None:
        self._memory = np.full(array.nbytes + 2 * GUARD_BYTES, poison, np.uint8)
        if array.dtype.hasobject:
            self.array = array.copy()
        else:
            self.array = np.ndarray(array.shape, array.dtype, self._memory, GUARD_BYTES)
            self.array[...] = array
        self._before = self._state()

    def check(self, port: str) -> None:
        if self._state() != self._before:
            raise CheckError(f"the input {port}, or the memory around it, was overwritten")

    def _state(self) -> object:
        return self.array.tolist() if self.array.dtype.hasobject else self._memory.tobytes()


class Guards:
    """The margins around the buffers of one tape."""

    def __init__(self, poison: int) -> None:
        self.poison = poison
        self._blocks: list[tuple[Block, str]] = []

    def surround(self, buffer: Buffer, origin: Origin) -> Buffer:
        buffer.block.nbytes += 2 * GUARD_BYTES
        buffer.offset = GUARD_BYTES
        self._blocks.append((buffer.block, f"{Spec(buffer.dtype, buffer.shape)} of the {origin.type} node"))
        return buffer

    def close(self, tape: Writer, outputs: Sequence[Buffer]) -> list[Buffer]:
        """Return copies of the outputs without margins, and keep all other buffers alive throughout."""
        copies = [Writer.allocate(tape, buffer.dtype, buffer.shape) for buffer in outputs]
        for buffer, copy in zip(outputs, copies, strict=True):
            tape.copy(buffer.view(), copy.view())
        self._blocks = [(block, name) for block, name in self._blocks if block.first >= 0]
        for block, _ in self._blocks:
            block.first, block.last = 0, sys.maxsize
        return copies

    def check(self, arena: Array) -> None:
        for block, name in self._blocks:
            memory = arena[block.start :][: block.nbytes]
            for side, guard in (("before", memory[:GUARD_BYTES]), ("past", memory[-GUARD_BYTES:])):
                if (guard != self.poison).any():
                    raise CheckError(f"a kernel wrote out of bounds, {side} the buffer {name}")


class GuardingWriter(Writer):
    """A mixin for either device's writer, which puts `guards` around its buffers and notes what is `bound`."""

    guards: Guards
    bound: set[str]

    def begin(self, op: Operation, inputs: Sequence[Buffer], outputs: Sequence[Buffer]) -> None:
        super().begin(op, inputs, outputs)
        self.bound.add(op.origin.name)

    def allocate(self, dtype: DType, shape: Sequence[int], needed: bool = True) -> Buffer:
        return self.guards.surround(super().allocate(dtype, shape, needed), self.origin)
