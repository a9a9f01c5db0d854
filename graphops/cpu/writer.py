"""Writing a tape: binders add calls to it, and finishing it gives every buffer its place."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from graphops.cpu import convention as c
from graphops.cpu.assembler import WORD, Assembler, word_of
from graphops.cpu.buffers import Buffer, View, layout_table
from graphops.cpu.engine import Engine
from graphops.cpu.loader import Kernel
from graphops.cpu.memory import MAX_BYTES, address_of, check_fits_in_memory
from graphops.cpu.placement import Block, place
from graphops.cpu.pool import POOL
from graphops.cpu.tape import Blame, Fault, Fork, Tape
from ops_registry import Operation
from ops_registry.core import Array
from ops_registry.core.dtypes import DType
from ops_registry.core.scope import Origin

_ZERO = np.array(0, WORD)
_POOL = word_of(Block(0, c.ABSOLUTE, POOL.address), 0)
_DENSE_BYTES_PER_NANOSECOND = 32


class TapeWriter(Assembler):
    """Collects the steps of one tape. `origin` is the node whose steps are being added."""

    origin: Origin
    may_pause = may_fork = True

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self.engine = engine
        self._input_count, self._shares = 0, False
        self._frame_block = Block(0, c.ARENA)
        self._bases = word_of(self._frame_block, c.BASES)
        self._culprit = word_of(self._frame_block, c.CULPRIT)
        self._blames: dict[int, Blame | Fork] = {}

    def begin(self, op: Operation, inputs: Sequence[Buffer], outputs: Sequence[Buffer]) -> None:
        """Say whose steps come next."""
        self.origin = op.origin

    def input(self, array: Array, known: bool) -> Buffer:
        """Declare the next input. If it is `known`, the tape is only for this value of it."""
        self._input_count += 1
        block = Block(array.nbytes, c.ARRAYS + self._input_count - 1)
        return Buffer(array.dtype, array.shape, array.copy() if known else None, block=block)

    def constant(self, array: Array) -> Buffer:
        """Declare a row-major constant, which the tape keeps alive."""
        return Buffer(array.dtype, array.shape, array, block=Block(array.nbytes, c.ABSOLUTE, contents=array))

    def allocate(self, dtype: DType, shape: Sequence[int], needed: bool = True) -> Buffer:
        """Declare a buffer in the arena. It takes space only between the first and last call that use it."""
        nbytes = prod(shape) * dtype.itemsize
        buffer = Buffer(dtype, tuple(shape), block=Block(nbytes, origin=self.origin), needed=needed)
        if not 0 < nbytes < MAX_BYTES:
            check_fits_in_memory(buffer, self.origin)
        return buffer

    def call(self, kernel: Kernel, units: int, cost: float = 1, fault: Fault = "", /, **arguments: Any) -> None:
        """Add a step that runs `kernel` over `units` pieces of work, of about `cost` nanoseconds each.

        A pointer is a Buffer, a View (its first element), a list of integers, or None for null.
        A kernel that checks its data is given `culprit`, and `fault` is then the error's message.
        """
        if not units:
            return
        words, step, team = self._words, len(self._words), self.engine.team
        pieces = team.pieces(units, cost) if team and kernel.independent and not fault else 1
        if team and pieces > 1:  # A slice must have units for all threads.
            cost = min(cost, c.SLICE_COST / pieces) / team.threads
            words += (team.share.address, 0, units, (int(cost) + 1) * self.may_pause)
            job_words = sum(2 if kind == "pointer" else 1 for _, kind in team.share.parameters)
            own_arguments = word_of(self._words_block, step + c.ARGUMENTS + job_words)
            job = {"helpers": team.threads - 1, "pieces": pieces, "kernel": kernel.address, "arguments": own_arguments}
            self._add_arguments(team.share, step, {"pool": _POOL, "bases": self._bases, **job})
            self._shares = True
        else:
            words += (kernel.address, 0, units, (int(cost) + 1) * self.may_pause)
        if fault:
            self._blames[step] = Blame(self.origin, fault)
            arguments["culprit"] = self._culprit
        self._add_arguments(kernel, step, arguments)

    def copy(self, source: View, target: View) -> None:
        """Add a step that copies between two views of one shape and dtype."""
        here, there = source.buffer, target.buffer
        if here.block is there.block and here.offset == there.offset and source[1:] == target[1:]:
            return  # An update in place starts from what is already there.
        layout = layout_table(source.shape, source.strides, target.strides)
        itemsize = here.dtype.itemsize
        is_dense = source.strides[-1:] == target.strides[-1:] == (1,) and source.shape[-1] >= 8
        units, cost = prod(source.shape), itemsize / _DENSE_BYTES_PER_NANOSECOND if is_dense else 0.5
        self.call(self.engine.copy, units, cost, source=source, target=target, layout=layout, itemsize=itemsize)

    def assign(self, out: Buffer, view: View) -> None:
        """Make `out` hold the elements of `view`, without a copy if they already lie in order."""
        if view.is_contiguous:
            out.share(view.buffer, view.start)
        elif out.needed:
            self.copy(view, out.view(view.shape))

    def fork(self, branches: Sequence[Callable[[], None]]) -> None:
        """Have each function add steps that are independent of the others', and let threads walk them at once."""
        team = self.engine.team
        if not (team and self.may_fork and len(branches) > 1):
            for write in branches:
                write()
            return
        frames = self.allocate(WORD, (len(branches), c.BRANCH_FRAME_WORDS))
        self.copy(self.constant(_ZERO).view().broadcast(frames.shape), frames.view())
        step, culprit, entries = self.position, self._culprit, np.zeros(len(branches), WORD)
        places = {"tape": word_of(self._words_block, 0), "entries": self.constant(entries), "bases": self._bases}
        self.call(team.fork, len(branches), c.SLICE_COST, walker=self.engine.walker.address, frames=frames, **places)
        self._blames[step], self._words[step + c.COST] = Fork(frames), 0  # Each branch counts its own work.
        for number, write in enumerate(branches):
            entries[number] = self.position
            self._culprit = word_of(frames.block, frames.offset // 8 + number * c.BRANCH_FRAME_WORDS + c.CULPRIT)
            write()
            self._words.append(c.END)
        self._culprit, self._words[step + c.LENGTH] = culprit, self.position - step
        for block in self._blocks_since(step):
            block.first, block.last = min(block.first, step), self.position - 1
        self.land(self.jump(cost=c.SLICE_COST // 4))  # So a run of forks pauses too.

    def finish(self, outputs: Sequence[Buffer]) -> Tape:
        """Return the tape whose results are `outputs`."""
        for number, buffer in enumerate(outputs, c.ARRAYS + self._input_count):
            self._own_block(buffer).base = number
        blocks = dict.fromkeys(block for block in self._blocks_since(0) if block is not self._frame_block)
        frame_words = c.BASES + c.ARRAYS + self._input_count + len(outputs)
        arena_bytes = place([block for block in blocks if block.base == c.ARENA], 8 * frame_words)
        constants = []
        for block in blocks:
            if block.contents is not None:
                constants.append(block.contents)
                block.start = address_of(block.contents)

        results = [(buffer.shape, buffer.dtype) for buffer in outputs]
        largest = max((block for block in blocks if block.origin), key=lambda block: block.nbytes, default=None)
        hungriest = largest.origin if largest else None
        walk, team = self.engine.walk, self.engine.team if self._shares else None
        words = self._linked()
        return Tape(words, arena_bytes, self._input_count, results, constants, self._blames, hungriest, walk, team)

    def _own_block(self, buffer: Buffer) -> Block:
        """Return a block that holds just this buffer, and that can be moved out of the arena."""
        if buffer.block.base == c.ARENA and buffer.block.nbytes == buffer.nbytes:
            return buffer.block
        copy = self.allocate(buffer.dtype, buffer.shape)
        self.copy(buffer.view(), copy.view())
        return copy.block
