"""Encoding the steps with which the walker fills the command queue of another device, such as a GPU."""

from collections.abc import Sequence

from graphops.cpu import convention as c
from graphops.cpu.tape.engine import Engine
from graphops.cpu.tape.program_encoder import ProgramEncoder
from graphops.steps.ir import AssignStep, Instruction, Register, Run, Step, Steps
from graphops.steps.slots import Slots

KERNELS = PREPARE, ENQUEUE = "queue.prepare", "queue.enqueue"


class QueueingEncoder(ProgramEncoder):
    """Precedes each native step with an instruction that fetches what it reads, and makes room for its copies.

    So the walker itself never asks where a tensor lies. `used` has the registers that any such step is given.
    """

    def __init__(self, steps: Steps, registers: int, engine: Engine) -> None:
        self.used: set[Register] = set()
        super().__init__(steps, registers, engine)

    def _add_test(self, flag: Register) -> int:
        self._prepare([flag], [])
        return super()._add_test(flag)

    def _add_step(self, step: Step) -> None:
        match step:
            case Run():
                inputs = zip(step.inputs, step.segment.inputs, strict=True)
                self._prepare(
                    [each for each, tensor in inputs if tensor in step.segment.shape_determining], step.inputs
                )
            case AssignStep(is_move=True):
                self.used.add(step.source)
            case AssignStep():
                self._prepare([], [step.source])
            case Instruction():
                self._prepare(step.integers, [each for each in step.operands if each not in step.outputs])
        super()._add_step(step)

    def _prepare(self, read: Sequence[Register], given: Sequence[Register]) -> None:
        self.used.update(operands := [*read, *(register for register in given if register not in read)])
        self._add_instruction(PREPARE, operands, [len(operands), len(read)])


def encode_enqueuing(engine: Engine, slots: Slots, operands: Sequence[int], commits: bool) -> list[int]:
    """Return the steps of a queued tape. It `commits` only once it is on the queue, when nothing more can fail."""
    kernel, unused = slots.of(engine.instruction(ENQUEUE).address), [0] * (c.INSTRUCTION_OPERANDS - c.KERNEL - 1)
    enqueue = c.INSTRUCTION, c.INSTRUCTION_OPERANDS + len(operands), kernel, *unused, *operands
    return [*enqueue, *(c.COMMIT, 2) * commits, c.END, 2]
