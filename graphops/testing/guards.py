"""Running with poison in all memory and around every buffer, so that stray reads and writes show."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphops.binding.buffers import Buffer
from graphops.cpu.device import Cpu
from graphops.cpu.memory import Arena
from graphops.cpu.tape import Tape
from graphops.cpu.user.kernel import ArrayKernel
from graphops.cpu.writer import TapeWriter
from graphops.runtime.session import Session
from graphops.testing.comparison import CheckError
from ops_registry import Graph, Operation
from ops_registry.core import Array, Spec
from ops_registry.core.dtypes import DType

POISONS = (0xFF, 0x55)  # The first is NaN as a float; the second is huge, and its lowest bit differs.
_GUARD_BYTES = 512


class Fenced:
    """A copy of an array with poison on both sides."""

    def __init__(self, array: Array, poison: int) -> None:
        self._memory = np.full(array.nbytes + 2 * _GUARD_BYTES, poison, np.uint8)
        if array.dtype.hasobject:
            self.array = array.copy()
        else:
            self.array = np.ndarray(array.shape, array.dtype, self._memory, _GUARD_BYTES)
            self.array[...] = array
        self._before = self._state()

    def check(self, port: str) -> None:
        if self._state() != self._before:
            raise CheckError(f"the input {port}, or the memory around it, was overwritten")

    def _state(self) -> object:
        return self.array.tolist() if self.array.dtype.hasobject else self._memory.tobytes()


class GuardedSession(Session):
    """A session whose buffers share no memory, start out as `poison`, and have guards that are checked."""

    def __init__(
        self, graph: Graph, device: str, poison: int, kernels: dict[type[Operation], ArrayKernel], **options: Any
    ) -> None:
        self._guarded_device = _GuardedCpu(poison, kernels)
        super().__init__(graph, device, **options)

    def _new_device(self) -> Cpu:
        return self._guarded_device


class _GuardedCpu(Cpu):
    def __init__(self, poison: int, kernels: dict[type[Operation], ArrayKernel]) -> None:
        super().__init__()
        self._poison, self.array_kernels = poison, kernels

    def new_tape(self) -> TapeWriter:
        writer = _GuardedWriter(self.engine)
        writer.poison, writer.guarded = self._poison, []
        return writer


class _GuardedWriter(TapeWriter):
    poison: int
    guarded: list[tuple[Buffer, str]]

    def allocate(self, dtype: DType, shape: Sequence[int], needed: bool = True) -> Buffer:
        buffer = super().allocate(dtype, shape, needed)
        buffer.block.nbytes += 2 * _GUARD_BYTES
        buffer.offset = _GUARD_BYTES
        original = Buffer(dtype, buffer.shape, block=buffer.block)  # `buffer` may yet become a view.
        self.guarded.append((original, f"{Spec(dtype, buffer.shape)} of the {self.origin.type} node"))
        return buffer

    def finish(self, outputs: Sequence[Buffer]) -> Tape:
        copies = [TapeWriter.allocate(self, buffer.dtype, buffer.shape) for buffer in outputs]
        for buffer, copy in zip(outputs, copies, strict=True):
            self.copy(buffer.view(), copy.view())
        used = [(buffer, name) for buffer, name in self.guarded if buffer.block.first >= 0]
        for buffer, _ in used:
            buffer.block.first, buffer.block.last = 0, len(self._words)
        return _GuardedTape(super().finish(copies), self.poison, used)


class _GuardedTape(Tape):
    def __init__(self, tape: Tape, poison: int, guarded: list[tuple[Buffer, str]]) -> None:
        vars(self).update(vars(tape))
        self._poison, self._guarded = poison, guarded

    def run(self, inputs: Sequence[Array], arenas: list[Arena], deadline: float | None) -> list[Array]:
        arena = Arena(self.arena_bytes)
        memory = np.frombuffer(arena.words, np.uint8)
        memory[:] = self._poison
        results = super().run(inputs, [arena], deadline)
        for buffer, name in self._guarded:
            block = memory[buffer.block.start :][: buffer.block.nbytes]
            for side, guard in (("before", block[:_GUARD_BYTES]), ("past", block[-_GUARD_BYTES:])):
                if (guard != self._poison).any():
                    raise CheckError(f"a kernel wrote out of bounds, {side} the buffer {name}")
        return results
