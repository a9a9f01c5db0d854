"""Numbering the registers of a program that is being built, and finding the one that holds each tensor."""

from collections.abc import Iterable, Sequence

from graphops.cpu.tape import queueing
from graphops.cpu.tape.engine import STRING_KERNELS
from graphops.runtime.execution.code import Code, Result
from graphops.runtime.execution.program import Program
from graphops.runtime.planning.segments import constant_value
from graphops.steps.device import Device
from graphops.steps.ir import AssignStep, Host, Instruction, Register, Steps, all_steps
from graphops.steps.liveness import mark_last_uses
from ops_registry import Tensor, ops
from ops_registry.core import Array, dtypes
from ops_registry.core.dtypes import DType


class RegisterFile:
    """Hands out registers: first for the `inputs`, then for the placed results, and then for all else."""

    def __init__(self, device: Device, inputs: Sequence[Tensor]) -> None:
        self._device = device
        self._all: list[Register] = []
        self._placed: list[Register] = []
        self._constants: dict[Register, Array] = {}
        self.inputs = [self.new(tensor.dtype) for tensor in inputs]

    def new(self, dtype: DType) -> Register:
        self._all.append(Register(len(self._all), dtype))
        return self._all[-1]

    def place(self, dtype: DType) -> Register:
        """Return the register of a result that a tape writes right into the caller's array."""
        self._placed.append(self.new(dtype))
        return self._placed[-1]

    def constant(self, array: Array) -> Register:
        self._constants[register := self.new(array.dtype)] = self._device.keep(array)
        return register

    def program(self, steps: Steps, results: Sequence[Result] = (), overwritten: Iterable[Register] = ()) -> Program:
        """Return the program of these steps, and start to compile the kernels that the walker needs for them."""
        copied = [(source, target) for source, _, target, _ in results if target and target != source]
        steps = steps + [Instruction("registers.deliver", pair, Host(None, pair[:1], pair[1:])) for pair in copied]
        mark_last_uses(steps, [*self.inputs, *self._constants, *(result.register for result in results)])
        code = Code(
            steps,
            self._all,
            len(self.inputs),
            self._placed,
            self._constants,
            results,
            self._device,
            frozenset(overwritten),
        )
        self._device.prepare()
        for step in all_steps(steps):
            if isinstance(step, Instruction) or (isinstance(step, AssignStep) and not step.is_move):
                code.engine.instruction(step.kernel)
        has_strings = self._device.holds_strings and any(register.dtype == dtypes.string for register in self._all)
        for kernel in queueing.KERNELS if code.is_queued else STRING_KERNELS if has_strings else ():
            code.engine.instruction(kernel)
        return Program(code)


class RegisterScope(dict[Tensor, Register]):
    """The registers of the tensors of one computation."""

    def __init__(self, registers: RegisterFile, inputs: Sequence[Tensor], given: Sequence[Register]) -> None:
        super().__init__(zip(inputs, given, strict=True))
        self.registers = registers

    def __missing__(self, tensor: Tensor) -> Register:
        """A tensor gets its register when it is first named."""
        op, registers = tensor.op, self.registers
        self[tensor] = (
            registers.constant(constant_value(op)) if isinstance(op, ops.Const) else registers.new(tensor.dtype)
        )
        return self[tensor]

    def of(self, tensors: Iterable[Tensor]) -> list[Register]:
        return [self[tensor] for tensor in tensors]
