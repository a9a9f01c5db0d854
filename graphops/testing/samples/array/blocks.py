"""Samples of the ops that move blocks into the channel axis or the batch axis, and back."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, UnimplementedError, ops


@samples_for(ops.SpaceToDepth, ops.DepthToSpace)
def depth_blocks(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "bfloat16", "uint8", "string"):
        yield Sample(input=draw.array(2, 4, 6, 12, dtype=dtype), block_size=2)
    yield Sample(input=draw.array(1, 3, 6, 9, dtype="float64"), block_size=3)
    channels_first = Sample(input=draw.array(2, 12, 4, 6), block_size=2, data_format="NCHW")
    yield channels_first.unlike_tensorflow("on a CPU it takes only NHWC")
    yield channels_first.with_arguments(data_format="NCHW_VECT_C").raises(UnimplementedError)
    yield Sample(input=draw.array(1, 4, 5, 6), block_size=2).raises()
    yield Sample(input=draw.array(1, 4, 4, 4), block_size=1).raises()
    yield Sample(input=draw.array(4, 4, 4), block_size=2).raises()


@samples_for(ops.SpaceToBatchND)
def space_to_batch(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float16", "int16", "string"):
        yield Sample(input=draw.array(2, 5, 4, 3, dtype=dtype), block_shape=[2, 3], paddings=[[1, 0], [1, 1]])
    yield Sample(input=draw.array(3, 8, dtype="float64"), block_shape=np.array([4]), paddings=np.array([[0, 0]]))
    yield Sample(input=draw.array(2, 3, 4, 5), block_shape=[1], paddings=[[0, 2]])
    for block, paddings in (([3], [[0, 0]]), ([0], [[0, 0]]), ([2], [[-1, 1]]), ([2, 1], [[0, 0], [0, 0]])):
        yield Sample(input=draw.array(2, 4), block_shape=block, paddings=paddings).raises()


@samples_for(ops.BatchToSpaceND)
def batch_to_space(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "bfloat16", "uint8", "string"):
        yield Sample(input=draw.array(12, 3, 2, 5, dtype=dtype), block_shape=[2, 3], crops=[[1, 0], [1, 1]])
    yield Sample(input=draw.array(8, 3, dtype="float64"), block_shape=np.array([4]), crops=np.array([[0, 0]]))
    yield Sample(input=draw.array(2, 3, 4), block_shape=[2], crops=[[2, 4]])
    for block, crops in (([3], [[0, 0]]), ([0], [[0, 0]]), ([2], [[-1, 1]]), ([2], [[3, 2]]), ([2], [[0, 0], [0, 0]])):
        yield Sample(input=draw.array(4, 2), block_shape=block, crops=crops).raises()
