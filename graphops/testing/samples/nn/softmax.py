"""Samples of softmax, and of the losses built on it."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops

_EXTREMES = np.array([[1e4, 1e4 - 1, -1e4], [0, -np.inf, 1], [0, np.nan, 1], [-np.inf] * 3], np.float32)


@samples_for(ops.Softmax, ops.LogSoftmax)
def softmax(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(logits=draw.array(draw.size(), 2, draw.size(17, 99), scale=4))
    yield Sample(logits=draw.array(5, dtype="float64"))
    yield Sample(logits=draw.array(3, 20, dtype="float16" if op is ops.Softmax else "bfloat16"))
    yield Sample(logits=draw.array(3, 1))
    yield Sample(logits=draw.array(2, 19, draw.size(2, 32), scale=4))
    yield Sample(logits=_EXTREMES)
    yield Sample(logits=draw.array()).raises()


@samples_for(ops.LogSoftmax)
def millions(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(logits=draw.array(2_000_000)).unlike_tensorflow("it adds in float32, and drifts")


@samples_for(ops.SoftmaxCrossEntropyWithLogits)
def cross_entropy(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(features=draw.array(4, 19, scale=40), labels=np.eye(4, 19, dtype=np.float32))
    for features, labels in (((3, 5), (3, 5)), ((5,), (3, 5)), ((3, 1), (1, 5)), ((3, 5), (3, 1))):
        yield Sample(features=draw.array(*features, dtype="float64"), labels=draw.within(0, 1, *labels, dtype=float))
    yield Sample(features=_EXTREMES, labels=np.eye(4, 3, dtype=np.float32))
    yield Sample(features=draw.array(3), labels=draw.array(3)).raises()
    yield Sample(features=draw.array(2, 3), labels=draw.array(2, 4)).raises()


@samples_for(ops.SparseSoftmaxCrossEntropyWithLogits)
def sparse_cross_entropy(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(features=draw.array(4, 37, scale=40), labels=draw.within(0, 37, 4, dtype="int32"))
    for dtype in ("float64", "float16"):
        yield Sample(features=draw.array(5, 3, dtype=dtype), labels=draw.within(0, 3, 5, dtype="int64"))
    yield Sample(features=_EXTREMES, labels=[2, 0, 0, 1])
    for labels in ([0, 3], [-1, 0], [0]):
        yield Sample(features=draw.array(2, 3), labels=labels).raises()
    yield Sample(features=draw.array(0, 0), labels=np.zeros(0, np.int32)).raises()
