"""Samples of constants, placeholders, and the ops that forward their input."""

from collections.abc import Iterator

from graphops.testing.sampling import Draw, Sample, dtypes_of, samples_for
from ops_registry import Operation, ops
from ops_registry.core import dtypes


@samples_for(ops.Const)
def const(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in sorted(dtypes.VALUES):
        yield Sample(value=draw.array(draw.size(), 70, dtype=dtype), dtype=dtype)
    yield Sample(value=draw.array(), dtype="float32")
    yield Sample(value=draw.array(0, 3), dtype="float32")
    yield Sample(value=draw.array(2), dtype="int32").raises()


@samples_for(ops.Placeholder)
def placeholder(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(dtype="float32", shape=[None, 2]).raises()  # since nothing feeds it


@samples_for(ops.NoOp)
def no_op(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample()


@samples_for(ops.Identity, ops.StopGradient)
def identity(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in dtypes_of(op):
        sample = Sample(input=draw.array(draw.size(), 3, dtype=dtype))
        yield sample.without_gradient("hiding the derivative is its purpose") if op is ops.StopGradient else sample


@samples_for(ops.EnsureShape, ops.PlaceholderWithDefault)
def declared_shape(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for shape in ([2, 3], [None, 3]):
        yield Sample(input=draw.array(2, 3), shape=shape)
    yield Sample(input=draw.array(2, 3), shape=None).unlike_tensorflow("its EnsureShape needs a rank")
    yield Sample(input=draw.array(2, 3), shape=[None]).raises()
