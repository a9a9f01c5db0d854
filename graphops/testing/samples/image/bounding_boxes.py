"""Samples of drawing boxes."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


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
