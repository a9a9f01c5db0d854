"""Separable resizing by area, by bicubic interpolation or with a named kernel.

Each is a weighted sum along one axis and then along the other, in float32.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import ClassVar, NamedTuple

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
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
    shapes,
)
from ops_registry.core.operation import settings_of
from ops_registry.image.resampling_weights import KERNELS, ResamplingMatrix, area_taps, cubic_taps, kernel_taps
from ops_registry.image.resizing import Resizing, T, sides_in, sides_of, spacing, with_sides

__all__ = ["ResizeArea", "ResizeBicubic", "ResizeBicubicGrad", "ScaleAndTranslate", "ScaleAndTranslateGrad"]


class AxisResampling(NamedTuple):
    """One pass of a separable resize: the weights that bring `axis` to `size`, and a factor for the results."""

    axis: int
    size: int
    taps: ResamplingMatrix
    factor: float = 1


class Resampling(Operation, registered=False):
    """Base of the separable resizes and their gradients: two passes over the first input, to the size of the second."""

    backward: ClassVar[bool] = False
    """Whether it is the adjoint of a resizing, whose original images are its second input."""

    def taps(self, axis: int, original: int, resized: int, *placement: Array) -> ResamplingMatrix:
        """Return the resizing's taps along an axis, given the values of any further inputs."""
        raise NotImplementedError

    def passes(self, given: Sequence[int], wanted: Sequence[int], *placement: Array) -> list[AxisResampling]:
        """Return what leads from one height and width to another."""
        sides = zip((1, 2), given, wanted, strict=True)
        with np.errstate(all="ignore"):
            if self.backward:
                return [
                    AxisResampling(axis, new, self.taps(axis, new, old, *placement).transposed())
                    for axis, old, new in sides
                ]
            return [AxisResampling(axis, new, self.taps(axis, old, new, *placement)) for axis, old, new in sides]

    def reference(self, images: Array, sides: Array, *placement: Array) -> Array:
        wanted, images = sides.shape[1:3] if self.backward else sides.tolist(), images.astype(np.float64)
        for axis, size, (targets, sources, weights), factor in self.passes(images.shape[1:3], wanted, *placement):
            lines = images.swapaxes(0, axis)
            total = np.zeros((size, *lines.shape[1:]))
            np.add.at(total, targets, lines[sources] * weights[:, None, None, None])
            images = total.swapaxes(0, axis) * factor
        return images


class ResizeArea(Resampling):
    """Area resize: each output pixel is the mean of the input over its area (`tf.image.resize` with `"area"`).

    `images` is `[batch, height, width, channels]`, and `size` is the new height and width. The output is float32.
    """

    images: Input = port(T, rank=4)
    size: Input = port(np.int32, rank=1, static=True)
    _: KW_ONLY
    align_corners: bool = False
    resized_images = output(np.float32)

    no_gradient = "TensorFlow has no op for it; ScaleAndTranslate with a box kernel is alike, and has one"

    def infer(self, images: Spec, size: Spec) -> Dims:
        return with_sides(images.dims, sides_in(size))

    def taps(self, axis: int, original: int, resized: int, *placement: Array) -> ResamplingMatrix:
        return area_taps(original, resized, spacing(original, resized, self.align_corners))

    def passes(self, given: Sequence[int], wanted: Sequence[int], *placement: Array) -> list[AxisResampling]:
        down, across = super().passes(given, wanted)
        height, width = (spacing(*sides, self.align_corners) for sides in zip(given, wanted, strict=True))
        return [across, down._replace(factor=float(1 / (height * width)))]


class Bicubic(Resizing, Resampling, registered=False):
    """Base of `ResizeBicubic` and its gradient."""

    def taps(self, axis: int, original: int, resized: int, *placement: Array) -> ResamplingMatrix:
        coordinates = self.coordinates(original, resized) - 0.5 * self.half_pixel_centers
        return cubic_taps(original, coordinates, self.half_pixel_centers)


