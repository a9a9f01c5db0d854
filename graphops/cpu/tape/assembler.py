"""The tape's assembler: it encodes steps and jumps as words, and tracks the lifetime of each block of memory."""

import struct
from bisect import bisect_left
from collections.abc import Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from graphops.cpu import convention as c
from graphops.cpu.compiler.loader import Kernel
from graphops.steps.arena import Block
from graphops.steps.buffers import Buffer, View, lasting_buffer
from graphops.steps.memory import address_of
from ops_registry.core import Array

WORD = np.dtype(np.int64)

_ALWAYS = lasting_buffer(np.array(True))
_JUMP_COST = 10
_FLOAT, _INTEGER = struct.Struct("d"), struct.Struct("q")


def word_of(block: Block, number: int) -> Buffer:
    return Buffer(WORD, (), block=block, offset=8 * number)


class Assembler:
    """A block is alive from the first step that names it to the last, unless it is held for longer."""

    def __init__(self) -> None:
        self._words: list[int] = []
        self._tables: list[int] = []
        self._words_block, self._table_block = Block(0, c.ABSOLUTE), Block(0, c.ABSOLUTE)
        self._pointers: list[tuple[int, Block]] = []
        self._held: list[Block] = []

    @property
    def position(self) -> int:
        """Where the next step will be."""
        return len(self._words)

    def jump(self, flag: Buffer | None = None, when: bool = True, to: int = 0, cost: int = _JUMP_COST) -> int:
        """Add a jump, taken if a bool equals `when`, or always. Return its position, for `land` to aim it later."""
        step = self.position
        self._words += (c.JUMP, c.WHEN + 1, to - step, cost)
        self._add_pointer(flag or _ALWAYS, step)
        self._words.append(when)
        return step

    def land(self, jump: int) -> None:
        """Aim a jump at the next step."""
        self._words[jump + c.DISTANCE] = self.position - jump

    def hold(self, *buffers: Buffer, since: int | None = None) -> None:
        """Keep buffers alive up to here, and from the position `since`."""
        for buffer in buffers:
            block, start = buffer.block, self.position - 1 if since is None else since
            block.first, block.last = start if block.first < 0 else min(block.first, start), self.position - 1
            self._held.append(block)

    def close_loop(self, top: int) -> None:
        """End a loop that starts at `top`. What it reads from earlier steps stays alive for its next iteration."""
        for block in self._blocks_since(top):
            if block.first < top:
                block.last = self.position - 1

    def _blocks_since(self, position: int) -> list[Block]:
        used = self._pointers[bisect_left(self._pointers, position, key=itemgetter(0)) :]
        return [block for _, block in used] + [block for block in self._held if block.last >= position]

    def _add_arguments(self, kernel: Kernel, step: int, arguments: Mapping[str, Any]) -> None:
        words = self._words
        if len(arguments) != len(kernel.parameters):
            raise TypeError(f"the kernel takes {[name for name, _ in kernel.parameters]}, not {list(arguments)}")
        for name, kind in kernel.parameters:
            if kind == "int":
                words.append(int(arguments[name]))
            elif kind == "pointer":
                self._add_pointer(arguments[name], step)
            else:
                words += _INTEGER.unpack(_FLOAT.pack(arguments[name]))
        words[step + c.LENGTH] = len(words) - step

    def _add_pointer(self, value: Buffer | View | list[int] | None, step: int) -> None:
        if isinstance(value, Buffer):
            block, offset = value.block, value.offset
        elif isinstance(value, list):
            block, offset = self._table_block, 8 * len(self._tables)
            self._tables += value
        elif value is None:
            self._words += (c.ABSOLUTE, 0)
            return
        else:
            block, offset = value.buffer.block, value.buffer.offset + value.start * value.buffer.dtype.itemsize
        if block.first < 0:
            block.first = step
        block.last = step
        self._pointers.append((len(self._words), block))
        self._words += (0, offset)

    def _linked(self) -> Array:
        """Return the steps, followed by their tables, once every other block has its place."""
        steps = [*self._words, c.END]
        words = np.empty(len(steps) + len(self._tables), WORD)
        self._words_block.start = address_of(words)
        self._table_block.start = self._words_block.start + 8 * len(steps)
        for position, block in self._pointers:
            steps[position] = block.base
            steps[position + 1] += block.start
        words[:] = steps + self._tables
        return words
