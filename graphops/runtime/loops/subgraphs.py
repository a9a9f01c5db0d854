"""What holds for the subgraphs of a loop or of a choice, however they are put on a tape."""

from typing import TYPE_CHECKING, TypeAlias

from graphops.internal_ops.control_flow import LoweredControlFlow, LoweredLoop
from graphops.passes.invariants import invariant_tensors
from graphops.passes.staging import side_by_side
from ops_registry import Operation

if TYPE_CHECKING:
    from graphops.runtime.planning.region import Region

_Groups: TypeAlias = list[list[Operation]]

MAX_SEQUENCE_BYTES = 1 << 30  # Python leaves the rows that a longer one never fills untouched.


class IrregularError(Exception):
    """For these shapes, `op` has to step through Python.

    A loop changes its shapes, or the branches differ in theirs, or a subgraph that may never run refuses them.
    On a GPU it is enough that a condition depends on data.
    """

    def __init__(self, op: LoweredControlFlow) -> None:
        self.op = op


def split_body(op: LoweredLoop, body: "Region") -> tuple[_Groups, _Groups]:
    """Return the nodes that no step changes, and those that each step runs."""
    invariant = invariant_tensors(body.operations, [*op.fixed_inputs("body"), *body.constants])
    once = side_by_side(node for node in body.operations if not invariant.isdisjoint(node.output_tensors))
    return once, side_by_side(node for node in body.operations if invariant.isdisjoint(node.output_tensors))
