"""A tape: a bound sequence of kernel calls, which native code replays."""

import ctypes
import struct
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, repeat, takewhile
from math import prod
from operator import call, setitem
from typing import NamedTuple

import numpy as np

from graphops.cpu.convention import BASES, BRANCH_FRAME_WORDS, CANCEL, CULPRIT, FAULT, PAUSED, STATUS, STEP
from graphops.cpu.tape.arena import Arena, aligned_empty
from graphops.cpu.tape.engine import Team
from graphops.steps.buffers import Buffer
from graphops.steps.memory import address_of
from graphops.steps.tape import Blame, Commit
from graphops.steps.uninterrupted import run_uninterrupted
from ops_registry import ResourceExhaustedError
from ops_registry.core import Array
from ops_registry.core.dtypes import DType
from ops_registry.core.limits.deadline import check_deadline
from ops_registry.core.limits.memory import LARGE_BYTES, require_memory
from ops_registry.core.scope import Origin

_WORTH_ALIGNING = 1024  # bytes; aligning a smaller result would cost more than it gains


class ForkFrames(NamedTuple):
    """The frames of a fork's parallel branches, which say which of them has faulted."""

    frames: Buffer


class Tape:
    """A bound tape. It is immutable, so any number of calls can replay it at once, each in an arena of its own."""

    def __init__(
        self,
        words: Array,
        arena_bytes: int,
        input_count: int,
        results: Sequence[tuple[tuple[int, ...], DType]],
        constants: Sequence[Array],
        blames: dict[int, Blame | ForkFrames],
        hungriest: Origin | None,
        walk: Callable[[int], int],
        team: Team | None,
        has_long_units: bool,
    ) -> None:
        self.words, self.arena_bytes, self._team = words, arena_bytes, team
        self._constants, self._blames, self._walk = constants, blames, walk
        self._has_long_units = has_long_units
        self._hungriest = hungriest  # the node with the largest buffer
        self._start = address_of(words)
        self._allocators = [_allocator(shape, dtype) for shape, dtype in results]
        self._result_bytes = sum(prod(shape) * dtype.itemsize for shape, dtype in results)
        self._is_large = self._result_bytes + arena_bytes >= LARGE_BYTES
        self._array_count = input_count + len(results)
        self._write_frame = struct.Struct(f"{BASES + 2 + self._array_count}q").pack_into

    @property
    def nbytes(self) -> int:
        """An estimate of the memory that this tape alone keeps alive."""
        return self.words.nbytes + sum(array.nbytes + 200 for array in self._constants) + 300 * len(self._blames) + 2000

    def run(self, inputs: Sequence[Array], arenas: list[Arena], commit: Commit | None = None) -> list[Array]:
        """Do as `BoundTape.run` says. The call takes one of the idle `arenas`, and puts it back if it succeeds."""
        try:
            arena = arenas.pop()
        except IndexError:
            arena = None
        try:
            if arena is not None and arena.nbytes < self.arena_bytes:
                arena = None
            if self._is_large:  # All at once, since memory counts as free until it is touched.
                require_memory(self._result_bytes + (0 if arena else self.arena_bytes), "the run")
            results = [*map(call, self._allocators)]
            if arena is None:
                arena = Arena(self.arena_bytes)
        except ResourceExhaustedError as error:
            raise (self._hungriest.blame(error) if self._hungriest else error) from None
        if self._team:
            self._team.gather()
        frame, count, write = arena.address, self._array_count, self._write_frame
        write(
            arena.words, 0, self._start, 0, 0, 0, 0, count, frame + 8 * BASES, 0, frame, *map(id, [*inputs, *results])
        )
        if commit:
            self._commit_and_walk(commit, frame)
            status = arena.words[STATUS]
        elif self._has_long_units:
            cancel = partial(setitem, arena.words, CANCEL, 1)
            run_uninterrupted(partial(self._walk_until_cancelled, arena, [*inputs, *results]), cancel)
            status = arena.words[STATUS]
        else:
            while (status := self._walk(frame)) == PAUSED:
                check_deadline()
        if status:
            raise self._error(status, arena)
        arenas.append(arena)
        return results

    def _commit_and_walk(self, commit: Commit, frame: int) -> None:
        """Commit and walk within one call of a builtin, since Python runs signal handlers only between bytecodes."""
        deque(chain(map(call, [commit]), takewhile(PAUSED.__eq__, map(self._walk, repeat(frame)))), maxlen=0)

    def _walk_until_cancelled(self, arena: Arena, arrays: Sequence[Array]) -> None:
        """This holds the `arrays` that the frame points to, since a second Ctrl-C makes the caller leave at once."""
        while self._walk(arena.address) == PAUSED and not arena.words[CANCEL]:
            pass

    def _error(self, status: int, arena: Arena) -> Exception:
        if status != FAULT:
            return RuntimeError("a kernel raised an exception; this is a bug")

        def view(buffer: Buffer) -> Array:
            address = arena.words[BASES + buffer.block.base] + buffer.block.start + buffer.offset
            return np.ndarray(
                buffer.shape, buffer.dtype, memoryview((ctypes.c_byte * buffer.nbytes).from_address(address))
            )

        frame = np.asarray(arena.words)
        while isinstance(blame := self._blames[(frame[STEP] - self._start) // 8], ForkFrames):
            frame = next(row for row in view(blame.frames).reshape(-1, BRANCH_FRAME_WORDS) if row[STATUS] == FAULT)
        return blame.error(frame[CULPRIT], view)


def _allocator(shape: tuple[int, ...], dtype: DType) -> Callable[[], Array]:
    nbytes = prod(shape) * dtype.itemsize
    return partial(np.empty, shape, dtype) if nbytes < _WORTH_ALIGNING else partial(aligned_empty, shape, dtype, nbytes)
