"""Samples of the variable ops. An array for a resource port is the variable's value."""

from collections.abc import Iterator

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import FailedPreconditionError, Operation, ops


@samples_for(ops.VarHandleOp)
def handle(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    sample = Sample(dtype="float32", shape=[2], shared_name="w").raises(FailedPreconditionError)
    yield sample.unlike_tensorflow("fetching a handle gives the variable's value here, and this one has none")


@samples_for(ops.ReadVariableOp)
def read(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "int64", "string"):
        yield Sample(resource=draw.array(draw.size(), 3, dtype=dtype), dtype=dtype)
    yield Sample(resource=draw.array(2), dtype="int32").raises()


@samples_for(ops.AssignVariableOp, ops.AssignAddVariableOp, ops.AssignSubVariableOp)
def write(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float16", "int32"):
        yield Sample(resource=draw.array(3, 19, dtype=dtype), value=draw.array(3, 19, dtype=dtype))
    strict = {"validate_shape": True} if op is ops.AssignVariableOp else {}
    yield Sample(resource=draw.array(3), value=draw.array(1), **strict).raises()
