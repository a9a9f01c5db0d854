"""Samples of the ops that ask whether a variable has a value."""

from collections.abc import Iterator

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.VarIsInitializedOp, ops.IsVariableInitialized)
def is_initialized(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "string"):
        yield Sample(**{op.schema.inputs[0].name: draw.array(3, dtype=dtype)})
