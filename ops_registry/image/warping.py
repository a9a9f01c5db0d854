"""Projective transforms of images, which rotate, shear and shift them."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry.core import (
    Array,
    Dims,
    Input,
    InvalidArgumentError,
    Operation,
    Spec,
    TypeVariable,
    attr,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.core.limits.interruptible import interruptible
from ops_registry.image.resizing import sides_in

__all__ = ["ImageProjectiveTransformV2", "ImageProjectiveTransformV3"]

_NO_FILL = np.zeros((), np.float32)


def _brought_inside(points: Array, size: int, fill_mode: str) -> Array:
    """Return where the points read one axis. The periods are TensorFlow's, whose WRAP counts them one pixel short."""
    if fill_mode == "CONSTANT":
        return points
    if fill_mode == "WRAP":
        periods = np.trunc(points / max(size - 1, 1)) - (points < 0)
        points = np.where((points < 0) | (points > size - 1), points - size * periods, points)
    elif fill_mode == "REFLECT":
        rest = np.fmod(points, 2 * size)
        points = np.select(
            [rest < -size, points < 0, rest >= size], [rest + 2 * size, -rest - 1, 2 * size - rest - 1], rest
        )
    return points.clip(0, size - 1)


def _read(image: Array, y: Array, x: Array, fill_value: Array) -> Array:
    """Return the pixels at whole coordinates, which may lie outside."""
    inside = (y >= 0) & (y < image.shape[0]) & (x >= 0) & (x < image.shape[1])
    pixels = np.full((*inside.shape, image.shape[2]), fill_value, image.dtype)
    pixels[inside] = image[y[inside].astype(np.intp), x[inside].astype(np.intp)]
    return pixels


class ImageProjectiveTransformV2(Operation):
    """Projective transform (homography, perspective warp) of images, which can rotate, shear, zoom and shift them.

    `images` is `[batch, height, width, channels]`, and `output_shape` is the new height and width. `transforms` has a
    row `[a, b, c, d, e, f, g, h]` for each image, or one for all. It maps the output to the input: pixel `(x, y)` is
    read at `(a x + b y + c, d x + e y + f) / (g x + h y + 1)`, computed in float32. `fill_mode` says what lies outside
    the input; for `"CONSTANT"` it is zero.
    """

    images: Input = port(TypeVariable("dtype", dtypes.FLOATS | dtypes.INDICES | {"uint8"}), rank=4)
    transforms: Input = port(np.float32, rank=2)
    output_shape: Input = port(np.int32, rank=1, static=True)
    _: KW_ONLY
    interpolation: str = attr(allowed=frozenset({"NEAREST", "BILINEAR"}))
    fill_mode: str = attr(default="CONSTANT", allowed=frozenset({"CONSTANT", "NEAREST", "REFLECT", "WRAP"}))
    transformed_images = output("dtype")

    runs_in_numpy = "it augments training images, with a few gathers for each"
    no_gradient = "it augments training images, and TensorFlow's is only the inverse transform, not the derivative"

    def infer(self, images: Spec, transforms: Spec, output_shape: Spec, *fill_value: Spec) -> Dims:
        (count, columns), sides = transforms.dims, sides_in(output_shape)
        if not shapes.compatible((None if count == 1 else count, columns), (images.dims[0], 8)):
            raise InvalidArgumentError("transforms must have 8 columns, and one row or a row for each image")
        if 0 in sides:
            raise InvalidArgumentError(f"output_shape must be positive, not {shapes.show(sides)}")
        return images.dims[0], *sides, images.dims[3]

    def reference(self, images: Array, transforms: Array, output_shape: Array, fill_value: Array = _NO_FILL) -> Array:
        warped = np.empty((len(images), *output_shape, images.shape[3]), images.dtype)
        rows, columns = np.indices(output_shape.tolist(), np.float32)
        fill_value, each = fill_value.astype(images.dtype), np.broadcast_to(transforms, (len(images), 8))
        for result, image, (a, b, c, d, e, f, g, h) in interruptible(zip(warped, images, each, strict=True)):
            depth = g * columns + h * rows + 1
            y = _brought_inside((d * columns + e * rows + f) / depth, image.shape[0], self.fill_mode)
            x = _brought_inside((a * columns + b * rows + c) / depth, image.shape[1], self.fill_mode)
            result[...] = np.where(depth[..., None] == 0, fill_value, self._interpolated(image, y, x, fill_value))
        return warped

    def _interpolated(self, image: Array, y: Array, x: Array, fill_value: Array) -> Array:
        if self.interpolation == "NEAREST":
            y, x = (np.trunc(precise(points) + np.copysign(0.5, points)) for points in (y, x))
            return _read(image, y, x, fill_value)
        top, left = np.floor(y), np.floor(x)

        def along(row: Array) -> Array:
            first, second = (_read(image, row, column, fill_value).astype(np.float32) for column in (left, left + 1))
            return np.asarray((left + 1 - x)[..., None] * first + (x - left)[..., None] * second)

        return np.asarray((top + 1 - y)[..., None] * along(top) + (y - top)[..., None] * along(top + 1), image.dtype)


class ImageProjectiveTransformV3(ImageProjectiveTransformV2):
    """Projective transform of images: `ImageProjectiveTransformV2`, with `fill_value` in place of zero."""

    fill_value: Input = port(np.float32, rank=0)
