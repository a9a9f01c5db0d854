"""Samples of the ops that take or write a regular part of a tensor."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.Slice)
def block(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "bfloat16", "uint8", "complex128", "string"):
        yield Sample(input=draw.array(4, draw.size(), 5, dtype=dtype), begin=[1, 0, 2], size=[2, -1, 2])
    yield Sample(input=draw.array(4, 3, dtype="float64"), begin=np.array([1, 0]), size=np.array([-1, 3]))
    yield Sample(input=draw.array(4), begin=[4], size=[0])
    yield Sample(input=draw.array(), begin=np.zeros(0, np.int32), size=np.zeros(0, np.int32))
    for begin, size in (([3], [2]), ([5], [-1]), ([-1], [1]), ([0], [-2]), ([0, 0], [1, 1]), ([0], [1, 1])):
        yield Sample(input=draw.array(4), begin=begin, size=size).raises()


_WHOLE = (4, 5, 6)


def _parts(draw: Draw) -> Iterator[tuple[Sample, tuple[int, ...], str]]:
    """Yield the arguments that pick a part of a tensor of shape `_WHOLE`, the part's shape, and a dtype to try."""
    for dtype in ("float32", "float16", "complex128", "string"):
        yield Sample(begin=[3, 1, -5], end=[0, 99, -1], strides=[-2, 1, 3]), (2, 4, 2), dtype
    yield Sample(begin=np.array([1]), end=np.array([3]), strides=np.array([1])), (2, 5, 6), "float64"
    yield Sample(begin=[2, 2], end=[2, 2], strides=[-1, 2], begin_mask=1, end_mask=3), (4, 2, 6), "float32"
    masks = {"new_axis_mask": 1, "ellipsis_mask": 2, "shrink_axis_mask": 4}
    yield Sample(begin=[0, 0, -draw.size()], end=[0, 0, 0], strides=[1, 1, 1], **masks), (1, 4, 5), "float32"
    yield Sample(begin=[1, 2, 3], end=[2, 3, 4], strides=[1, 1, 1], shrink_axis_mask=7), (), "float32"
    yield Sample(begin=[3], end=[1], strides=[1]), (0, 5, 6), "float32"
    for refused in (
        Sample(begin=[4], end=[5], strides=[1], shrink_axis_mask=1),
        Sample(begin=[0], end=[1], strides=[0]),
        Sample(begin=[0], end=[1, 1], strides=[1]),
        Sample(begin=[0] * 4, end=[1] * 4, strides=[1] * 4),
        Sample(begin=[0, 0], end=[1, 1], strides=[1, 1], ellipsis_mask=3),
    ):
        yield refused.raises(), (5, 6), "float32"


@samples_for(ops.StridedSlice)
def strided_slice(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for sample, _, dtype in _parts(draw):
        yield sample.with_arguments(input=draw.array(*_WHOLE, dtype=dtype))
    begin, end, strides = np.array([[-1], [0], [-3]], np.int16)
    yield Sample(input=draw.array(9), begin=begin, end=end, strides=strides)


@samples_for(ops.StridedSliceGrad)
def strided_slice_grad(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for sample, shape, dtype in _parts(draw):
        yield sample.with_arguments(shape=_WHOLE, dy=draw.array(*shape, dtype=dtype))
    yield Sample(shape=[4], begin=[0], end=[2], strides=[1], dy=draw.array(3)).raises()


@samples_for(ops.TensorStridedSliceUpdate)
def strided_update(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for sample, shape, dtype in _parts(draw):
        yield sample.with_arguments(input=draw.array(*_WHOLE, dtype=dtype), value=draw.array(*shape, dtype=dtype))
    rows = Sample(input=draw.array(4, 3), begin=[1], end=[3], strides=[1])
    for shape in ((), (3,), (2, 1), (1, 1, 3)):
        yield rows.with_arguments(value=draw.array(*shape))
    for shape in ((3, 3), (2, 2, 3)):
        yield rows.with_arguments(value=draw.array(*shape)).raises()
