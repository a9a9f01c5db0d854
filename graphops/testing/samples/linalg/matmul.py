"""Samples of matrix products."""

from collections.abc import Iterator
from itertools import product

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops
from ops_registry.core import Array

_FLIPS = list(product((False, True), repeat=2))


def _flipped(matrices: Array, flip: bool) -> Array:
    return matrices.swapaxes(-1, -2) if flip else matrices


@samples_for(ops.MatMul)
def matmul(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype, (flip_a, flip_b) in zip(("float32", "float64") * 2, _FLIPS, strict=True):
        rows, depth, columns = draw.size(1, 20), draw.size(1, 90), draw.size(1, 150)
        a, b = draw.array(rows, depth, dtype=dtype, scale=0.2), draw.array(depth, columns, dtype=dtype)
        yield Sample(a=_flipped(a, flip_a), b=_flipped(b, flip_b), transpose_a=flip_a, transpose_b=flip_b)
    yield Sample(a=draw.array(130, 800, scale=0.05), b=draw.array(800, 70))  # several blocks each way
    yield Sample(a=draw.array(1, 67), b=draw.array(67, 1))
    for dtype in ("bfloat16", "int32", "uint8", "complex64"):
        yield Sample(a=draw.array(4, 3, dtype=dtype), b=draw.array(4, 19, dtype=dtype), transpose_a=True)
    yield Sample(a=draw.array(3, 4), b=draw.array(5, 2)).raises()
    yield Sample(a=draw.array(2, 3, 4), b=draw.array(4, 2)).raises()


@samples_for(ops.BatchMatMul, ops.BatchMatMulV2)
def stacks(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype, (adj_x, adj_y) in [*product(["float32"], _FLIPS), ("complex64", _FLIPS[1]), ("complex64", _FLIPS[2])]:
        x, y = draw.array(2, 3, 7, 4, dtype=dtype), draw.array(2, 3, 4, 5, dtype=dtype)
        yield Sample(x=_flipped(x, adj_x), y=_flipped(y, adj_y), adj_x=adj_x, adj_y=adj_y)
    for dtype in ("float64", "float16", "int32"):
        yield Sample(x=draw.array(2, 3, 4, dtype=dtype, scale=0.3), y=draw.array(2, 4, 5, dtype=dtype))
    yield Sample(x=draw.array(2, 3, 4), y=draw.array(3, 4, 5)).raises()
    yield Sample(x=draw.array(4), y=draw.array(4, 5)).raises()


@samples_for(ops.BatchMatMul, ops.BatchMatMulV2)
def broadcast_stacks(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for sample in (
        Sample(x=draw.array(2, 1, 6, 4), y=draw.array(3, 4, 5)),
        Sample(x=draw.array(6, 4, dtype="int32"), y=draw.array(3, 4, 5, dtype="int32")),
        Sample(x=draw.array(2, 3, 6, 4), y=draw.array(5, 4), adj_y=True),
        Sample(x=draw.array(3, 4, 6), y=draw.array(4, 5), adj_x=True),
    ):
        yield sample.raises() if op is ops.BatchMatMul else sample
