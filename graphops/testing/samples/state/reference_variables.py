"""Samples of the ops on reference variables. The array for `ref` is the variable's value."""

from collections.abc import Iterator

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import FailedPreconditionError, Operation, ops


@samples_for(ops.Variable, ops.VariableV2)
def uninitialized(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    sample = Sample(dtype="float32", shape=[2]).raises(FailedPreconditionError)
    yield sample.unlike_tensorflow("running a variable's node reads it here, and this one has no value")


@samples_for(ops.Assign, ops.AssignAdd, ops.AssignSub)
def write(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "int32", *["string"] * (op is ops.Assign)):
        yield Sample(ref=draw.array(3, 19, dtype=dtype), value=draw.array(3, 19, dtype=dtype))
    yield Sample(ref=draw.array(), value=draw.array(), use_locking=True)
    yield Sample(ref=draw.array(3), value=draw.array(1)).raises()
