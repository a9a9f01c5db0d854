"""Bilinear and nearest-neighbour resizing, their gradients, and the coordinates that `resampling` shares."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Input,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.core.operation import settings_of

__all__ = ["ResizeBilinear", "ResizeBilinearGrad", "ResizeNearestNeighbor", "ResizeNearestNeighborGrad"]

T = TypeVariable("T", dtypes.REALS - {"uint32", "uint64"})
_HALF = np.float32(0.5)
_MAX_SIDE = 2**24  # Beyond it, float32 cannot tell neighbouring pixels apart.


class Resizing(Operation, registered=False):
    """Base of the resizes and their gradients, which maps the pixels of resized images to those of the originals.

    `align_corners` matches the centres of the corner pixels, and `half_pixel_centers` their outer edges.
    Coordinates are float32, as in TensorFlow, since their rounding decides which pixel is taken.
    """

    _: KW_ONLY
    align_corners: bool = False
    half_pixel_centers: bool = False

    def nearest(self, original: int, resized: int) -> Array:
        """Return the original pixel that each resized one copies, along one axis."""
        coordinates = self.coordinates(original, resized).astype(np.float64)
        return np.minimum((coordinates + 0.5 * self.align_corners).astype(np.int64), original - 1)

    def neighbors(self, original: int, resized: int) -> tuple[Array, Array, Array]:
        """Return the two original pixels around each resized one along one axis, and the weight of the second."""
        coordinates = self.coordinates(original, resized) - _HALF * self.half_pixel_centers
        low, high = (np.clip(side(coordinates).astype(np.int64), 0, original - 1) for side in (np.floor, np.ceil))
        return low, high, coordinates - np.floor(coordinates)

    def coordinates(self, original: int, resized: int) -> Array:
        """Return where each resized pixel lies along one axis of the original."""
        scale = spacing(original, resized, self.align_corners)
        return np.asarray((np.arange(resized).astype(np.float32) + _HALF * self.half_pixel_centers) * scale)

    def _with_sides(self, images: Dims, sides: Dims) -> Dims:
        if self.align_corners and self.half_pixel_centers:
            raise InvalidArgumentError("align_corners and half_pixel_centers exclude each other")
        return with_sides(images, sides)

    def infer(self, images: Spec, size: Spec) -> Dims:
        return self._with_sides(images.dims, sides_in(size))


def spacing(original: int, resized: int, align_corners: bool) -> np.float32:
    """Return the distance between resized pixels, in original ones."""
    ends = int(align_corners and min(original, resized) > 1)
    return np.float32(original - ends) / np.float32(resized - ends)


def sides_in(size: Spec) -> Dims:
    """Return the height and the width that an input holds."""
    shapes.merge_size("the length of size and the number of spatial axes", size.dims[0], 2)
    return (None, None) if size.size is None else size.sizes


def with_sides(images: Dims, sides: Dims) -> Dims:
    """Return the shape of `images` with another height and width."""
    if any(side is not None and not 0 < side <= _MAX_SIDE for side in (*images[1:3], *sides)):
        given = f"{shapes.show(images[1:3])} and {shapes.show(sides)}"
        raise InvalidArgumentError(f"heights and widths must be in [1, {_MAX_SIDE}], but are {given}")
    return images[0], *sides, images[3]


def sides_of(images: Tensor) -> Operand:
    return ops.Shape(images).output[1:3]


def _along(axis: int, weights: Array) -> Array:
    return precise(weights).reshape(-1, *[1] * (3 - axis))


def _spread(grads: Array, axis: int, pixels: Array, size: int) -> Array:
    """Scatter-add `grads` at `pixels` along an axis, which is the adjoint of `np.take(images, pixels, axis)`."""
    total = np.zeros((*grads.shape[:axis], size, *grads.shape[axis + 1 :]), grads.dtype)
    np.add.at(total.swapaxes(0, axis), pixels, grads.swapaxes(0, axis))
    return total


class ResizeBilinear(Resizing):
    """Bilinear resize of a batch of images (`tf.image.resize`, PyTorch's `interpolate` with `"bilinear"`).

    `images` is `[batch, height, width, channels]`, and `size` is the new height and width. The output is float32, and
    is not antialiased. Along each axis, output pixel `i` reads the input at:

    - `(i + 0.5) * old / new - 0.5` with `half_pixel_centers`, as TensorFlow 2 and PyTorch do by default;
    - `i * (old - 1) / (new - 1)` with `align_corners`, which matches the centres of the corner pixels;
    - `i * old / new` with neither, as TensorFlow 1 does by default.

    The two attrs exclude each other. A position beyond the edge reads the edge.
    """

    images: Input = port(T, rank=4)
    size: Input = port(np.int32, rank=1, static=True)
    resized_images = output(np.float32)

    def reference(self, images: Array, size: Array) -> Array:
        images = images.astype(np.float64)
        if images.shape[1:3] == tuple(size):  # Interpolation would turn infinities into NaN.
            return images
        for axis in (2, 1):
            low, high, weights = self.neighbors(images.shape[axis], size[axis - 1])
            first, second = images.take(low, axis), images.take(high, axis)
            images = first + (second - first) * _along(axis, weights)
        return images

    def gradient(self, grad: Tensor) -> Gradients:
        return {"images": ResizeBilinearGrad(grad, self.images, **settings_of(self))}


class ResizeBilinearGrad(Resizing):
    """Gradient of `ResizeBilinear`, summed in float32. `original_image` gives only its shape and dtype."""

    grads: Input = port(np.float32, rank=4)
    original_image: Input = port(TypeVariable("T", dtypes.FLOATS), rank=4)
    output = output("T")

    def infer(self, grads: Spec, original_image: Spec) -> Dims:
        return self._with_sides(grads.dims, original_image.dims[1:3])

    def reference(self, grads: Array, original_image: Array) -> Array:
        grads = precise(grads)
        for axis in (1, 2):
            size = original_image.shape[axis]
            low, high, weights = self.neighbors(size, grads.shape[axis])
            share = _along(axis, weights)
            grads = _spread(grads * (1 - share), axis, low, size) + _spread(grads * share, axis, high, size)
        return grads

    def gradient(self, grad: Tensor) -> Gradients:
        return {"grads": ResizeBilinear(grad, sides_of(self.grads), **settings_of(self))}


class ResizeNearestNeighbor(Resizing):
    """Nearest-neighbour resize of a batch of images, in their own dtype (`tf.image.resize` with `"nearest"`).

    The ports and attrs are those of `ResizeBilinear`. Along each axis, output pixel `i` copies the input pixel
    `floor(i * old / new)`, or `floor((i + 0.5) * old / new)` with `half_pixel_centers`, or
    `round(i * (old - 1) / (new - 1))` with `align_corners`.
    """

    images: Input = port(T, rank=4)
    size: Input = port(np.int32, rank=1, static=True)
    resized_images = output(T)

    def reference(self, images: Array, size: Array) -> Array:
        rows, columns = map(self.nearest, images.shape[1:3], size)
        return images.take(rows, 1).take(columns, 2)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"images": ResizeNearestNeighborGrad(grad, sides_of(self.images), **settings_of(self))}


class ResizeNearestNeighborGrad(Resizing):
    """Gradient of `ResizeNearestNeighbor`, for original images whose height and width are `size`."""

    grads: Input = port(TypeVariable("T", dtypes.FLOATS | {"int8", "uint8", "int32"}), rank=4)
    size: Input = port(np.int32, rank=1, static=True)
    output = output("T")

    def reference(self, grads: Array, size: Array) -> Array:
        rows, columns = map(self.nearest, size, grads.shape[1:3])
        return _spread(_spread(precise(grads), 1, rows, size[0]), 2, columns, size[1])

    def gradient(self, grad: Tensor) -> Gradients:
        return {"grads": ResizeNearestNeighbor(grad, sides_of(self.grads), **settings_of(self))}
