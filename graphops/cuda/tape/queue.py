"""The command queue, which the walker fills and Python flushes. `steps/convention.py` has its layout.

The commands hold every argument of every launch. So commands that have been seen before replay as one CUDA graph,
whatever the data that is uploaded for them. `fixed_buffers.py` keeps their addresses the same from call to call.
"""

from collections.abc import Callable, Iterable, Iterator
from ctypes import addressof, c_int64
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from graphops.cuda.driver.interface import Driver, Replay
from graphops.cuda.driver.memory import Allocation
from graphops.cuda.tape.convention import CULPRIT, FAILED, FAULT_WORDS
from graphops.cuda.tape.encoder import TAPES, GpuTape
from graphops.cuda.tape.fixed_buffers import FixedBuffers
from graphops.steps import convention as c
from graphops.steps.memory import address_of, aligned_empty
from ops_registry.core import Array, Spec
from ops_registry.core.limits.deadline import check_deadline

_FIRST_BYTES, _MOST_BYTES, _GROWTH = 64 << 10, 4 << 20, 4
_MOST_BATCHES = 64
_BYTE = np.dtype(np.uint8)

_Call: TypeAlias = tuple[Callable[..., None], list[Any]]


class _Check(NamedTuple):
    """A launch that may report a fault: its tape's number, its position there, and the address of its slots."""

    tape: int
    launch: int
    slots: int


class _Submission:
    """What is kept of some commands: the launches that check their data, a slot for the fault of each, and a graph."""

    def __init__(self, driver: Driver, commands: bytes) -> None:
        self.checks: list[_Check] = []
        self.graph: Replay | None = None
        self.may_record, self.launches = True, 0
        for tape, words in _parsed(commands):
            self.launches += len(tape.launches) if tape else 1
            if tape:
                self.may_record &= not any(launch.step.kernel.waits for launch in tape.launches)
                checking = (position for position, launch in enumerate(tape.launches) if launch.step.fault)
                self.checks += [_Check(words[c.COMMAND], position, words[c.COMMAND_SLOTS]) for position in checking]
        self.fault_bytes = 8 * FAULT_WORDS * len(self.checks)
        self.faults = driver.pool.take(self.fault_bytes) if self.checks else None


