"""The assembler, which encodes steps as the words that the walker reads. `cpu/convention.py` has their layouts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from graphops.cpu import convention as c
from graphops.cpu.tape.engine import Engine
from graphops.steps import convention as tapes
from graphops.steps.ir import Fork, IfStep, LoopStep, Step, Steps
from graphops.steps.slots import Slots


class Assembler(ABC):
    """Turns loops and branches into jumps. A subclass encodes the other steps, of a trace or of a program."""

    def __init__(self, slots: Slots, engine: Engine) -> None:
        self.slots, self._engine = slots, engine
        self.words: list[int] = []

    @abstractmethod
    def _add_step(self, step: Step) -> None: ...

    @abstractmethod
    def _add_test(self, flag: Any) -> int:
        """Add a jump that is taken if a flag is false, and return its position."""

    def add_steps(self, steps: Steps) -> None:
        for step in steps:
            match step:
                case LoopStep():
                    top = len(self.words)
                    self.add_steps(step.test)
                    leave = self._add_test(step.flag)
                    self.add_steps(step.body)
                    self.add(c.JUMP, top - len(self.words))
                    self._land(leave)
                case IfStep():
                    self._add_branches(step.flags, step.branches)
                case Fork():
                    self._add_fork(step.branches)
                case _:
                    self._add_step(step)

    def add(self, opcode: int, *words: int) -> int:
        """Add a step, and return its position."""
        position = len(self.words)
        self.words += (opcode, 2 + len(words), *words)
        return position

    def _land(self, jump: int) -> None:
        """Aim a jump at the next step."""
        self.words[jump + c.DISTANCE] = len(self.words) - jump

    def _add_branches(self, flags: Sequence[Any], branches: Sequence[Steps]) -> None:
        exits = []
        for flag, branch in zip(flags, branches, strict=False):
            skip = self._add_test(flag)
            self.add_steps(branch)
            exits.append(self.add(c.JUMP, 0))
            self._land(skip)
        self.add_steps(branches[-1])
        for jump in exits:
            self._land(jump)

    def _add_fork(self, branches: Sequence[Steps]) -> None:
        assert self._engine.team is not None
        slots, count = self.slots, len(branches)
        frames = slots.of(8 * slots.reserve(count * c.FRAME_WORDS))
        call = slots.of(self._engine.team.fork.address), slots.of(count), tapes.ZERO, tapes.SELF, frames
        fork = self.add(c.FORK, *call, *[0] * count)
        for number, branch in enumerate(branches):
            self.words[fork + c.ENTRIES + number] = len(self.words) - fork
            self._add_forked(branch)
        self.words[fork + c.LENGTH] = len(self.words) - fork

    def _add_forked(self, branch: Steps) -> None:
        self.add_steps(branch)
        self.add(c.END)