class ResizeBicubic(Bicubic):
    """Bicubic resize of a batch of images, to float32 (`tf.image.resize` with `"bicubic"`).

    The ports and attrs are those of `ResizeBilinear`. It uses Keys's cubic kernel, with `a = -0.5` under
    `half_pixel_centers` and `a = -0.75` otherwise.
    """

    images: Input = port(T, rank=4)
    size: Input = port(np.int32, rank=1, static=True)
    resized_images = output(np.float32)

    def gradient(self, grad: Tensor) -> Gradients:
        single = ResizeBicubicGrad(grad, ops.Cast(self.images, DstT=np.float32), **settings_of(self))
        return {"images": ops.Cast(single, DstT=self.images.dtype)}


class ResizeBicubicGrad(Bicubic):
    """Gradient of `ResizeBicubic`. `original_image` gives only its shape and dtype."""

    grads: Input = port(np.float32, rank=4)
    original_image: Input = port(TypeVariable("T", dtypes.FLOATS - dtypes.HALVES), rank=4)
    output = output("T")

    backward = True

    def infer(self, grads: Spec, original_image: Spec) -> Dims:
        return self._with_sides(grads.dims, original_image.dims[1:3])

    def gradient(self, grad: Tensor) -> Gradients:
        return {"grads": ResizeBicubic(grad, sides_of(self.grads), **settings_of(self))}


class ScaleAndTranslateOp(Resampling, registered=False):
    """Base of `ScaleAndTranslate` and its gradient."""

    _: KW_ONLY
    kernel_type: str = attr(default="lanczos3", allowed=frozenset(KERNELS))
    antialias: bool = True

    def infer(self, images: Spec, sides: Spec, scale: Spec, translation: Spec) -> Dims:
        shapes.merge("the shapes of scale, of translation and of a pair", scale.shape, translation.shape, (2,))
        if not all(np.isfinite(spec.array).all() for spec in (scale, translation) if spec.has_value):
            raise InvalidArgumentError("scale and translation must be finite")
        if scale.has_value and scale.array.min() <= 0:
            raise InvalidArgumentError(f"scale must be positive, not {scale.array.tolist()}")
        return with_sides(images.dims, sides.dims[1:3] if self.backward else sides_in(sides))

    def taps(self, axis: int, original: int, resized: int, *placement: Array) -> ResamplingMatrix:
        scale, shift = (np.float32(pair[axis - 1]) for pair in placement)
        return kernel_taps(original, resized, scale, shift, self.kernel_type, self.antialias)


class ScaleAndTranslate(ScaleAndTranslateOp):
    """Scaling and translation of images with a resampling kernel, on which `tf.image.resize` runs to antialias.

    `images` is `[batch, height, width, channels]`, and the float32 output has the height and width `size`. `scale`,
    which is positive, and `translation` are `[y, x]`: a point `p` of the input lands at `p * scale + translation`.
    Output pixels that the input does not reach are zero. With `antialias`, the kernel is widened when shrinking. Only
    `images` gets a gradient.
    """

    images: Input = port(T, rank=4)
    size: Input = port(np.int32, rank=1, static=True)
    scale: Input = port(np.float32, rank=1, static=True)
    translation: Input = port(np.float32, rank=1, static=True)
    resized_images = output(np.float32)

    def gradient(self, grad: Tensor) -> Gradients:
        original = ops.Cast(self.images, DstT=np.float32)
        single = ScaleAndTranslateGrad(grad, original, self.scale, self.translation, **settings_of(self))
        return {"images": ops.Cast(single, DstT=self.images.dtype)}


class ScaleAndTranslateGrad(ScaleAndTranslateOp):
    """Gradient of `ScaleAndTranslate` with respect to its images. `original_image` gives only its shape."""

    grads: Input = port(TypeVariable("T", frozenset({"float32"})), rank=4)
    original_image: Input = port("T", rank=4)
    scale: Input = port(np.float32, rank=1, static=True)
    translation: Input = port(np.float32, rank=1, static=True)
    output = output("T")

    backward = True

    def gradient(self, grad: Tensor) -> Gradients:
        sides = sides_of(self.grads)
        return {"grads": ScaleAndTranslate(grad, sides, self.scale, self.translation, **settings_of(self))}
