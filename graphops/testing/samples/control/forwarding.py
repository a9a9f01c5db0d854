"""Samples of the identity ops and of NoOp."""

from collections.abc import Iterator

from graphops.testing.sampling import Draw, Sample, dtypes_of, samples_for
from ops_registry import Operation, ops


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


@samples_for(ops.IdentityN)
def identity_n(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=[draw.array(3)])
    yield Sample(input=[draw.array(2, 3), draw.array(dtype="string"), draw.array(4, dtype="int64"), draw.array(5)])
