"""Samples of constants and placeholders."""

from collections.abc import Iterator

from graphops.testing.sampling import Draw, Sample, samples_for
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
