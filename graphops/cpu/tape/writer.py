"""Writing a CPU tape: binders add kernel calls to it, and finishing it gives every buffer its place in the arena."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from graphops.cpu import convention as c
from graphops.cpu.compiler.loader import Kernel
from graphops.cpu.tape.assembler import WORD, Assembler, word_of
from graphops.cpu.tape.engine import Engine
from graphops.cpu.tape.replay import ForkFrames, Tape
from graphops.cpu.threads.pool import POOL
from graphops.steps.arena import Alias, Block, place
from graphops.steps.buffers import Buffer, View, layout_table
from graphops.steps.memory import address_of
from graphops.steps.tape import Blame, Fault
from graphops.steps.writer import Writer
from ops_registry.core.limits.memory import LARGE_BYTES

_BYTE = np.dtype(np.uint8)
_ZERO = np.array(0, WORD)
_POOL = word_of(Block(0, c.ABSOLUTE, POOL.address), 0)
_DENSE_BYTES_PER_NANOSECOND = 32


class TapeWriter(Assembler, Writer):
    """Collects the steps of a tape that the CPU walks."""

    _unchecked_bytes = LARGE_BYTES

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self.engine = engine
        self._shares = self._has_long_units = False
        self._frame_block = Block(0, c.ARENA)
        self._bases = word_of(self._frame_block, c.BASES)
        self._culprit = word_of(self._frame_block, c.CULPRIT)
        self._cancel = word_of(self._frame_block, c.CANCEL)
        self._blames: dict[int, Blame | ForkFrames] = {}
        self._aliases: list[Alias] = []  # A base may be the block of a later one.

    def call(self, kernel: Kernel, units: int, cost: float = 1, fault: Fault = "", /, **arguments: Any) -> None:
        """Add a step that runs `kernel` over `units` pieces of work, of about `cost` nanoseconds each.

        A pointer is a Buffer, a View (its first element), a list of integers, or None for null.
        A kernel that checks its data is given `culprit`, and `fault` is then the error's message.
        The tape also supplies `cancel`, and scratch memory for each thread.
        """
        if not units:
            return
        if self.listener:
            self.listener.note(arguments.values())
        words, step, team = self._words, len(self._words), self.engine.team
        pieces = team.pieces(units, cost) if team and kernel.independent and not fault else 1
        self._has_long_units |= cost >= c.LONG_UNIT_COST
        for name, nbytes in kernel.scratch.items():
            arguments[name] = self.allocate(_BYTE, (team.threads if team and pieces > 1 else 1, nbytes))
        if ("cancel", "pointer") in kernel.parameters:
            arguments["cancel"] = self._cancel
        if team and pieces > 1:  # The work between two pauses must have units for every thread.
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

    def _copy(self, source: View, target: View) -> None:
        layout = layout_table(source.shape, source.strides, target.strides)
        itemsize = source.buffer.dtype.itemsize
        is_dense = source.strides[-1:] == target.strides[-1:] == (1,) and source.shape[-1] >= 8
        units, cost = prod(source.shape), itemsize / _DENSE_BYTES_PER_NANOSECOND if is_dense else 0.5
        self.call(self.engine.copy, units, cost, source=source, target=target, layout=layout, itemsize=itemsize)

    def join(self, parts: Sequence[tuple[Buffer, View]]) -> None:
        """Concatenate in place: a part whose section is contiguous becomes an alias of it, and so needs no copy.

        The whole is then alive for as long as the part, which is not worth it for an unusually small one.
        """
        for part, section in parts:
            block, whole = part.block, section.buffer
            is_large = 2 * len(parts) * part.nbytes >= whole.nbytes > 0
            can_move = part.fills_arena_block and whole.fills_arena_block and not block.is_overwritten
            if is_large and can_move and section.is_contiguous:
                block.is_aliased = True
                self._aliases.append(Alias(block, whole.block, section.start * whole.dtype.itemsize))
                self._aliases[-1].prolong_base()  # A loop must see that the base was written before it began.
            else:
                self.copy(part.view(), section)

    def fork(self, branches: Sequence[Callable[[], None]]) -> None:
        """Have each function add steps that are independent of the others', and let threads walk them at once."""
        team = self.engine.team
        if not (team and self.may_fork and len(branches) > 1):
            super().fork(branches)
            return
        frames = self.allocate(WORD, (len(branches), c.BRANCH_FRAME_WORDS))
        self.copy(self.constant(_ZERO).view().broadcast(frames.shape), frames.view())
        step, culprit, entries = self.position, self._culprit, np.zeros(len(branches), WORD)
        places = {"tape": word_of(self._words_block, 0), "entries": self.constant(entries), "bases": self._bases}
        self.call(team.fork, len(branches), c.SLICE_COST, walker=self.engine.walker.address, frames=frames, **places)
        self._blames[step], self._words[step + c.COST] = ForkFrames(frames), 0  # Each branch counts its own work.
        for number, write in enumerate(branches):
            entries[number] = self.position
            self._culprit = word_of(frames.block, frames.offset // 8 + number * c.BRANCH_FRAME_WORDS + c.CULPRIT)
            write()
            self._words.append(c.END)
        self._culprit, self._words[step + c.LENGTH] = culprit, self.position - step
        for block in self._blocks_since(step):
            block.first, block.last = min(block.first, step), self.position - 1
        # A branch counts only its own work. This jump to the next step charges some to the tape itself, so that
        # a long series of forks still returns to Python, which must see Ctrl-C and timeouts.
        self.land(self.jump(cost=c.SLICE_COST // 4))

    def _finish(self, outputs: Sequence[Buffer]) -> Tape:
        self._move_out(outputs)
        for alias in self._aliases:
            alias.prolong_base()
        named = [*self._blocks_since(0), *(alias.base for alias in self._aliases)]
        blocks = dict.fromkeys(block for block in named if block is not self._frame_block and not block.is_aliased)
        frame_words = c.BASES + c.ARRAYS + self._input_count + len(outputs)
        arena_bytes = place([block for block in blocks if block.base == c.ARENA], 8 * frame_words)
        for alias in reversed(self._aliases):
            alias.place_block()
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
        count, is_long = self._input_count, self._has_long_units
        return Tape(words, arena_bytes, count, results, constants, self._blames, hungriest, walk, team, is_long)
