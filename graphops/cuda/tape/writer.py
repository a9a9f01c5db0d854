"""Writing a tape for a GPU: a list of launches, whose pointers are places in blocks."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from graphops.cuda.arrays.device_array import DeviceArray
from graphops.cuda.driver.interface import Driver, GpuKernel
from graphops.cuda.tape.convention import FAULT_WORDS
from graphops.cuda.tape.replay import BlockOffset, GpuTape, Launch
from graphops.steps.arena import ABSOLUTE, ARENA, Block, place
from graphops.steps.buffers import Buffer, View, layout_table
from graphops.steps.tape import Blame, Fault
from graphops.steps.writer import Writer
from ops_registry.core import Array

WORD = np.dtype(np.int64)

_CONSTANT_ALIGNMENT = 16
_FOREVER = 1 << 62


def word_dtype(itemsize: int) -> str:
    """Return the dtype in which elements of any kind are moved."""
    return f"uint{8 * min(itemsize, 8)}"


def walk(shape: Sequence[int], *strides: Sequence[int]) -> list[int]:
    """Return the table by which `layouts.offsets` walks up to three operands."""
    return layout_table(shape, *strides, *[(0,) * len(shape)] * (3 - len(strides)))


class GpuWriter(Writer):
    folds_integers = True

    def __init__(self, driver: Driver) -> None:
        self.driver, self._may_record = driver, True
        self._steps: list[Launch] = []
        self._blocks: dict[Block, None] = {}
        self._tables: dict[tuple[int, ...], Buffer] = {}
        self._blames: list[Blame] = []
        self._faults = Block(0, first=0, last=_FOREVER)

    def add(self, action: Callable[..., None], *arguments: Any) -> None:
        """Add a step that calls `action`, with an address for each Buffer, View, or list of integers."""
        if self.listener:
            self.listener.note(arguments)
        self._steps.append(Launch(action, list(map(self._placed, arguments))))

    def call(self, kernel: GpuKernel, units: int, fault: Fault = "", /, **arguments: Any) -> None:
        """Add a launch with a thread for each of `units`. A kernel that checks its data gets a slot as `fault`."""
        self.call_blocks(kernel, -(-units // self.driver.threads), self.driver.threads, fault, **arguments)

    def call_blocks(self, kernel: GpuKernel, blocks: int, threads: int, fault: Fault = "", /, **arguments: Any) -> None:
        if not blocks:
            return
        if fault:
            arguments["fault"] = Buffer(WORD, (), block=self._faults, offset=8 * FAULT_WORDS * len(self._blames))
            self._blames.append(Blame(self.origin, fault))
        if len(arguments) != len(kernel.parameters):
            raise TypeError(f"the kernel takes {[name for name, *_ in kernel.parameters]}, not {list(arguments)}")
        launch = partial(kernel.launch, min(blocks, self.driver.most_blocks), threads)
        self.add(launch, *(arguments[name] for name, *_ in kernel.parameters))

    def interrupt(self, action: Callable[[], None]) -> None:
        """Add a step that the host takes once the GPU has caught up. Such a tape is not replayed as a graph."""
        self._steps += Launch(self.driver.wait, []), Launch(action, [])
        self._may_record = False

    def hold(self, *buffers: Buffer) -> None:
        """Keep buffers alive to the end, for the message of a fault."""
        for buffer in buffers:
            self._placed(buffer)
            buffer.block.last = _FOREVER

    def _copy(self, source: View, target: View) -> None:
        itemsize = source.buffer.dtype.itemsize
        words = -(-itemsize // 8)
        strides = ((*(stride * words for stride in view.strides), 1) for view in (source, target))
        kernel, count = self.driver.load("array.moving.copy", dtype=word_dtype(itemsize)), prod(source.shape) * words
        self.call(
            kernel, count, count=count, source=source, target=target, layout=walk((*source.shape, words), *strides)
        )

    def _placed(self, value: Any) -> Any:
        if isinstance(value, list):
            if (key := tuple(value)) not in self._tables:
                self._tables[key] = self.constant(np.array(value, WORD))
            value = self._tables[key]
        if not isinstance(value, Buffer | View):
            return value
        buffer, start = (value, 0) if isinstance(value, Buffer) else (value.buffer, value.start)
        block, step = buffer.block, len(self._steps)
        block.first, block.last = step if block.first < 0 else min(block.first, step), max(block.last, step)
        self._blocks[block] = None
        return BlockOffset(block, buffer.offset + start * buffer.dtype.itemsize)

    def _finish(self, outputs: Sequence[Buffer]) -> GpuTape:
        """A result whose value is known stays on the host."""
        self._move_out([buffer for buffer in outputs if not buffer.has_value])
        self._faults.nbytes = 8 * FAULT_WORDS * len(self._blames)
        blocks = [block for block in self._blocks if block.base == ARENA]
        largest = max((block for block in blocks if block.origin), key=lambda block: block.nbytes, default=None)
        return GpuTape(
            self.driver,
            self._steps,
            place(blocks, 0),
            self._uploaded([block for block in self._blocks if block.base == ABSOLUTE]),
            outputs,
            (BlockOffset(self._faults, 0), self._blames),
            largest.origin if largest else None,
            self._may_record,
        )

    def _uploaded(self, constants: Sequence[Block]) -> DeviceArray:
        """Give each constant its address, and return the array that holds those which are this tape's own."""
        own: dict[Block, Array] = {}
        for block in constants:
            assert block.contents is not None
            if isinstance(block.contents, np.ndarray):
                own[block] = block.contents
        size = 0
        for block in own:
            block.start, size = size, size + -(-block.nbytes // _CONSTANT_ALIGNMENT) * _CONSTANT_ALIGNMENT
        packed = np.zeros(size, np.uint8)
        for block, contents in own.items():
            packed[block.start :][: block.nbytes] = np.frombuffer(contents.tobytes(), np.uint8)
        array = DeviceArray.mirroring(self.driver, packed)
        for block in constants:
            block.start = array.address + block.start if block in own else block.contents.address  # type: ignore[union-attr]
        return array
