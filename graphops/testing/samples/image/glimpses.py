"""Samples of the ops that cut a window out of each image."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.ExtractGlimpse, ops.ExtractGlimpseV2)
def glimpses(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    plain = Sample(input=draw.array(5, 7, 9, 2), size=[3, 4], noise="zero", uniform_noise=False)
    for centered, normalized in np.ndindex(2, 2):
        offsets = draw.within(-centered, 1, 5, 2) * (1 if normalized else 7)
        yield plain.with_arguments(offsets=offsets, centered=bool(centered), normalized=bool(normalized))
    yield plain.with_arguments(offsets=draw.array(4, 2)).raises()
    yield plain.with_arguments(offsets=draw.array(5, 2), uniform_noise=True).raises()
