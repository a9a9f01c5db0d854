"""A program as the walker runs it: its steps, their encoding, and what each register is for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

from graphops.cpu.device import Cpu
from graphops.cpu.tape.engine import Engine
from graphops.cpu.tape.program_encoder import ProgramEncoder
from graphops.cpu.tape.queueing import QueueingEncoder
from graphops.steps.device import Device
from graphops.steps.ir import Register, Steps
from graphops.steps.liveness import last_positions
from ops_registry.core import Array


class Result(NamedTuple):
    """An output of a program. If it `is_private`, it must share memory with nothing else.

    A tape computes it right in its `placed` register, or else a last step copies it there if it is small.
    One that `may_be_missing` is the new value of a variable, which may still have none.
    """

    register: Register
    is_private: bool
    placed: Register | None
    may_be_missing: bool = False


@dataclass(frozen=True, eq=False)
class Code:
    """The first `registers` are the inputs. The `placed` ones follow: results whose memory the caller supplies.

    The steps update the `overwritten` inputs, such as variables or random streams, where they lie.
    """

    steps: Steps
    registers: Sequence[Register]
    inputs: int
    placed: Sequence[Register]
    constants: dict[Register, Array]
    results: Sequence[Result]
    device: Device
    overwritten: frozenset[Register] = frozenset()

    @property
    def engine(self) -> Engine:
        return cast(Cpu, self.device.host).engine

    @property
    def is_queued(self) -> bool:
        """Whether the walker puts the work on a command queue, for a device with memory of its own."""
        return self.device is not self.device.host

    @cached_property
    def given(self) -> list[Array]:
        """The constants, which cells number after the inputs."""
        return list(self.constants.values())

    @cached_property
    def encoded(self) -> ProgramEncoder:
        """This waits for the kernels that the steps name, so it is put off until the first run."""
        return (QueueingEncoder if self.is_queued else ProgramEncoder)(self.steps, len(self.registers), self.engine)

    @cached_property
    def last_positions(self) -> dict[Register, int]:
        """The last outer step that needs each register whose memory may be freed after it."""
        kept = {*self.constants, *(result.register for result in self.results)}
        return {register: last for register, last in last_positions(self.steps).items() if register not in kept}
