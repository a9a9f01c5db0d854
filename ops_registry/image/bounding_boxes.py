"""Drawing the outlines of boxes on images."""

from itertools import cycle

import numpy as np

from ops_registry.core import (
    Array,
    Dims,
    Input,
    InvalidArgumentError,
    Operation,
    Spec,
    TypeVariable,
    output,
    port,
    shapes,
)
from ops_registry.core.limits.interruptible import interruptible

__all__ = ["DrawBoundingBoxes", "DrawBoundingBoxesV2"]

_HALVES_OF_RGB = ("220", "002", "200", "020", "101", "110", "100", "001", "022", "202")  # TensorFlow's ten colours


def _outline(image: Array, box: Array, color: Array) -> None:
    height, width, _ = image.shape
    corners = box * np.array([height - 1, width - 1] * 2, box.dtype)
    if not np.isfinite(corners).all():
        return
    top, left, bottom, right = map(int, corners)
    if max(top, 0) <= bottom and max(left, 0) <= right:
        rows, columns = slice(max(top, 0), bottom + 1), slice(max(left, 0), right + 1)
        image[[row for row in (top, bottom) if 0 <= row < height], columns] = color
        image[rows, [column for column in (left, right) if 0 <= column < width]] = color


class DrawBoundingBoxes(Operation):
    """Drawing of bounding boxes: a copy of `images` with the outline of each box, in ten colours by turns.

    `images` is `[batch, height, width, channels]`, with 1, 3 or 4 channels, and `boxes` is `[batch, count, 4]`. A box
    is `[y1, x1, y2, x2]`, from 0 at the first pixel to 1 at the last. A flipped one is left out.
    """

    images: Input = port(TypeVariable("T", frozenset({"float16", "float32"}), np.float32), rank=4)
    boxes: Input = port(np.float32, rank=3)
    output = output("T")

    runs_in_numpy = "it makes pictures for people, with a few slices for each box"
    no_gradient = "it makes pictures for people, and TensorFlow defines none either"

    def infer(self, images: Spec, boxes: Spec, *colors: Spec) -> Dims:
        batch, height, width, channels = images.dims
        shapes.merge("the shape of boxes and [batch, ?, 4]", boxes.dims, (batch, None, 4))
        if channels not in (1, 3, 4, None):
            raise InvalidArgumentError(f"images must have 1, 3 or 4 channels, not {channels}")
        if colors and (given := colors[0].dims[1]) is not None and given < (channels or 0):
            raise InvalidArgumentError(f"colors must have the {channels} channels of images, not {given}")
        return batch, height, width, channels

    def reference(self, images: Array, boxes: Array, colors: Array | None = None) -> Array:
        drawn, channels = images.copy(), images.shape[3]
        if colors is None or not colors.size:
            usual = np.array([[*map(int, digits), 2] for digits in _HALVES_OF_RGB]) / 2
            colors = usual if channels > 1 else np.ones((1, 1))
        for image, own in zip(drawn, boxes, strict=True):
            for box, color in interruptible(zip(own, cycle(colors), strict=False)):
                _outline(image, box, color[:channels])
        return drawn


class DrawBoundingBoxesV2(DrawBoundingBoxes):
    """Drawing of bounding boxes in given colours (`tf.image.draw_bounding_boxes`); see `DrawBoundingBoxes`.

    The boxes take the rows of `colors` by turns, or the default colours if it is empty.
    """

    colors: Input = port(np.float32, rank=2)
