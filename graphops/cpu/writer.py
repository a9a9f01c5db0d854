"""Writing a tape: binders add calls to it, and finishing it gives every buffer its place."""

import struct
from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from graphops.cpu.buffers import Buffer, View, layout_table
from graphops.cpu.convention import ABSOLUTE, ARENA, ARRAYS, BASES, CULPRIT, LENGTH
from graphops.cpu.loader import Kernel
from graphops.cpu.memory import address_of, check_fits_in_memory
from graphops.cpu.placement import Block, place
from graphops.cpu.tape import Blame, Fault, Tape
from ops_registry import Operation
from ops_registry.core import Array, Spec
from ops_registry.core.dtypes import DType
from ops_registry.core.scope import Origin


class TapeWriter:
    """Collects the steps of one tape. `origin` is the node whose steps are being added."""

    origin: Origin
    may_pause = True

    def __init__(self, copy: Kernel, walk: Callable[[int], int]) -> None:
        self._copy, self._walk = copy, walk
        self._input_count = 0
        self._words: list[int] = []
        self._tables: list[int] = []
        self._table_block, self._frame_block = Block(0, ABSOLUTE), Block(0, ARENA)
        self._pointers: list[tuple[int, Block]] = []
        self._blames: dict[int, Blame] = {}

    def begin(self, op: Operation, inputs: Sequence[Buffer], outputs: Sequence[Buffer]) -> None:
        """Say whose steps come next."""
        self.origin = op.origin

    def input(self, array: Array, known: bool) -> Buffer:
        """Declare the next input. If it is `known`, the tape is only for this value of it."""
        self._input_count += 1
        block = Block(array.nbytes, ARRAYS + self._input_count - 1)
        return Buffer(array.dtype, array.shape, array.copy() if known else None, block=block)

    def constant(self, array: Array, lasting: bool = False) -> Buffer:
        """Declare a row-major constant. The tape keeps it alive, unless the caller promises it is `lasting`."""
        if lasting:
            return Buffer(array.dtype, array.shape, array, block=Block(array.nbytes, ABSOLUTE, address_of(array)))
        return Buffer(array.dtype, array.shape, array, block=Block(array.nbytes, ABSOLUTE, contents=array))

    def allocate(self, dtype: DType, shape: Sequence[int], needed: bool = True) -> Buffer:
        """Declare a buffer in the arena. It takes space only between the first and last call that use it."""
        check_fits_in_memory(Spec(dtype, tuple(shape)), self.origin)
        block = Block(prod(shape) * dtype.itemsize, origin=self.origin)
        return Buffer(dtype, tuple(shape), block=block, needed=needed)

    def call(self, kernel: Kernel, units: int, cost: float = 1, fault: Fault = "", /, **arguments: Any) -> None:
        """Add a step that runs `kernel` over `units` pieces of work, of about `cost` nanoseconds each.

        A pointer is a Buffer, a View (its first element), a list of integers, or None for null.
        A kernel that checks its data is given `culprit`, and `fault` is then the error's message.
        """
        if not units:
            return
        words, step = self._words, len(self._words)
        words += (kernel.address, 0, units, (int(cost) + 1) * self.may_pause)
        if fault:
            self._blames[step] = Blame(self.origin, fault)
            arguments["culprit"] = Buffer(np.dtype(np.int64), (), block=self._frame_block, offset=8 * CULPRIT)
        if len(arguments) != len(kernel.parameters):
            raise TypeError(f"the kernel takes {[name for name, _ in kernel.parameters]}, not {list(arguments)}")
        for name, kind in kernel.parameters:
            value = arguments[name]
            if kind == "pointer":
                self._add_pointer(value, step)
            else:
                words.append(struct.unpack("q", struct.pack("d", value))[0] if kind == "float" else int(value))
        words[step + LENGTH] = len(words) - step

    def _add_pointer(self, value: Buffer | View | list[int] | None, step: int) -> None:
        if value is None:
            self._words += (ABSOLUTE, 0)
            return
        if isinstance(value, list):
            block, offset = self._table_block, 8 * len(self._tables)
            self._tables += value
        elif isinstance(value, View):
            block, offset = value.buffer.block, value.buffer.offset + value.start * value.buffer.dtype.itemsize
        else:
            block, offset = value.block, value.offset
        block.first, block.last = step if block.first < 0 else block.first, step
        self._pointers.append((len(self._words), block))
        self._words += (0, offset)

    def copy(self, source: View, target: View) -> None:
        """Add a step that copies between two views of one shape and dtype."""
        if (source.buffer.block, source.buffer.offset, *source[1:]) == (
            target.buffer.block,
            target.buffer.offset,
            *target[1:],
        ):
            return  # An update in place starts from what is already there.
        layout = layout_table(source.shape, source.strides, target.strides)
        itemsize = source.buffer.dtype.itemsize
        self.call(self._copy, prod(source.shape), source=source, target=target, layout=layout, itemsize=itemsize)

    def assign(self, out: Buffer, view: View) -> None:
        """Make `out` hold the elements of `view`, without a copy if they already lie in order."""
        if view.is_contiguous:
            out.share(view.buffer, view.start)
        elif out.needed:
            self.copy(view, out.view(view.shape))

    def finish(self, outputs: Sequence[Buffer]) -> Tape:
        """Return the tape whose results are `outputs`."""
        for number, buffer in enumerate(outputs, ARRAYS + self._input_count):
            self._own_block(buffer).base = number
        blocks = dict.fromkeys(block for _, block in self._pointers if block is not self._frame_block)
        frame_words = BASES + ARRAYS + self._input_count + len(outputs)
        arena_bytes = place([block for block in blocks if block.base == ARENA], 8 * frame_words)
        constants = []
        for block in blocks:
            if block.contents is not None:
                constants.append(block.contents)
                block.start = address_of(block.contents)

        steps = [*self._words, 0]
        words = np.empty(len(steps) + len(self._tables), np.int64)
        self._table_block.start = address_of(words) + 8 * len(steps)
        for position, block in self._pointers:
            steps[position] = block.base
            steps[position + 1] += block.start
        words[:] = steps + self._tables
        results = [(buffer.shape, buffer.dtype) for buffer in outputs]
        largest = max((block for block in blocks if block.origin), key=lambda block: block.nbytes, default=None)
        hungriest = largest.origin if largest else None
        return Tape(words, arena_bytes, self._input_count, results, constants, self._blames, hungriest, self._walk)

    def _own_block(self, buffer: Buffer) -> Block:
        """Return a block that holds just this buffer, and that can be moved out of the arena."""
        if buffer.block.base == ARENA and buffer.block.nbytes == buffer.nbytes:
            return buffer.block
        copy = self.allocate(buffer.dtype, buffer.shape)
        self.copy(buffer.view(), copy.view())
        return copy.block
