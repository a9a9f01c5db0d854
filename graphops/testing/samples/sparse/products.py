"""Samples of the ops on a sparse tensor and a dense one."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.SparseTensorDenseAdd)
def add_to_dense(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    indices = [[2, 1], [0, 3], [2, 1]]
    for dtype in ("int32", "float32"):
        values, dense = draw.array(3, dtype=dtype), draw.array(3, 4, dtype=dtype)
        yield (sample := Sample(a_indices=indices, a_values=values, a_shape=[3, 4], b=dense))
    for wrong in ({"a_shape": [3, 5]}, {"a_indices": [[0, 0], [0, 1], [3, 0]]}, {"a_indices": indices[:2]}):
        yield sample.with_arguments(**wrong).raises()


@samples_for(ops.SparseTensorDenseMatMul)
def multiply(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    indices = np.array([[2, 1], [0, 3], [2, 0], [2, 1], [0, 0]])
    a = {"a_indices": indices, "a_shape": [3, 4]}
    for dtype in ("complex64", "float32"):
        values = draw.array(5, dtype=dtype)
        yield Sample(**a, a_values=values, b=draw.array(7, 3, dtype=dtype), adjoint_a=True, adjoint_b=True)
        yield (plain := Sample(**a, a_values=values, b=draw.array(4, 19, dtype=dtype)))
    for wrong in ({"a_shape": [2, 4]}, {"a_shape": [3, 5]}, {"a_indices": indices - 1}, {"a_values": [1.0]}):
        yield plain.with_arguments(**wrong).raises()
