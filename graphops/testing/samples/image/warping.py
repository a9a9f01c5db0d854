"""Samples of projective transforms."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.ImageProjectiveTransformV2, ops.ImageProjectiveTransformV3)
def warping(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    transforms = draw.array(2, 8) * np.array([2, 2, 6, 2, 2, 6, 0.01, 0.01], np.float32)
    plain = Sample(images=draw.array(2, 5, 6, 3, scale=0.3), transforms=transforms, output_shape=[7, 4])
    plain = plain.with_arguments(interpolation="BILINEAR", **{"fill_value": 2.5} if hasattr(op, "fill_value") else {})
    for fill_mode, interpolation in zip(("CONSTANT", "NEAREST", "REFLECT", "WRAP"), cycle(["BILINEAR", "NEAREST"])):
        yield plain.with_arguments(fill_mode=fill_mode, interpolation=interpolation)
    halfway = [[1, 0, -0.5, 0, 1, 0.5, 0, -0.25]]  # and one row is infinitely far
    for interpolation in ("BILINEAR", "NEAREST"):
        whole = draw.array(2, 5, 6, 1, dtype="uint8")
        yield plain.with_arguments(images=whole, transforms=halfway, interpolation=interpolation)
    yield plain.with_arguments(transforms=transforms[:, :6]).raises()
    yield plain.with_arguments(output_shape=[0, 4]).raises()
