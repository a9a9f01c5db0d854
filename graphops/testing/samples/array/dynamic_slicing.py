"""Samples of XLA's dynamic slices, with starts that are in range and starts that must be clamped."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops

_NO_AXES = np.zeros(0, np.int32)


@samples_for(ops.XlaDynamicSlice)
def dynamic_slice(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "bfloat16", "bool", "int32", "complex128"):
        input = draw.array(4, draw.size(), 5, dtype=dtype)
        yield Sample(input=input, start_indices=[1, 0, 2], size_indices=[2, 1, 2])
    matrix = Sample(input=draw.array(3, 4, dtype="float64"), size_indices=[2, 2])
    for starts in ([5, -1], [-7, 3], [2**31 - 1, -(2**31)]):
        yield matrix.with_arguments(start_indices=starts)
    yield matrix.with_arguments(start_indices=np.array([2**40, 1]), size_indices=np.array([1, 4]))
    yield Sample(input=draw.array(4), start_indices=[9], size_indices=[0])
    yield Sample(input=draw.array(), start_indices=_NO_AXES, size_indices=_NO_AXES)
    for starts, sizes in (([0], [5]), ([0], [-1]), ([0, 0], [1, 1]), ([0], [1, 1]), ([0, 0], [1])):
        yield Sample(input=draw.array(4), start_indices=starts, size_indices=sizes).raises()


@samples_for(ops.XlaDynamicUpdateSlice)
def dynamic_update(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "bfloat16", "bool", "int32", "complex128"):
        input = draw.array(4, draw.size(), 5, dtype=dtype)
        yield Sample(input=input, update=draw.array(2, 1, 5, dtype=dtype), indices=[1, 1, 0])
    matrix = Sample(input=draw.array(3, 4, dtype="float64"), update=draw.array(2, 2, dtype="float64"))
    for starts in ([7, -3], [-1, 3], [2**31 - 1, -(2**31)], np.array([2**40, 1])):
        yield matrix.with_arguments(indices=starts)
    yield Sample(input=draw.array(3, 4), update=draw.array(3, 4), indices=[1, 1])
    yield Sample(input=draw.array(3, 4), update=draw.array(0, 2), indices=[3, 0])
    yield Sample(input=draw.array(), update=draw.array(), indices=_NO_AXES)
    for shape, starts in (((4, 1), [0, 0]), ((4,), [0, 0]), ((2, 2), [0])):
        yield Sample(input=draw.array(3, 4), update=draw.array(*shape), indices=starts).raises()
