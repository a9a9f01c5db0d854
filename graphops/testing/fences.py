"""Guard zones: margins of poison around feeds and buffers, in which an out-of-bounds write shows on any device."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from graphops.steps.buffers import Block, Buffer, View
from graphops.steps.lifetimes import lifetimes
from graphops.steps.trace import Trace
from graphops.steps.writer import Writer
from graphops.testing.comparison import CheckError
from ops_registry import Operation
from ops_registry.core import Array
from ops_registry.core.dtypes import DType, name_of

GUARD_BYTES = 512
_BYTE = np.dtype(np.uint8)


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
    """The margins around the buffers of a session's tapes. `keep` puts an array in the device's memory.

    Each tape has a record of its margins, which it lays around its buffers when it starts and updates when it ends.
    So a stray write stays on record, however often a loop runs the tape again.
    """

    def __init__(self, poison: int, keep: Callable[[Array], Array]) -> None:
        self._poison, self._keep = poison, keep
        self._records: list[tuple[Array, Sequence[str]]] = []

    def new_record(self, names: Sequence[str]) -> View:
        """Return the margins before and past each of the buffers that have these names."""
        record = self._keep(np.full((len(names), 2, GUARD_BYTES), self._poison, _BYTE))
        self._records.append((record, names))
        return Buffer(_BYTE, record.shape, block=Block(record.nbytes, contents=record)).view()

    def check(self) -> None:
        for record, names in self._records:
            for buffer, side, _ in np.argwhere(np.asarray(record) != self._poison)[:1]:
                raise CheckError(f"a kernel wrote out of bounds, {('before', 'past')[side]} the buffer {names[buffer]}")


class GuardingWriter(Writer):
    """A mixin for any device's writer, which puts `guards` around its buffers and notes what is `bound`.

    It needs no step but copies. They use each buffer at the start and at the end, so no two share memory.
    """

    guards: Guards
    bound: set[str]

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._guarded: dict[Block, str] = {}

    def begin(self, op: Operation, inputs: Sequence[Buffer], outputs: Sequence[Buffer]) -> None:
        super().begin(op, inputs, outputs)
        self.bound.add(op.origin.name)

    def allocate(self, dtype: DType, shape: Sequence[int], needed: bool = True) -> Buffer:
        buffer = super().allocate(dtype, shape, needed)
        buffer.block.nbytes += 2 * GUARD_BYTES
        buffer.offset = GUARD_BYTES
        self._guarded[buffer.block] = f"of {name_of(dtype)} that the {self.origin.type} node asked for"
        return buffer

    def finish(self, outputs: Sequence[Buffer], dying: Collection[int] = (), placed: Collection[int] = ()) -> Trace:
        used = {*lifetimes(Trace(self._sizes, self._inputs, self._steps, ())), *(each.block for each in outputs)}
        blocks = [block for block in self._guarded if block in used]
        record = self.guards.new_record([self._guarded[block] for block in blocks])
        memories = [Buffer(_BYTE, (block.nbytes,), block=block) for block in blocks]

        def poison() -> None:
            for number, memory in enumerate(memories):
                self._copy(View(record.buffer, memory.shape, (0,)), memory.view())
                self._copy(record.along(0, number), _margins(memory))

        self._steps[:0] = self._nested(poison)
        for number, memory in enumerate(memories):
            self._copy(_margins(memory), record.along(0, number))
        return super().finish(outputs, dying, placed)


def _margins(memory: Buffer) -> View:
    return View(memory, (2, GUARD_BYTES), (memory.count - GUARD_BYTES, 1))
