"""Samples of the activations, and of the bias before them."""

from collections.abc import Iterator

from graphops.testing.samples.math.elementwise import row, typical, unary
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops

_OTHER_DTYPES: dict[type[Operation], str] = {
    ops.Sigmoid: "float16 complex64",
    ops.Tanh: "bfloat16 complex128",
    ops.Relu: "float16 int8 uint16",
    ops.Relu6: "bfloat16 int32 uint8",
    ops.LeakyRelu: "float16",
    ops.Elu: "bfloat16",
    ops.Selu: "float16",
    ops.Softplus: "bfloat16",
    ops.Softsign: "float16",
}


@samples_for(*_OTHER_DTYPES)
def activation(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield from unary(op, draw, -8, 8)
    yield from typical(op, draw, *_OTHER_DTYPES[op].split())


@samples_for(ops.LeakyRelu)
def leaks(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for alpha in (0.0, 1.5, -0.5):
        yield Sample(features=draw.array(row(draw)), alpha=alpha)


@samples_for(ops.BiasAdd)
def bias_add(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float64", "float16", "int32", "uint64", "complex64"):
        channels = row(draw)
        yield Sample(value=draw.array(2, draw.size(), channels, dtype=dtype), bias=draw.array(channels, dtype=dtype))
    for shape in ([2, 5, 3], [5, 5, 5, 5]):
        yield Sample(value=draw.array(*shape), bias=draw.array(5), data_format="NCHW")
    matrix = Sample(value=draw.array(2, 5), bias=draw.array(5), data_format="NCHW")
    yield matrix.unlike_tensorflow("its graphs need rank 3 for NCHW")
    yield Sample(value=draw.array(3), bias=draw.array(3)).raises()
    yield Sample(value=draw.array(2, 3), bias=draw.array(1)).raises()
    yield Sample(value=draw.array(2, 3, 4), bias=draw.array(4), data_format="NCHW").raises()


@samples_for(ops.BiasAddV1)
def bias_add_v1(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(value=draw.array(2, 3, 19), bias=draw.array(19))
    yield Sample(value=draw.array(2, 3), bias=draw.array(1)).raises()
