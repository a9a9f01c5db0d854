"""Crop-and-resize, which cuts boxes out of images and resamples them to one size, and its gradients.

Images are `[batch, height, width, channels]`. A box is `[y1, x1, y2, x2]`, where 0 is the centre of
the first pixel and 1 that of the last. It may be flipped, and may reach outside its image.
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import NamedTuple

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    DTypeAttr,
    Gradients,
    Input,
    InvalidArgumentError,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    attr,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.core.limits.interruptible import interruptible
from ops_registry.image.detection import box_count

__all__ = ["CropAndResize", "CropAndResizeGradBoxes", "CropAndResizeGradImage"]

_FLOATS = dtypes.FLOATS - {"bfloat16"}
_METHODS = frozenset({"bilinear", "nearest"})
_NO_SECOND_DERIVATIVE = "it is itself a gradient, and TensorFlow defines none for it either"
T = TypeVariable("T", _FLOATS | dtypes.SIGNED | {"uint8", "uint16"})


class _Axis(NamedTuple):
    """How one axis of a crop reads one axis of an image. Points outside the image have no weights."""

    inside: Array
    weights: Array  # [points, pixels]
    slopes: Array  # [2, points, pixels]: the derivatives of the weights by the two ends of the box


def _axis(ends: Array, pixels: int, points: int, method: str) -> _Axis:
    # Rounding decides whether a point on the edge is inside, so this keeps TensorFlow's precision and order.
    (low, high), last = ends, pixels - 1
    if points > 1:
        positions = low * last + np.arange(points, dtype=ends.dtype) * ((high - low) * last / (points - 1))
    else:
        positions = np.array([(low + high) * (last / 2)])
    inside = (positions >= 0) & (positions <= last)
    positions = np.where(inside, precise(positions), -2)[:, None]
    if method == "nearest":
        positions = np.floor(positions + 0.5)
    grid, progress = np.arange(pixels), np.linspace(0, 1, points) if points > 1 else np.array([0.5])
    rises = (grid == np.ceil(positions)) * 1.0 - (grid == np.floor(positions))
    slopes = last * np.stack([1 - progress, progress])[..., None] * rises
    return _Axis(inside, np.maximum(0, 1 - abs(positions - grid)), slopes)


def _each_box(
    boxes: Array, box_ind: Array, image: tuple[int, ...], crop: tuple[int, ...], method: str
) -> Iterator[tuple[int, int, _Axis, _Axis]]:
    """Yield the number of each box, that of its image, and its rows and columns."""
    for number, (box, source) in interruptible(enumerate(zip(boxes, box_ind, strict=True))):
        if not (0 <= source < image[0] and np.isfinite(box).all()):
            raise InvalidArgumentError(bad_box(image[0]).format(number))
        yield number, source, _axis(box[::2], image[1], crop[1], method), _axis(box[1::2], image[2], crop[2], method)


def bad_box(batch: int) -> str:
    """Return the message for a box that cannot be cropped, with a gap for its number."""
    return f"box {{}} must have finite corners, and a box_ind within [0, {batch})"


def _checked(image: Dims, crops: Dims) -> tuple[Dims, Dims]:
    """Return the shapes of the images and of the crops, once they are known to suit each other."""
    for what, dims in (("image", image), ("crop", crops)):
        if any(size is not None and size <= 0 for size in dims[1:3]):
            raise InvalidArgumentError(f"the {what} height and width must be positive, not {shapes.show(dims[1:3])}")
    channels = shapes.merge_size("the channels of the image and of grads", image[3], crops[3])
    return (*image[:3], channels), (*crops[:3], channels)


def _sizes(spec: Spec, name: str, count: int) -> Dims:
    shapes.merge_size(f"the length of {name} and {count}", spec.size, count)
    return (None,) * count if spec.value is None else spec.sizes


class CropAndResize(Operation):
    """Crop-and-resize: cuts boxes out of images, and resamples each to one size (`tf.image.crop_and_resize`).

    It is the region-of-interest (RoI) pooling of detection models. `image` is `[batch, height, width, channels]`,
    `boxes` is `[count, 4]`, and `box_ind` gives each box's image. The output is float32,
    `[count, *crop_size, channels]`.

    A box is `[y1, x1, y2, x2]`, where 0 is the centre of the first pixel and 1 that of the last. It is sampled by
    `method` at evenly spaced points from corner to corner, or at its centre along an axis of size 1. It may be flipped,
    and points outside the image get `extrapolation_value`.
    """

    image: Input = port(T, rank=4)
    boxes: Input = port(np.float32, rank=2)
    box_ind: Input = port(np.int32, rank=1)
    crop_size: Input = port(np.int32, rank=1, static=True)
    _: KW_ONLY
    method: str = attr(default="bilinear", allowed=_METHODS)
    extrapolation_value: float = 0.0
    crops = output(np.float32)

    def infer(self, image: Spec, boxes: Spec, box_ind: Spec, crop_size: Spec) -> Dims:
        return _checked(image.dims, (box_count(boxes, box_ind), *_sizes(crop_size, "crop_size", 2), None))[1]

    def reference(self, image: Array, boxes: Array, box_ind: Array, crop_size: Array) -> Array:
        crops = np.empty((len(boxes), *crop_size, image.shape[3]))
        for number, source, rows, columns in _each_box(boxes, box_ind, image.shape, crops.shape, self.method):
            crop = np.einsum("yh,xw,hwc->yxc", rows.weights, columns.weights, precise(image[source]), optimize=True)
            crops[number] = np.where(np.outer(rows.inside, columns.inside)[..., None], crop, self.extrapolation_value)
        return crops

    def gradient(self, crops: Tensor) -> Gradients:
        image, boxes, box_ind, _ = self.input_tensors
        smooth = self.method == "bilinear"
        by_boxes = CropAndResizeGradBoxes(crops, image, boxes, box_ind) if smooth else ops.ZerosLike(boxes)
        if not dtypes.is_in(image.dtype, _FLOATS):
            return {"boxes": by_boxes}
        by_image = CropAndResizeGradImage(crops, boxes, box_ind, ops.Shape(image), T=image.dtype, method=self.method)
        return {"image": by_image, "boxes": by_boxes}


class CropAndResizeGradImage(Operation):
    """Gradient of `CropAndResize` with respect to an image of shape `image_size`, summed in single precision."""

    grads: Input = port(np.float32, rank=4)
    boxes: Input = port(np.float32, rank=2)
    box_ind: Input = port(np.int32, rank=1)
    image_size: Input = port(np.int32, rank=1, static=True)
    _: KW_ONLY
    T: DTypeAttr = attr(allowed=_FLOATS)
    method: str = attr(default="bilinear", allowed=_METHODS)
    output = output("T")

    no_gradient = _NO_SECOND_DERIVATIVE

    def infer(self, grads: Spec, boxes: Spec, box_ind: Spec, image_size: Spec) -> Dims:
        box_count(boxes, box_ind, grads)
        return _checked(_sizes(image_size, "image_size", 4), grads.dims)[0]

    def reference(self, grads: Array, boxes: Array, box_ind: Array, image_size: Array) -> Array:
        image = np.zeros(image_size)
        for number, source, rows, columns in _each_box(boxes, box_ind, image.shape, grads.shape, self.method):
            image[source] += np.einsum("yh,xw,yxc->hwc", rows.weights, columns.weights, precise(grads[number]))
        return image


class CropAndResizeGradBoxes(Operation):
    """Gradient of a bilinear `CropAndResize` with respect to `boxes`. A point exactly on a pixel adds nothing."""

    grads: Input = port(np.float32, rank=4)
    image: Input = port(T, rank=4)
    boxes: Input = port(np.float32, rank=2)
    box_ind: Input = port(np.int32, rank=1)
    _: KW_ONLY
    method: str = attr(default="bilinear", allowed=frozenset({"bilinear"}))
    output = output(np.float32)

    no_gradient = _NO_SECOND_DERIVATIVE

    def infer(self, grads: Spec, image: Spec, boxes: Spec, box_ind: Spec) -> Dims:
        _checked(image.dims, grads.dims)
        return (box_count(boxes, box_ind, grads), 4)

    def reference(self, grads: Array, image: Array, boxes: Array, box_ind: Array) -> Array:
        result = np.empty(boxes.shape)
        for number, source, rows, columns in _each_box(boxes, box_ind, image.shape, grads.shape, self.method):
            products = np.einsum("yxc,hwc->yxhw", precise(grads[number]), precise(image[source]))
            result[number, ::2] = np.einsum("eyh,xw,yxhw->e", rows.slopes, columns.weights, products)
            result[number, 1::2] = np.einsum("yh,exw,yxhw->e", rows.weights, columns.slopes, products)
        return result
