"""Samples of the other spellings of the convolutions."""

from collections.abc import Iterator

from graphops.testing.samples.nn.convolution import CHANNELS_FIRST
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.Conv)
def general(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    planar = Sample(
        input=draw.array(2, 2, 4, 5, 3), filter=draw.array(2, 3, 3, 4), strides=[1, 2, 1, 1], padding="SAME"
    )
    yield (planar := planar.with_arguments(batch_dims=2))
    yield planar.with_arguments(filter=draw.array(2, 2, 1, 6), groups=3).unlike_tensorflow(
        "its CPU kernel takes no groups"
    )
    yield planar.with_arguments(padding="EXPLICIT", explicit_paddings=[0, 0, 1, 2, 0, 1, 0, 0])
    yield (solid := planar.with_arguments(batch_dims=1, filter=draw.array(2, 2, 2, 3, 2), strides=[1] * 5))
    first = solid.with_arguments(filter=draw.array(2, 2, 2, 2, 3), data_format="CHANNELS_FIRST")
    yield first.unlike_tensorflow(CHANNELS_FIRST)
    yield planar.with_arguments(groups=2).raises()
    yield planar.with_arguments(batch_dims=1).raises()


@samples_for(ops.Conv2DBackpropInputV2, ops.Conv2DBackpropFilterV2)
def by_example(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    arrays = {"input": draw.array(2, 5, 4, 3), "filter": draw.array(2, 3, 3, 2), "out_backprop": draw.array(2, 3, 4, 2)}
    sample = Sample(**arrays, strides=[1, 2, 1, 1], padding="SAME").unlike_tensorflow("it has no CPU kernel")
    yield sample
    yield sample.with_arguments(padding="VALID").raises()


@samples_for(ops.FusedPadConv2D, ops.FusedResizeAndPadConv2D)
def mirrored(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    sample = Sample(
        input=draw.array(1, 4, 5, 3), paddings=[[0, 0], [1, 2], [2, 0], [0, 0]], filter=draw.array(3, 2, 3, 4)
    )
    sample = sample.with_arguments(mode="REFLECT", strides=[1, 1, 2, 1], padding="VALID")
    if op is ops.FusedResizeAndPadConv2D:
        sample = sample.with_arguments(size=[7, 4])
        yield sample.with_arguments(resize_align_corners=True)
    yield sample
    yield sample.with_arguments(input=draw.array(2, 4, 5, 3)).unlike_tensorflow("only its first image is right")
    yield sample.with_arguments(mode="SYMMETRIC", padding="SAME")
    yield sample.with_arguments(filter=draw.array(3, 2, 2, 4)).raises()
