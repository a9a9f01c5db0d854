"""Samples of the convolutions. One list of settings serves the three ops of a family."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Graph, ops, placeholder
from ops_registry.nn.convolution import Convolution, Convolutional, InputBackprop

CHANNELS_FIRST = "TensorFlow's CPU kernels often refuse channels first"
_DILATED = "not all of TensorFlow's CPU kernels take dilations"
_GROUPED = "not all of TensorFlow's CPU kernels take groups"


def _sample(
    op: type[Convolutional],
    draw: Draw,
    images: tuple[int, ...],
    filter: tuple[int, ...],
    dtype: str = "float32",
    **attrs: Any,
) -> Sample:
    """Return the sample of `op` that belongs to the convolution of these shapes."""
    attrs = {"strides": [1] * len(images), "padding": "SAME"} | attrs
    with Graph():
        convolved = op.family()[0](placeholder("float32", images), placeholder("float32", filter), **attrs).output.shape
    x, w, dy = (draw.array(*shape, dtype=dtype, scale=0.3) for shape in (images, filter, convolved))
    if issubclass(op, Convolution):
        return Sample(input=x, filter=w, **attrs)
    if issubclass(op, InputBackprop):
        return Sample(input_sizes=images, filter=w, out_backprop=dy, **attrs)
    return Sample(input=x, filter_sizes=filter, out_backprop=dy, **attrs)


def _with_filter(sample: Sample, shape: tuple[int, ...]) -> Sample:
    if "filter" in sample.arguments:
        return sample.with_arguments(filter=np.ones(shape, np.float32))
    return sample.with_arguments(filter_sizes=shape)


@samples_for(*ops.Conv2D.family(), *ops.DepthwiseConv2dNative.family())
def planar(op: type[Convolutional], draw: Draw) -> Iterator[Sample]:
    images, filter = (2, draw.size(5, 7), draw.size(5, 7), 3), (draw.size(1, 3), draw.size(2, 4), 3, 2)
    yield (plain := _sample(op, draw, images, filter))
    yield _sample(op, draw, images, filter, "float64", strides=[1, 2, 2, 1], padding="VALID")
    yield _sample(op, draw, images, filter, "float16", strides=[1, 3, 3, 1])
    yield _sample(op, draw, (1, 3, 4, 67), (2, 3, 67, 1))
    yield _sample(op, draw, images, filter, padding="EXPLICIT", explicit_paddings=[0, 0, 4, 1, 0, 5, 0, 0])
    yield _sample(op, draw, images, filter, dilations=[1, 2, 3, 1]).unlike_tensorflow(_DILATED)
    first = _sample(op, draw, (2, 3, 5, 6), filter, data_format="NCHW", strides=[1, 1, 2, 1])
    yield first.unlike_tensorflow(CHANNELS_FIRST)
    empty = _sample(op, draw, (0, *images[1:]), filter)
    unwritten = op is ops.DepthwiseConv2dNativeBackpropFilter
    yield empty.unlike_tensorflow("it leaves the output unwritten") if unwritten else empty
    yield _with_filter(plain, (2, 2, 2, 2)).raises()
    yield plain.with_arguments(strides=[1, 0, 0, 1]).raises()
    yield plain.with_arguments(padding="EXPLICIT", explicit_paddings=[0, 0, -1, 1, 0, 0, 0, 0]).raises()


@samples_for(*ops.Conv2D.family())
def dense(op: type[Convolutional], draw: Draw) -> Iterator[Sample]:
    yield _sample(op, draw, (2, 3, 9, 5), (1, 1, 5, 70))
    yield _sample(op, draw, (1, 3, 3, 61), (3, 3, 61, 66))  # A patch is longer than a block.
    yield _sample(op, draw, (2, 15, 14, 1), (2, 2, 1, 2))  # The positions fill several blocks.
    yield _sample(op, draw, (2, 7, 6, 2), (1, 1, 2, 3), strides=[1, 2, 3, 1])
    yield _sample(op, draw, (1, 2, 3, 1), (2, 2, 1, 0), padding="VALID")
    for taps in (1, 2):
        grouped = _sample(op, draw, (2, 4, 5, 6), (taps, taps, 2, 9))
        yield grouped if op is ops.Conv2D else grouped.unlike_tensorflow(_GROUPED)
    if op is not ops.Conv2DBackpropFilter:
        yield _sample(op, draw, (1, 4, 5, 2), (2, 2, 2, 3), "int32")


@samples_for(ops.Conv2D)
def oversized_filter(op: type[Convolutional], draw: Draw) -> Iterator[Sample]:
    yield (emptied := _sample(op, draw, (1, 2, 5, 1), (3, 2, 1, 2), padding="VALID"))
    yield _with_filter(emptied, (4, 2, 1, 2)).raises()


@samples_for(ops.Conv2DBackpropInput)
def given_sizes(op: type[Convolutional], draw: Draw) -> Iterator[Sample]:
    sample = _sample(op, draw, (2, 5, 6, 3), (3, 3, 3, 4), strides=[1, 2, 2, 1])
    yield sample.with_arguments(input_sizes=[5, 6])
    yield sample.with_arguments(input_sizes=[2, 5, 7, 3]).raises()


@samples_for(*ops.Conv3D.family())
def volumetric(op: type[Convolutional], draw: Draw) -> Iterator[Sample]:
    images, filter = (2, 3, 4, 5, 2), (2, draw.size(1, 3), draw.size(2, 3), 2, 3)
    yield (plain := _sample(op, draw, images, filter, strides=[1, 1, 2, 1, 1]))
    yield _sample(op, draw, images, filter, "float64", strides=[1, 2, 1, 2, 1], padding="VALID")
    yield _sample(op, draw, images, filter, "bfloat16")
    yield _sample(op, draw, images, filter, dilations=[1, 2, 1, 2, 1]).unlike_tensorflow(_DILATED)
    yield _sample(op, draw, (1, 2, 3, 4, 5), filter, data_format="NCDHW").unlike_tensorflow(CHANNELS_FIRST)
    yield _with_filter(plain, (2, 2, 2, 3)).raises()
