"""Samples of CropAndResize and its gradients."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops
from ops_registry.core import Array

_ON_PIXELS = np.array([[0, 0, 1, 1], [1, 1, 0, 0], [0.5, 0.25, 0.5, 0.75], [-1, -0.5, 2, 1.5]], np.float32)


def _sample(op: type[Operation], draw: Draw, image: Array, boxes: Array, *crop_size: int) -> Sample:
    """Return the arguments by which any of the three ops refers to one cropping."""
    shared = Sample(boxes=boxes, box_ind=draw.within(0, len(image), len(boxes), dtype="int32"))
    grads = draw.array(len(boxes), *crop_size, image.shape[3], dtype="int8").astype(np.float32) / 8
    if op is ops.CropAndResize:
        return shared.with_arguments(image=image, crop_size=crop_size)
    if op is ops.CropAndResizeGradImage:
        return shared.with_arguments(grads=grads, image_size=image.shape, T=image.dtype)
    return shared.with_arguments(grads=grads, image=image)


@samples_for(ops.CropAndResize, ops.CropAndResizeGradImage, ops.CropAndResizeGradBoxes)
def cropping(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    image, boxes = draw.array(2, 6, 7, 3, scale=0.25), draw.within(-0.2, 1.2, 5, 4)
    typical = _sample(op, draw, image, boxes, 3, 4)
    on_pixels = _sample(op, draw, draw.array(2, 5, 3, 2), _ON_PIXELS, 5, 5).without_gradient("the points lie on kinks")
    yield typical
    yield on_pixels
    yield _sample(op, draw, draw.array(1, 4, 5, 19, scale=0.25), boxes, 1, 2)
    yield _sample(op, draw, draw.array(3, 1, 1, 2), boxes, 2, 1)
    yield _sample(op, draw, image, boxes[:0], 2, 2)
    for dtype in ("float16", "float64", *(["uint8", "int64"] if hasattr(op, "image") else [])):
        yield _sample(op, draw, draw.array(2, 4, 4, 9, dtype=dtype), _ON_PIXELS[2:] + 1 / 16, 3, 2)
    if op is not ops.CropAndResizeGradBoxes:
        yield typical.with_arguments(method="nearest")
        yield on_pixels.with_arguments(method="nearest")
    for index in (-1, 2):
        yield typical.with_arguments(box_ind=[0, 0, index, 0, 0]).raises()
    yield typical.with_arguments(box_ind=[0]).raises()
    yield typical.with_arguments(boxes=boxes[:, :3]).raises()
    yield _sample(op, draw, image, boxes, 0, 2).raises()
    yield _sample(op, draw, image[:, :0], boxes, 2, 2).raises()


@samples_for(ops.CropAndResize)
def edges(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    image = draw.array(1, 8, 14, 1)
    to_the_edge = np.hstack([draw.within(0, 1, 30, 2), np.ones((30, 2), np.float32)])
    sample = _sample(op, draw, image, to_the_edge, 7, 6).with_arguments(extrapolation_value=-7.5)
    yield sample.without_gradient("rounding decides whether the last point is inside")
    yield _sample(op, draw, image, np.array([[0, 0, np.nan, 1]], np.float32), 2, 2).raises()
