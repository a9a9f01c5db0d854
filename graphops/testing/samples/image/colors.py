"""Samples of colour spaces and adjustments."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops

_CORNERS = np.indices((3, 3, 3), np.float32).reshape(3, 3, 9).T / 2  # greys, black, and ties among the channels


@samples_for(ops.RGBToHSV, ops.HSVToRGB, ops.AdjustHue, ops.AdjustSaturation, ops.AdjustContrastv2)
def colors(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def sample(images: object, amount: float = 0.3) -> Sample:
        return Sample(images=images, **{port.name: amount for port in op.schema.inputs[1:]})

    yield sample(draw.within(0, 1, 2, 3, 4, 3))
    yield sample(draw.within(-1, 3, 4, 5, 3), -1.4 if op is ops.AdjustHue else 1.7)
    yield sample(_CORNERS).without_gradient("the colours lie on kinks")
    if op is ops.AdjustContrastv2:
        yield sample(draw.array(2, 3, 5, dtype="float16"))
    else:
        yield sample(draw.array(2, 2, 4)).raises()
    yield sample(draw.array(2, 3)).raises() if op.schema.inputs[1:] else sample(draw.within(0, 1, 3))
