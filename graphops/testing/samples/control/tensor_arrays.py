"""Samples of the TensorArray ops."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from graphops.testing.containers import TensorArrayOf
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops

DTYPES = ("float32", "int64", "string")


def _with_gaps(draw: Draw, dtype: str = "float32") -> TensorArrayOf:
    """TensorFlow has no zeros for strings, so such an array cannot be read as a whole."""
    return TensorArrayOf([None, draw.array(2, dtype=dtype), None], dtype, (2,), readable=dtype != "string")


@samples_for(ops.TensorArrayV3)
def new(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(size=draw.size(), dtype="float32", element_shape=(2, 3))
    yield Sample(size=0, dtype="int32", element_shape=(), dynamic_size=True)
    yield Sample(size=-1, dtype="float32").raises()


@samples_for(ops.TensorArrayCloseV3)
def close(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(handle=replace(_with_gaps(draw), readable=False))


@samples_for(ops.TensorArraySizeV3)
def size(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(handle=_with_gaps(draw), flow_in=0)
    yield Sample(handle=TensorArrayOf([], element_shape=()), flow_in=0)


@samples_for(ops.TensorArrayWriteV3)
def write(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in reversed(DTYPES):
        yield (sample := Sample(handle=_with_gaps(draw, dtype), index=2, value=draw.array(2, dtype=dtype), flow_in=0))
    yield sample.with_arguments(handle=replace(_with_gaps(draw), dynamic_size=True), index=5)
    for index in (-1, 1, 3):
        yield sample.with_arguments(index=index).raises()
    for value in (draw.array(3), draw.array(2, dtype="int32")):
        yield sample.with_arguments(value=value).raises()
    alike = TensorArrayOf([None, draw.array(3), None], identical_element_shapes=True)
    yield sample.with_arguments(handle=alike).raises()


@samples_for(ops.TensorArrayScatterV3)
def scatter(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in reversed(DTYPES):
        value = draw.array(2, 2, dtype=dtype)
        yield (sample := Sample(handle=_with_gaps(draw, dtype), indices=[2, 0], value=value, flow_in=0))
    yield sample.with_arguments(handle=replace(_with_gaps(draw), dynamic_size=True), indices=[5, 0])
    for indices in ([0], [0, 3], [0, -1], [0, 0]):
        yield sample.with_arguments(indices=indices).raises()


@samples_for(ops.TensorArraySplitV3)
def split(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    sample = Sample(handle=TensorArrayOf([None] * 3), value=draw.array(6, 4), lengths=[2, 2, 2], flow_in=0)
    yield sample
    yield sample.with_arguments(handle=TensorArrayOf([], dynamic_size=True))
    for lengths in ([3, 3], [2, 2, 1], [2, 2, 1, 1]):
        yield sample.with_arguments(lengths=lengths).raises()


@samples_for(ops.TensorArrayReadV3)
def read(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in reversed(DTYPES):
        yield (sample := Sample(handle=_with_gaps(draw, dtype), index=1, flow_in=0, dtype=dtype))
    yield sample.with_arguments(index=0)
    for wrong in ({"index": -1}, {"index": 3}, {"dtype": "int32"}, {"handle": TensorArrayOf([None, None])}):
        yield sample.with_arguments(**wrong).raises()


@samples_for(ops.TensorArrayGatherV3)
def gather(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in reversed(DTYPES):
        yield (sample := Sample(handle=_with_gaps(draw, dtype), indices=[1, 1], flow_in=0, dtype=dtype))
    yield (sample := sample.with_arguments(indices=[1, 2, 1]))
    yield sample.with_arguments(indices=np.zeros(0, np.int32), element_shape=(2,))
    undeclared = sample.with_arguments(handle=TensorArrayOf([None, draw.array(2), None]))
    yield undeclared.unlike_tensorflow("it takes the shape of an unwritten element only from the declared one")
    yield sample.with_arguments(indices=[3]).raises()
    yield sample.with_arguments(handle=TensorArrayOf([None, draw.array(2), draw.array(3)])).raises()


@samples_for(ops.TensorArrayConcatV3)
def concat(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in reversed(DTYPES):
        ragged = TensorArrayOf([draw.array(length, 3, dtype=dtype) for length in (2, 0, 1)], dtype, readable=False)
        yield (sample := Sample(handle=ragged, flow_in=0, dtype=dtype))
    yield sample.with_arguments(handle=_with_gaps(draw))
    yield sample.with_arguments(handle=TensorArrayOf([], readable=False), element_shape_except0=(3,))
    for elements in ([draw.array()], [draw.array(1, 2), draw.array(1, 3)]):
        yield sample.with_arguments(handle=TensorArrayOf(elements)).raises()
