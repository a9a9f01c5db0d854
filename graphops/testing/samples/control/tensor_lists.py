"""Samples of the ops on lists of tensors."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.containers import ListOf
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ResourceExhaustedError, ops

DTYPES = ("float32", "int64", "string")
SCALAR = np.zeros(0, np.int32)


def _lists(draw: Draw) -> Iterator[tuple[ListOf, str]]:
    """Yield lists of three vectors: full ones, and some with a gap whose shape they may or may not declare."""
    for dtype in DTYPES:
        yield ListOf(list(draw.array(3, 2, dtype=dtype)), dtype), dtype
    for element_shape in (-1, [-1], [2]):
        yield ListOf([draw.array(2), None, draw.array(2)], element_shape=element_shape), "float32"


@samples_for(ops.EmptyTensorList)
def empty(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(element_shape=[2, 3], max_num_elements=-1, element_dtype="float32")
    yield Sample(element_shape=SCALAR, max_num_elements=4, element_dtype="string")
    for element_shape in (3, [[2]], [-2]):
        yield Sample(element_shape=element_shape, max_num_elements=-1, element_dtype="float32").raises()


@samples_for(ops.TensorListReserve)
def reserve(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in DTYPES:
        yield Sample(element_shape=np.array([2, 3]), num_elements=draw.size(), element_dtype=dtype)
    yield Sample(element_shape=SCALAR, num_elements=0, element_dtype="bool")
    yield Sample(element_shape=-1, num_elements=-1, element_dtype="float32").raises()


@samples_for(ops.TensorListFromTensor)
def from_tensor(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype, element_shape in zip(DTYPES, (-1, [-1], [2]), strict=True):
        yield Sample(tensor=draw.array(3, 2, dtype=dtype), element_shape=element_shape)
    yield Sample(tensor=draw.array(300), element_shape=SCALAR)
    yield Sample(tensor=draw.array(3, 2), element_shape=[3]).raises()
    yield Sample(tensor=draw.array(), element_shape=-1).raises()


@samples_for(ops.TensorListSplit)
def split(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    sample = Sample(tensor=draw.array(6, 3), element_shape=[-1, 3], lengths=[2, 2, 2])
    yield sample
    yield sample.with_arguments(tensor=draw.array(6, dtype="string"), element_shape=-1)
    for lengths in ([2, 2], [7, -1]):
        yield sample.with_arguments(lengths=lengths).raises()
    yield sample.with_arguments(element_shape=[-1, 4]).raises()


@samples_for(ops.TensorListScatterV2)
def scatter(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    sample = Sample(tensor=draw.array(2, 3), indices=[3, 1], element_shape=-1, num_elements=-1)
    yield sample
    yield sample.with_arguments(num_elements=6, element_shape=[3])
    for wrong in ({"num_elements": 3}, {"num_elements": -2}, {"indices": [0, -1]}, {"indices": [0]}):
        yield sample.with_arguments(**wrong).raises()


@samples_for(ops.TensorListLength)
def length(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input_handle=ListOf([]))
    yield Sample(input_handle=ListOf([None, draw.array(2), None]))


@samples_for(ops.TensorListElementShape)
def declared_shape(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input_handle=ListOf([draw.array(2)]), shape_type="int32")
    yield Sample(input_handle=ListOf([], element_shape=[-1, 3]), shape_type="int64")


@samples_for(ops.TensorListResize)
def resize(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    given = ListOf(list(draw.array(3, 2)), element_shape=[2])
    for size in range(6):
        yield Sample(input_handle=given, size=size)
    yield Sample(input_handle=given, size=-1).raises()


@samples_for(ops.TensorListSetItem)
def set_item(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for given, dtype in _lists(draw):
        yield (sample := Sample(input_handle=given, index=draw.size(0, 2), item=draw.array(2, dtype=dtype)))
    yield sample.with_arguments(index=5, resize_if_index_out_of_bounds=True)
    for wrong in ({"index": 3}, {"item": draw.array(3)}, {"item": draw.array(2, dtype="int32")}):
        yield sample.with_arguments(**wrong).raises()
    yield sample.with_arguments(index=-1).raises()


@samples_for(ops.TensorListPushBack)
def push_back(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for given, dtype in _lists(draw):
        yield Sample(input_handle=given, tensor=draw.array(2, dtype=dtype))
    yield Sample(input_handle=ListOf([draw.array()], max_num_elements=2), tensor=draw.array())
    yield Sample(input_handle=ListOf([draw.array()], max_num_elements=1), tensor=draw.array()).raises()
    yield Sample(input_handle=ListOf([], element_shape=[2]), tensor=draw.array(3)).raises()


@samples_for(ops.TensorListScatterIntoExistingList)
def scatter_into(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for given, dtype in _lists(draw):
        yield (sample := Sample(input_handle=given, tensor=draw.array(3, 2, dtype=dtype), indices=[4, 0, 3]))
    yield sample.with_arguments(indices=[5, 0, 3]).unlike_tensorflow("it fills a gap with empty tensors, not zeros")
    yield sample.with_arguments(indices=[0]).raises()
    yield sample.with_arguments(indices=[0, 1, -1]).raises()


@samples_for(ops.TensorListGetItem)
def get_item(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for given, dtype in _lists(draw):
        yield (sample := Sample(input_handle=given, index=1, element_shape=-1, element_dtype=dtype))
    unwritten = sample.with_arguments(input_handle=ListOf([None, None], element_shape=[-1, 3]))
    yield unwritten.with_arguments(element_shape=[2, -1])
    yield unwritten.raises()
    yield sample.with_arguments(index=3).raises()
    yield sample.with_arguments(element_dtype="int32").raises()
    yield sample.with_arguments(index=-1).raises()


@samples_for(ops.TensorListPopBack)
def pop_back(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for given, dtype in _lists(draw):
        yield Sample(input_handle=given, element_shape=-1, element_dtype=dtype)
    yield Sample(input_handle=ListOf([draw.array(2), None]), element_shape=[2], element_dtype="float32")
    yield Sample(input_handle=ListOf([]), element_shape=[2], element_dtype="float32").raises()


@samples_for(ops.TensorListGather)
def gather(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for given, dtype in _lists(draw):
        yield (sample := Sample(input_handle=given, indices=[2, 1, 2, 0], element_shape=-1, element_dtype=dtype))
    yield sample.with_arguments(indices=SCALAR)
    yield sample.with_arguments(indices=[3]).raises()


@samples_for(ops.TensorListStack)
def stack(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for given, dtype in _lists(draw):
        yield (sample := Sample(input_handle=given, element_shape=-1, element_dtype=dtype))
    yield sample.with_arguments(num_elements=3)
    yield sample.with_arguments(input_handle=ListOf([]), element_shape=[2])
    yield sample.with_arguments(num_elements=2).raises()
    for elements in ([], [None], [draw.array(2), draw.array(3)]):
        yield sample.with_arguments(input_handle=ListOf(elements)).raises()
    huge = sample.with_arguments(input_handle=ListOf([None]), element_shape=[2**30] * 3)
    yield huge.raises(ResourceExhaustedError)


@samples_for(ops.TensorListConcatV2)
def concat(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for given, dtype in _lists(draw):
        yield (sample := Sample(input_handle=given, element_shape=-1, leading_dims=SCALAR, element_dtype=dtype))
    ragged = sample.with_arguments(input_handle=ListOf([draw.array(2, 3), None, draw.array(1, 3)]))
    yield ragged.with_arguments(leading_dims=[2, 4, 1])
    yield ragged.raises()
    yield sample.with_arguments(input_handle=ListOf([]), element_shape=[-1, 3])
    for elements in ([draw.array()], [draw.array(1, 2), draw.array(1, 3)]):
        yield sample.with_arguments(input_handle=ListOf(elements)).raises()
