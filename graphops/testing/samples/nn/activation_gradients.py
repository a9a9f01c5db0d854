"""Samples of the gradient ops of the activation functions and of BiasAdd."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.samples.math.elementwise import SPECIAL, row, sample, typical
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops

_OF_ACTIVATIONS = (
    ops.ReluGrad,
    ops.Relu6Grad,
    ops.LeakyReluGrad,
    ops.EluGrad,
    ops.SeluGrad,
    ops.SoftplusGrad,
    ops.SoftsignGrad,
)


@samples_for(*_OF_ACTIVATIONS)
def of_activation(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype, shape in ("float32", [3, row(draw)]), ("float32", []), ("float64", [row(draw)]), ("bfloat16", [9]):
        yield sample(op, draw.array(*shape, dtype=dtype), draw.within(-8, 8, *shape, dtype=dtype))
    yield sample(op, np.full_like(SPECIAL, 2), SPECIAL)
    yield sample(op, SPECIAL, np.full_like(SPECIAL, -0.5))
    yield sample(op, draw.array(2, 3), draw.array(3)).raises()


@samples_for(ops.ReluGrad, ops.Relu6Grad)
def integers(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    return typical(op, draw, "int16")


@samples_for(ops.LeakyReluGrad)
def leak(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(gradients=draw.array(9), features=draw.array(9), alpha=1.5)


@samples_for(ops.BiasAddGrad)
def bias_add_grad(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float64", "int32", "complex64"):
        yield Sample(out_backprop=draw.array(2, draw.size(), row(draw), dtype=dtype))
    for shape in ([2, 5, 3], [2, 3, 4, 5]):
        yield Sample(out_backprop=draw.array(*shape), data_format="NCHW")
    yield Sample(out_backprop=draw.array(2, 5), data_format="NCHW").unlike_tensorflow("its graphs need rank 3 for NCHW")
    yield Sample(out_backprop=draw.array(3)).raises()
