"""Samples of colour spaces, of adjustments and of drawing."""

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


@samples_for(ops.DrawBoundingBoxes, ops.DrawBoundingBoxesV2)
def drawing(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def sample(channels: int, colors: int = 3) -> Sample:
        corners = draw.within(-0.4, 1.1, 2, 13, 2)
        boxes = np.concatenate([corners, corners + draw.within(-0.1, 0.7, 2, 13, 2)], -1)
        palette = {"colors": draw.array(colors, 4)} if op is ops.DrawBoundingBoxesV2 else {}
        return Sample(images=draw.array(2, 12, 15, channels), boxes=boxes, **palette)

    yield from (sample(1), sample(3), sample(4, colors=0))
    yield sample(2).raises()
    yield sample(3).with_arguments(boxes=draw.array(1, 2, 4)).raises()
    if op is ops.DrawBoundingBoxesV2:
        yield sample(3).with_arguments(colors=draw.array(2, 2)).raises()
