"""What jumping and unrolling share: their limits, and the split of a body into invariant and repeated work."""

from typing import TYPE_CHECKING, TypeAlias

from graphops.internal_ops.control_flow import LoweredControlFlow, LoweredLoop
from graphops.passes.invariants import invariant_tensors
from graphops.passes.staging import side_by_side
from ops_registry import Operation

if TYPE_CHECKING:
    from graphops.runtime.planning.region import Region

_Groups: TypeAlias = list[list[Operation]]

MAX_SEQUENCE_BYTES = 1 << 30  # A longer one takes the fallback, which touches only the rows that it fills.


class IrregularError(Exception):
    """For these shapes `op` does not fit a tape, and needs the fallback that steps through it in Python.

    A loop changes its shapes, or the branches differ in theirs, or a subgraph that may never run refuses them. On a GPU
    it is enough that a condition depends on data.
    """

    def __init__(self, op: LoweredControlFlow) -> None:
        self.op = op


def split_body(op: LoweredLoop, body: "Region") -> tuple[_Groups, _Groups]:
    """Return the nodes that no step changes, and those that each step runs."""
    invariant = invariant_tensors(body.operations, [*op.fixed_inputs("body"), *body.constants])
    once = side_by_side(node for node in body.operations if not invariant.isdisjoint(node.output_tensors))
    return once, side_by_side(node for node in body.operations if invariant.isdisjoint(node.output_tensors))
