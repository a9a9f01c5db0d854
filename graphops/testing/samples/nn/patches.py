"""Samples of the patches of windows."""

from collections.abc import Iterator

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.ExtractImagePatches)
def image_patches(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    window = {"ksizes": [1, 2, 3, 1], "strides": [1, 2, 1, 1], "rates": [1, 1, 2, 1]}
    yield (padded := Sample(images=draw.array(2, 5, 6, 3), padding="SAME", **window))
    yield Sample(images=draw.array(1, 5, 7, 2, dtype="int32"), padding="VALID", **window)
    yield padded.with_arguments(ksizes=[1, 2, 3]).raises()
    yield padded.with_arguments(rates=[1, 9, 1, 1], padding="VALID").raises()


@samples_for(ops.ExtractVolumePatches)
def volume_patches(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    window = {"ksizes": [1, 2, 3, 2, 1], "strides": [1, 1, 2, 3, 1]}
    yield (padded := Sample(input=draw.array(2, 3, 4, 4, 2), padding="SAME", **window))
    yield Sample(input=draw.array(1, 3, 5, 5, 1, dtype="int32"), padding="VALID", **window)
    yield padded.with_arguments(ksizes=[1, 1, 1, 3, 1], strides=[1, 3, 4, 4, 1])
    yield padded.with_arguments(strides=[2, 1, 1, 1, 1]).raises()
