"""The device-independent part of binding random draws."""

from collections.abc import Callable, Sequence
from math import prod

from graphops.internal_ops.state import Claim
from graphops.steps.buffers import Buffer
from graphops.steps.ir import Fault
from graphops.steps.memory import MAX_BYTES
from ops_registry.core import Array
from ops_registry.core.sizes import maximum, minimum


def claimed_blocks(op: Claim, shape: Buffer) -> int:
    """Return the number of blocks by which a stream moves on. The draw itself refuses a shape that is out of range."""
    words = prod(shape.integers) * op.words_per_element
    return maximum(0, minimum(-(-words // 4), MAX_BYTES))


def empty_range(bounds: Sequence[Buffer]) -> Fault:
    """Return the fault of a draw of integers between two `bounds`, which its step must hold."""

    def fault(view: Callable[[Buffer], Array]) -> str:
        return "minval must be below maxval, but they are {} and {}".format(*map(view, bounds))

    return fault
