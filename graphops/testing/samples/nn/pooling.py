"""Samples of the pools. The gradient ops take theirs from the pool's."""

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from graphops.testing.interpreter import run_reference
from graphops.testing.samples.nn.convolution import CHANNELS_FIRST
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Graph, Operation, ops
from ops_registry.core import Array, dtypes
from ops_registry.nn.pooling import MaximumPoolGrad, Pool


def _distinct(draw: Draw, *shape: int, dtype: str = "float32") -> Array:
    """Return values with no ties within a channel, in any float type while there are at most 256 pixels."""
    pixels = prod(shape[:-1])
    ranks = draw.rng.random((pixels, shape[-1])).argsort(0)
    return np.asarray((ranks.reshape(shape) - pixels // 2) / 32).astype(dtypes.as_dtype(dtype))


def _sample(op: type[Operation], draw: Draw, images: Array, ksize: list[int], **attrs: Any) -> Sample:
    """Return the sample of `op` that belongs to pooling these images."""
    attrs = {"ksize": ksize, "strides": [1] * len(ksize), "padding": "SAME"} | attrs
    if issubclass(op, Pool):
        return Sample(**{op.schema.inputs[0].name: images}, **attrs)
    with Graph():
        [pooled] = run_reference([getattr(ops, op.type.removesuffix("Grad"))(images, **attrs).output], {})
    grad = draw.array(*pooled.shape, dtype=images.dtype, scale=0.3)
    if issubclass(op, MaximumPoolGrad):
        return Sample(orig_input=images, orig_output=pooled, grad=grad, **attrs)
    return Sample(orig_input_shape=images.shape, grad=grad, **attrs)


@samples_for(ops.MaxPool, ops.MaxPoolGrad, ops.AvgPool, ops.AvgPoolGrad)
def planar(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    shape, ksize = (2, draw.size(5, 7), draw.size(5, 7), 3), [1, draw.size(2, 3), draw.size(2, 4), 1]
    yield (plain := _sample(op, draw, _distinct(draw, *shape), ksize))
    yield _sample(op, draw, _distinct(draw, *shape, dtype="float64"), ksize, strides=[1, 2, 3, 1], padding="VALID")
    yield _sample(op, draw, _distinct(draw, *shape, dtype="float16"), ksize, strides=[1, 3, 2, 1])
    yield _sample(op, draw, _distinct(draw, 1, 3, 4, 37), [1, 9, 2, 1])
    first = _sample(op, draw, draw.array(*shape), [1, 1, 3, 2], strides=[1, 1, 2, 1], data_format="NCHW")
    yield first.unlike_tensorflow(CHANNELS_FIRST)
    yield plain.with_arguments(ksize=[1, 2, 2]).raises()
    yield plain.with_arguments(ksize=[1, 2, 2, 3]).raises()
    yield plain.with_arguments(strides=[2, 1, 1, 1]).raises()


@samples_for(ops.MaxPool, ops.MaxPoolGrad)
def maxima(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    ksize, images = [1, 3, 2, 1], draw.array(2, 4, 5, 3)
    yield (padded := _sample(op, draw, images, ksize, padding="EXPLICIT", explicit_paddings=[0, 0, 2, 1, 0, 1, 0, 0]))
    yield padded.with_arguments(explicit_paddings=[0, 0, 3, 0, 0, 1, 0, 0]).raises()
    yield _sample(op, draw, draw.array(2, 4, 5, 3, dtype="int8" if op is ops.MaxPool else "uint16"), ksize)
    yield _sample(op, draw, np.sign(images), ksize).without_gradient("it has ties")
    special = np.array([1, np.nan, 2, -np.inf, -np.inf, np.inf], np.float32).reshape(1, 1, 6, 1)
    yield _sample(op, draw, special, ksize).unlike_tensorflow("its kernels differ on NaN, and make -inf finite")


@samples_for(ops.MaxPool)
def across_channels(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield (sample := _sample(op, draw, draw.array(2, 3, 4, 6), [1, 1, 1, 3], strides=[1, 1, 1, 3]))
    yield sample.with_arguments(input=draw.array(2, 3, 4, 5)).raises()


@samples_for(ops.MaxPool3D, ops.MaxPool3DGrad, ops.AvgPool3D, ops.AvgPool3DGrad)
def volumetric(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    shape, ksize = (2, 3, 4, 5, 2), [1, 2, draw.size(1, 3), draw.size(2, 3), 1]
    yield (plain := _sample(op, draw, _distinct(draw, *shape), ksize, strides=[1, 1, 2, 1, 1]))
    yield _sample(op, draw, _distinct(draw, 1, 3, 4, 5, 19), ksize, strides=[1, 2, 1, 2, 1], padding="VALID")
    yield _sample(op, draw, _distinct(draw, *shape, dtype="bfloat16"), ksize, strides=[1, 2, 2, 2, 1])
    yield _sample(op, draw, draw.array(*shape), [1, 1, 2, 3, 2], data_format="NCDHW").unlike_tensorflow(CHANNELS_FIRST)
    yield plain.with_arguments(ksize=[1, 2, 2, 1]).raises()
