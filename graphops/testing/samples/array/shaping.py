"""Samples of the ops that report or change a shape."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.Shape, ops.Size, ops.Rank)
def query(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=draw.array(draw.size(), 1, draw.size()))
    yield Sample(input=draw.array(dtype="complex64"))
    yield Sample(input=draw.array(2, 0, dtype="int8"))
    yield Sample(input=draw.array(3, dtype="string"))
    if op is not ops.Rank:
        yield Sample(input=draw.array(2, 3, dtype="bool"), out_type="int64")


@samples_for(ops.ShapeN)
def shape_n(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=[draw.array(draw.size(), 3), draw.array(), draw.array(0)])
    yield Sample(input=[draw.array(2, dtype="string")], out_type="int64")


@samples_for(ops.BroadcastArgs, ops.BroadcastGradientArgs)
def two_shapes(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    pairs = [([2, 1, 4], [3, 1]), ([], [draw.size()]), ([], []), ([1, 3], [1, 3]), ([3], [1, 1, 3]), ([0, 1], [1, 5])]
    for s0, s1 in pairs:
        yield Sample(s0=np.array(s0, np.int32), s1=np.array(s1, np.int32))
    yield Sample(s0=np.array([1, 2**40]), s1=np.array([7, 1]))
    yield Sample(s0=[2, 3], s1=[2]).raises()
    yield Sample(s0=[[2]], s1=[2]).raises()
    yield Sample(s0=[-2], s1=[1]).raises().unlike_tensorflow("it takes negative sizes")


@samples_for(ops.Reshape)
def reshape(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(tensor=draw.array(draw.size(), 6), shape=[2, -1, 3])
    yield Sample(tensor=draw.array(2, 3, dtype="float64"), shape=np.array([6]))
    yield Sample(tensor=draw.array(1, 1, dtype="uint8"), shape=np.zeros(0, np.int32))
    yield Sample(tensor=draw.array(dtype="string"), shape=[1, 1])
    yield Sample(tensor=draw.array(0, 6), shape=[-1, 2])
    yield Sample(tensor=draw.array(0, 6), shape=[0, 2, -1])
    for shape in ([-1, 4], [5], [-1, -1], [-2, -3], [[6]]):
        yield Sample(tensor=draw.array(6), shape=shape).raises()


@samples_for(ops.ExpandDims)
def expand_dims(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for axis in (0, 2, -1, -3, np.array([1])):
        yield Sample(input=draw.array(2, 3), axis=axis)
    yield Sample(input=draw.array(dtype="string"), axis=0)
    for axis in (3, -4, np.array([0, 1])):
        yield Sample(input=draw.array(2, 3), axis=axis).raises()


@samples_for(ops.Squeeze)
def squeeze(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for axis in ([], [0], [-1, 2], [0, 0]):
        yield Sample(input=draw.array(1, draw.size(), 1, 1), axis=axis)
    yield Sample(input=draw.array(1, dtype="string"))
    for axis in ([1], [2]):
        yield Sample(input=draw.array(1, 3), axis=axis).raises()
