"""Encoding a program's steps, whose operands are registers, for the walker."""

from collections.abc import Collection, Iterable, Sequence

from graphops.cpu import convention as c
from graphops.cpu.tape.assembler import Assembler
from graphops.cpu.tape.engine import Engine
from graphops.steps import convention as tapes
from graphops.steps.ir import AssignStep, Host, Instruction, Register, Run, Step, Steps
from graphops.steps.slots import Slots


class ProgramEncoder(Assembler):
    """Encodes the steps of a program that has this many registers.

    `steps` has each step at which the walker may need Python, by its position. For a branch that is its flag.
    `arenas` has the slots of the cells for the arenas of forks' branches, and `starts` the position of each outer step.
    """

    def __init__(self, steps: Steps, registers: int, engine: Engine) -> None:
        super().__init__(Slots(), engine)
        self.slots.reserve(registers)
        self.steps: dict[int, Run | Host | AssignStep | Register] = {}
        self.arenas: list[int] = []
        self.starts: list[int] = []
        self._arena = tapes.ARENA
        for step in steps:
            self.starts.append(len(self.words))
            self.add_steps([step])
        self.add(c.END)

    def _add_test(self, flag: Register) -> int:
        self.steps[position := self.add(c.BRANCH, 0, *_slots([flag]))] = flag
        return position

    def _add_forked(self, branch: Steps) -> None:
        outer, self._arena = self._arena, self.slots.reserve(1)
        self.arenas.append(self._arena)
        super()._add_forked(branch)
        self._arena = outer

    def _add_step(self, step: Step) -> None:
        match step:
            case Run():
                operands = _slots([*step.inputs, *step.outputs])
                self.steps[self.add(c.RUN, self.slots.reserve(1), self._arena, *operands)] = step
            case Host():
                self.steps[self.add(c.HOST)] = step
            case AssignStep(is_move=True):
                self.add(c.MOVE, *_slots([step.target, step.source]))
            case AssignStep():
                self.steps[self._add_instruction(step.kernel, [step.source, step.target])] = step
            case Instruction():
                position = self._add_instruction(step.kernel, step.operands, step.settings, step.fallback.dying)
                self.steps[position] = step.fallback

    def _add_instruction(
        self, name: str, operands: Sequence[Register], settings: Sequence[int] = (), dying: Collection[Register] = ()
    ) -> int:
        kernel = self.slots.of(self._engine.instruction(name).address)
        bits = sum(1 << number for number, register in enumerate(operands) if register in dying)
        padding = [0] * (c.INSTRUCTION_OPERANDS - c.INSTRUCTION_SETTINGS - len(settings))
        return self.add(c.INSTRUCTION, kernel, bits, *settings, *padding, *_slots(operands))


def _slots(registers: Iterable[Register]) -> list[int]:
    return [c.REGISTERS + register.number for register in registers]
