"""Encoding a trace for a GPU: as launches, and a tape whose one step puts them on the command queue.

`steps/convention.py` has the layouts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple, cast
from weakref import WeakValueDictionary

import numpy as np

from graphops.cuda.arrays.device_array import DeviceArray
from graphops.cuda.driver.interface import Driver
from graphops.steps import convention as c
from graphops.steps.buffers import Block, Location
from graphops.steps.device import Device
from graphops.steps.encoding import TraceEncoder
from graphops.steps.ir import Commit, Launch
from graphops.steps.tape import Tape
from graphops.steps.trace import Trace
from ops_registry.core.sizes import TracedSize, plain

TAPES: WeakValueDictionary[int, "GpuTape"] = WeakValueDictionary()
"""Each tape that launches something, by the number that its commands start with. No number is used twice."""

_numbers = count(c.COPY + 1)


class EncodedLaunch(NamedTuple):
    """Its `arguments` have gaps, whose positions the other fields give, with the words of a command that fill them."""

    step: Launch
    arguments: list[Any]
    sizes: list[tuple[int, int]]
    pointers: list[tuple[int, int, int]]

    def bound(self, words: Sequence[int], fault: int, spare: int) -> list[Any]:
        """Return the arguments. A pointer to no elements may have no memory, and is then the address `spare`."""
        arguments = self.arguments.copy()
        for position, word in self.sizes:
            arguments[position] = words[word]
        for position, base, offset in self.pointers:
            arguments[position] = words[base] + words[offset] - c.REMOTE if words[base] < 0 else spare
        if self.step.fault:
            arguments[list(self.step.arguments).index("fault")] = fault
        return arguments


@dataclass(frozen=True, eq=False)
class GpuTape(Tape):
    """Each of its commands has `argument_words`. `constants` holds those that no other tape names."""

    launches: Sequence[EncodedLaunch]
    argument_words: int
    constants: DeviceArray

    @property
    def nbytes(self) -> int:
        return super().nbytes + self.constants.nbytes


class GpuEncoder(TraceEncoder):
    def __init__(self, trace: Trace, driver: Driver, host: Device) -> None:
        super().__init__(trace)
        self._host, self._steps = host, [step for step in trace.steps if isinstance(step, Launch)]
        self._number = next(_numbers) if self._steps else 0
        # The slots so far describe the inputs and the results, which only the message of a fault reads from the copy.
        self._blanked = 0 if any(step.fault for step in self._steps) else len(self.slots.values)
        self._words: dict[int, int] = {}  # of a command's arguments, by their slots
        self._blocks = dict.fromkeys(trace.root(block) for step in self._steps for block in _blocks_of(step))
        self._starts, packed = _packed([block for block in self._blocks if isinstance(block.contents, np.ndarray)])
        self._constants = DeviceArray.mirroring(driver, packed)
        self._launches = list(map(self._launch, self._steps))

    def tape(self) -> GpuTape:
        tape = GpuTape(
            **vars(super().tape()), launches=self._launches, argument_words=len(self._words), constants=self._constants
        )
        if self._number:
            TAPES[self._number] = tape
        return tape

    def _encode_steps(self) -> list[int]:
        """A tape closes the queue if the host acts in it, or a fault's message shows memory that is used again."""
        trace, slots = self.trace, self.slots
        held = [trace.root(block) for step in self._steps for block in step.held]
        for block in held:
            self.base(block)
        read, known = list[int](), list[int]()
        for block in (given.buffer.block for given in trace.inputs if given.buffer.block in self._blocks):
            read += self.base(block)[0], slots.of(block.nbytes)
        for position, result in enumerate(trace.results, len(trace.inputs)):
            if result.has_value:
                known += position, slots.table(result.integers, result.dtype.itemsize)
        closes = any(step.kernel.waits for step in self._steps) or not all(block.is_constant for block in held)
        header = [self._number, len(slots.values), self._blanked, closes]
        operands = [*header, len(read), len(known), len(self._words), *read, *known, *self._words]
        return self._host.encode_enqueuing(slots, operands, any(isinstance(step, Commit) for step in trace.steps))

    def _launch(self, step: Launch) -> EncodedLaunch:
        launch = EncodedLaunch(step, list(map(plain, step.arguments.values())), [], [])
        for position, value in enumerate(launch.arguments):
            if isinstance(value, Location):
                base, offset = map(self._word, self.pointer(value))
                launch.pointers.append((position, base, offset))
            elif isinstance(value, TracedSize):
                launch.sizes.append((position, self._word(self.slots.of(value))))
        return launch

    def _word(self, slot: int) -> int:
        return self._words.setdefault(slot, len(self._words))

    def _constant(self, block: Block) -> tuple[int, int]:
        if block.contents is None:
            return super()._constant(block)
        array = self._constants if block in self._starts else cast(DeviceArray, block.contents)
        return self.slots.of(array.address + c.REMOTE), self._starts.get(block, 0)


def _blocks_of(step: Launch) -> Iterator[Block]:
    yield from (value.block for value in step.arguments.values() if isinstance(value, Location))
    yield from step.held


def _packed(constants: Sequence[Block]) -> tuple[dict[Block, int], Any]:
    """Return where each constant starts among the bytes of them all, and those."""
    starts, packed = {}, bytearray()
    for block in constants:
        assert block.contents is not None
        starts[block] = len(packed)
        packed += block.contents.tobytes() + bytes(-block.nbytes % c.DATA_ALIGNMENT)
    return starts, np.frombuffer(packed, np.uint8)