class GpuQueue:
    """The commands of one workspace. `read` copies the array at an address to the host."""

    def __init__(self, driver: Driver, read: Callable[[int, Spec], Array]) -> None:
        self._driver, self._read, self.buffers = driver, read, FixedBuffers(driver)
        self._header = (c_int64 * c.QUEUE_WORDS)()
        self.address = addressof(self._header)
        self._memory, self._start = np.empty(0, _BYTE), 0
        self._staging: Allocation | None = None  # the GPU's copy of the memory
        self._uploaded = b""  # the data that lies at the end of that
        self._batches: dict[bytes, _Submission] = {}  # the most recently used last

    @property
    def is_one_launch(self) -> bool:
        batch = self._batches.get(self._commands())
        return bool(batch and batch.graph)

    def flush(self, commit: Callable[[], object] = lambda: None) -> None:
        """Launch what is queued. Unless a launch checks its data, the GPU may not have finished when this returns."""
        if commands := self._commands():
            with self._driver.in_use():
                self.buffers.fill()
                self._upload_data()
                self._check(self._launch(commands, commit))
        else:
            if self.buffers.are_pending:
                with self._driver.in_use():
                    self.buffers.fill()
            commit()
        self._clear()

    def make_room(self) -> None:
        """Flush, and grow if the queue was full, so that later calls can be one graph."""
        was_full, wanted = not self._header[c.IS_CLOSED], self._header[c.ROOM_WANTED]
        self.flush()
        nbytes = len(self._memory)
        nbytes = max(min(_GROWTH * nbytes, _MOST_BYTES) if was_full else 0, _FIRST_BYTES, 1 << wanted.bit_length())
        if nbytes > len(self._memory):
            self._batches, self._staging, self._uploaded = {}, None, b""
            with self._driver.in_use():
                self._staging = self._driver.pool.take(nbytes)
            self._memory = aligned_empty((nbytes,), _BYTE, nbytes)
            self._start = address_of(self._memory)
            self._header[c.TO_DEVICE] = self._staging.address + c.REMOTE - self._start
            self._clear()

    def _commands(self) -> bytes:
        return self._memory[: self._header[c.NEXT_COMMAND] - self._start].tobytes()

    def _clear(self) -> None:
        header = self._header
        header[c.NEXT_COMMAND], header[c.DATA], header[c.IS_CLOSED] = self._start, self._start + len(self._memory), 0

    def _upload_data(self) -> None:
        """Send one span, with all that differs from the last time. So tables go only when sizes change."""
        header, old = self._header, self._uploaded
        if (new := self._memory[header[c.DATA] - self._start :].tobytes()) == old or not new:
            return
        data, first = np.frombuffer(new, np.int64), 0
        if len(new) == len(old):
            (changed,) = (data != np.frombuffer(old, np.int64)).nonzero()
            data = data[(first := int(changed[0])) : changed[-1] + 1]
        self._driver.upload(header[c.DATA] + header[c.TO_DEVICE] - c.REMOTE + 8 * first, data)
        self._uploaded = new

    def _launch(self, commands: bytes, commit: Callable[[], object]) -> _Submission:
        """Commands are recorded as a graph when they are seen for the second time."""
        if (batch := self._batches.pop(commands, None)) is None:
            batch = _Submission(self._driver, commands)
        elif batch.may_record and not batch.graph:
            calls = list(self._calls(commands, batch))
            batch.graph = self._driver.record(lambda: _call_each(calls))
        self._batches[commands] = batch
        self.buffers.launches += batch.launches
        if len(self._batches) > _MOST_BATCHES:
            del self._batches[next(iter(self._batches))]
        if batch.graph:
            batch.graph(commit)
        else:
            commit()
            _call_each(self._calls(commands, batch))
        return batch

    def _calls(self, commands: bytes, batch: _Submission) -> Iterator[_Call]:
        assert self._staging is not None
        fault = batch.faults.address if batch.faults else 0
        if fault:
            yield self._driver.fill, [fault, 0, batch.fault_bytes]
        for tape, words in _parsed(commands):
            if tape is None:
                _, target, source, nbytes = words
                yield self._driver.copy, [target - c.REMOTE, source - c.REMOTE, nbytes]
                continue
            arguments = words[c.COMMAND_ARGUMENTS :]
            for launch in tape.launches:
                yield launch.step.kernel.call, launch.bound(arguments, fault, self._staging.address)
                fault += 8 * FAULT_WORDS * bool(launch.step.fault)

    def _check(self, batch: _Submission) -> None:
        if batch.faults:
            self._driver.download(faults := np.empty((len(batch.checks), FAULT_WORDS), np.int64), batch.faults.address)
            for first in faults[:, FAILED].nonzero()[0][:1]:
                number, position, address = batch.checks[first]
                tape, slots = TAPES[number], self._memory[address - self._start :].view(np.int64)
                raise tape.error(tape.launches[position].step, faults[first, CULPRIT], slots, self._read)


def _parsed(commands: bytes) -> Iterator[tuple[GpuTape | None, list[int]]]:
    """Yield the words of each command, with its tape unless it is a copy. A timeout takes effect between two."""
    words, position = np.frombuffer(commands, np.int64).tolist(), 0
    while position < len(words):
        if position:
            check_deadline()
        tape = None if words[position] == c.COPY else TAPES[words[position]]
        length = c.COMMAND_ARGUMENTS + tape.argument_words if tape else c.COPY_WORDS
        yield tape, words[position : position + length]
        position += length


def _call_each(calls: Iterable[_Call]) -> None:
    for action, arguments in calls:
        action(*arguments)
