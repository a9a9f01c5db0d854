"""Samples of the assignments to a strided part. The array for `ref` is the variable's value."""

from collections.abc import Iterator

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.StridedSliceAssign, ops.ResourceStridedSliceAssign)
def assign(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    part = {"begin": [1, -1, 0], "end": [2, 0, 0], "strides": [1, -2, 1], "shrink_axis_mask": 1, "end_mask": 4}
    for dtype in ("int32", "float32"):
        yield (whole := Sample(ref=draw.array(3, 6, 5, dtype=dtype), **part, value=draw.array(3, 5, dtype=dtype)))
    yield whole.with_arguments(value=draw.array(5))
    yield whole.with_arguments(value=draw.array(2, 5)).raises()
