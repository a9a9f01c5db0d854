"""The steps. They name no address, and are the same for every device but for the kernels that they launch.

There are two levels. The steps of a *program* run segments and move tensors between registers, and know no size.
The steps of a segment's *trace* launch kernels on blocks of memory. Both may hold loops, branches and forks.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from graphops.steps.buffers import Block, Buffer, Location
from ops_registry.core import Array
from ops_registry.core.dtypes import DType
from ops_registry.core.scope import Origin

COST_SCALE = 1000
"""A step's cost is in picoseconds, and binders estimate in nanoseconds."""

Fault: TypeAlias = str | Callable[[Callable[[Buffer], Array]], str]
"""A message in which `{}` stands for the culprit, or a function that writes one, given a way to see buffers."""


class Register(NamedTuple):
    """A variable of a program, which holds a tensor of any shape."""

    number: int
    dtype: DType


@dataclass(eq=False)
class Launch:
    """Runs a kernel over `units` pieces of work, each of about `cost`. Threads may split them if it `is_shared`.

    An argument is an integer, a float, a Location or None. If the kernel checks its data, `fault` is the error's
    message, and may show the blocks that are `held`.
    """

    kernel: Any
    units: int
    cost: int
    arguments: Mapping[str, Any]
    origin: Origin
    fault: Fault = ""
    is_shared: bool = False
    held: list[Block] = field(default_factory=list)


class DenseCopy(NamedTuple):
    """A copy of contiguous bytes, which `launch` makes unless aliasing removes it.

    If it `joins`, its source may as well be computed right where its target is.
    """

    source: Location
    target: Location
    nbytes: int
    launch: Launch
    joins: bool


class Commit:
    """Pauses so that the caller can publish the variables that the next steps overwrite."""


@dataclass(eq=False)
class Run:
    """Runs a segment's tape for the sizes that its inputs have. It may overwrite or take those that are `dying`."""

    segment: Any
    inputs: Sequence[Register]
    outputs: Sequence[Register]
    dying: frozenset[Register] = frozenset()


@dataclass(eq=False)
class Host:
    """Pauses so that Python can run a segment on arrays."""

    segment: Any
    inputs: Sequence[Register]
    outputs: Sequence[Register]
    dying: frozenset[Register] = frozenset()


@dataclass(eq=False)
class Instruction:
    """Runs a `kernel` that works on registers, such as one that appends to a list.

    Its `operands` are constants, and inputs and outputs of the `fallback`, to which it leaves rare cases and errors.
    """

    kernel: str
    operands: Sequence[Register]
    fallback: Host
    settings: Sequence[int] = ()
    integers: Sequence[Register] = ()  # the inputs whose elements it reads, where it only moves the others'

    @property
    def inputs(self) -> Sequence[Register]:
        return self.fallback.inputs

    @property
    def outputs(self) -> Sequence[Register]:
        return self.fallback.outputs


@dataclass(eq=False)
class AssignStep:
    """Gives a register the value of another. If that is its last use, this `is_move`: the two trade their memory."""

    target: Register
    source: Register
    is_move: bool = False
    kernel = "registers.copy"  # the instruction that it is otherwise


class LoopStep(NamedTuple):
    """Runs `test`, and then `body` and `test` again for as long as the bool `flag` is true."""

    test: "Steps"
    flag: Any  # a Register or a Location
    body: "Steps"
    node: Any = None  # the LoweredLoop that it stands for, if any
    outputs: Sequence[Register] = ()  # where that node's results then are


class IfStep(NamedTuple):
    """Runs the first branch whose bool flag is true, or else the last, which has none."""

    flags: Sequence[Any]  # Registers or Locations
    branches: Sequence["Steps"]
    node: Any = None
    outputs: Sequence[Register] = ()


class Fork(NamedTuple):
    """Branches that are independent of each other, so that threads may run them at once."""

    branches: Sequence["Steps"]


Step: TypeAlias = Launch | DenseCopy | Commit | Run | Host | Instruction | AssignStep | LoopStep | IfStep | Fork
Steps: TypeAlias = list[Step]


def bodies_of(step: Step) -> Sequence[Steps]:
    """Return the lists of steps that lie directly within a step."""
    match step:
        case LoopStep():
            return step.test, step.body
        case IfStep() | Fork():
            return step.branches
    return ()


def flags_of(step: Step) -> Sequence[Any]:
    """Return the Registers or Locations that a loop or a branch tests."""
    return [step.flag] if isinstance(step, LoopStep) else step.flags if isinstance(step, IfStep) else ()


def all_steps(steps: Steps) -> Iterator[Step]:
    """Yield each step, and after it those within it."""
    pending = steps[::-1]
    while pending:
        yield (step := pending.pop())
        pending += [inner for body in reversed(bodies_of(step)) for inner in reversed(body)]
