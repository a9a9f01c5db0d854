"""Samples of max pooling with argmax, and with its window as inputs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphops.testing.interpreter import run_reference
from graphops.testing.samples.nn.convolution import CHANNELS_FIRST
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Graph, Operation, ops
from ops_registry.core import Array

_WINDOW = {"ksize": [1, 2, 3, 1], "strides": [1, 2, 1, 1], "padding": "SAME"}


def outputs_of(op: Any, images: Array, **attrs: Any) -> list[Array]:
    with Graph():
        return run_reference(op(images, **attrs), {})


@samples_for(ops.MaxPoolWithArgmax, ops.MaxPoolGradWithArgmax, ops.MaxPoolGradGradWithArgmax)
def with_argmax(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def sample(images: Array, **attrs: Any) -> Sample:
        if op is ops.MaxPoolWithArgmax:
            return Sample(input=images, **_WINDOW | attrs)
        pooled, argmax = outputs_of(ops.MaxPoolWithArgmax, images, **_WINDOW | attrs)
        grad = draw.array(*(pooled if op is ops.MaxPoolGradWithArgmax else images).shape, dtype=images.dtype)
        made = Sample(input=images, grad=grad, argmax=argmax, **_WINDOW | attrs)
        return made if op is ops.MaxPoolGradWithArgmax else made.unlike_tensorflow("it has no CPU kernel")

    yield (plain := sample(draw.array(2, 5, 4, 3)))
    yield sample(draw.array(2, 4, 5, 2, dtype="int32") // 4, padding="VALID", include_batch_in_index=True)
    yield plain.with_arguments(ksize=[1, 2, 3]).raises()
    if op is ops.MaxPoolWithArgmax:
        yield plain.with_arguments(Targmax=np.int32)
    else:
        yield plain.with_arguments(argmax=plain.arguments["argmax"][:, 1:]).raises()
        yield (
            plain.with_arguments(argmax=plain.arguments["argmax"] + 99).raises().unlike_tensorflow("it does not check")
        )


@samples_for(ops.MaxPoolV2, ops.MaxPoolGradV2, ops.MaxPoolGradGrad, ops.MaxPoolGradGradV2, ops.MaxPool3DGradGrad)
def maxima(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def sample(*shape: int, **attrs: Any) -> Sample:
        images = draw.array(*shape)
        if op is ops.MaxPoolV2:
            return Sample(input=images, **attrs)
        [pooled] = outputs_of(ops.MaxPool if images.ndim == 4 else ops.MaxPool3D, images, **attrs)
        grad = draw.array(*(pooled if op is ops.MaxPoolGradV2 else images).shape)
        return Sample(orig_input=images, orig_output=pooled, grad=grad, **attrs)

    if op is ops.MaxPool3DGradGrad:
        plain = sample(2, 3, 4, 3, 2, ksize=[1, 2, 3, 2, 1], strides=[1, 1, 2, 1, 1], padding="SAME")
    else:
        plain = sample(2, 5, 4, 3, **_WINDOW)
        first = sample(1, 2, 4, 5, ksize=[1, 1, 3, 2], strides=[1, 1, 1, 2], padding="VALID", data_format="NCHW")
        yield first.unlike_tensorflow(CHANNELS_FIRST)
    yield plain
    yield plain.with_arguments(ksize=[1, 2, 3]).raises()
