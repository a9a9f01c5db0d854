"""Samples of the ops that deal elements into parts and join them again."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.DynamicPartition)
def partition(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    labels = draw.within(0, 3, 8, dtype="int32")
    for dtype in ("float32", "int64", "string"):
        yield Sample(data=draw.array(8, 3, dtype=dtype), partitions=labels, num_partitions=5)
    yield Sample(data=draw.array(2, 4), partitions=labels.reshape(2, 4), num_partitions=4)
    yield Sample(data=draw.array(3), partitions=1, num_partitions=2)
    yield Sample(data=draw.array(0, 2), partitions=labels[:0], num_partitions=1)
    for wrong in ([0, 2], [-1, 0], [0, 1, 1]):
        yield Sample(data=draw.array(2), partitions=wrong, num_partitions=2).raises()


@samples_for(ops.DynamicStitch, ops.ParallelDynamicStitch)
def stitch(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    places = [np.array(part, np.int32) for part in (4, [5, 0], [[1], [3], [2]], [])]
    for dtype in ("float32", "int32", "string"):
        yield Sample(indices=places, data=[draw.array(*part.shape, 3, dtype=dtype) for part in places])
    yield Sample(indices=places[3:], data=[draw.array(0, 2)])
    yield Sample(indices=places[1:2], data=[draw.array(2)]).unlike_tensorflow("it leaves the gaps undefined")
    if op is ops.DynamicStitch:
        yield Sample(indices=[np.array([1, 0], np.int32)] * 2, data=[draw.array(2), draw.array(2)])
    yield Sample(indices=[np.array([1, -1], np.int32)], data=[draw.array(2)]).raises()
    yield Sample(indices=places[:2], data=[draw.array(3), draw.array(2, 4)]).raises()
