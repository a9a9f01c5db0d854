"""Max pooling and average pooling in 2-D and 3-D, and their gradients. Padding counts in neither."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from math import prod
from typing import Any

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Input,
    IntsAttr,
    InvalidArgumentError,
    Operand,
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
from ops_registry.core.shapes import Key
from ops_registry.nn.window_indices import at_maxima
from ops_registry.nn.windows import ExplicitlyPadded, SlidingWindowOp, Volumetric, Windowed, placements

__all__ = [
    "AvgPool",
    "AvgPool3D",
    "AvgPool3DGrad",
    "AvgPoolGrad",
    "MaxPool",
    "MaxPool3D",
    "MaxPool3DGrad",
    "MaxPoolGrad",
]

T = TypeVariable("T", dtypes.FLOATS)
_SINGLES = dtypes.FLOATS - {"float64"}


class PoolWindows(SlidingWindowOp, registered=False):
    """Base of all ops over pooling windows, whose length along each axis is in `ksize`."""

    _: KW_ONLY
    ksize: IntsAttr = attr()
    output = output("T")

    def pooled_dims(self, images: Dims) -> Dims:
        """Return the shape that pooling gives. The channels are last."""
        lengths = self.spatial("ksize")
        places = self.places(images[1:-1], lengths)
        for size, count, length, padding in zip(images[1:-1], places, lengths, self.paddings(), strict=True):
            if max(padding) >= length or (count and size == 0):
                raise InvalidArgumentError(f"a window of length {length} would hold nothing but padding")
        return (images[0], *places, images[-1])

    def _regions(self, images: Array) -> Iterator[tuple[Key, Array]]:
        """Yield the key of each place in the output, and a view of the pixels that it pools."""
        for place, pixels, _ in placements(self.windows(images.shape[1:-1], self.spatial("ksize"))):
            yield place, images[pixels]


class Pooling(Windowed, PoolWindows, registered=False):
    """Base of the pools and pool gradients that have a `data_format`."""


def _flat(region: Array) -> Array:
    """Return `[batch, pixels, channels]`."""
    return region.reshape(len(region), prod(region.shape[1:-1]), region.shape[-1])


class Pool(Pooling, registered=False):
    """Base of the forward pools, which `combine` the pixels of each window, channel by channel."""

    def combine(self, pixels: Array) -> Any:
        """Reduce `[batch, pixels, channels]`, the contents of one window, along its second axis."""
        raise NotImplementedError

    def infer(self, images: Spec) -> Dims:
        return self.formatted(self.pooled_dims(self.image_dims(self.schema.inputs[0].name, images.shape)))

    def reference(self, input: Array) -> Array:
        images = self.pixels(input)
        pooled = np.empty(np.array(self.pooled_dims(images.shape)), images.dtype)
        for place, region in self._regions(images):
            pooled[place] = self.combine(_flat(region))
        return pooled.transpose(self.channels_back)


class MaximumPool(Pool, registered=False):
    """Base of 2-D and 3-D max pooling."""

    def combine(self, pixels: Array) -> Any:
        return pixels.max(1)


class MaxPool(ExplicitlyPadded, MaximumPool):
    """2-D max pooling: the maximum of each window of each channel (`tf.nn.max_pool2d`, PyTorch's `max_pool2d`).

    `input` is `[batch, height, width, channels]`, or `[batch, channels, height, width]` if `data_format` is `"NCHW"`.
    `ksize`, the window's size, and `strides` have an entry for each axis, in that order, such as `[1, 2, 2, 1]`.
    `padding` decides the output's size as in `Conv2D`, but a padded position is never the maximum, and no window may
    hold only padding. A NaN in a window is its maximum. The gradient goes to a window's first maximum.

    In NHWC it can pool over channels instead (maxout): `ksize` and `strides` are then both `[1, 1, 1, n]`, where `n`
    divides the number of channels. Ties then share the gradient.
    """

    input: Input = port(TypeVariable("T", dtypes.REALS - {"uint32", "uint64"}, np.float32))

    @property
    def _channel_window(self) -> int:
        return self.ksize[-1] if self.ksize and self.data_format == "NHWC" else 1

    def infer(self, images: Spec) -> Dims:
        if (length := self._channel_window) <= 1:
            return super().infer(images)
        *pixels, channels = self.image_dims("input", images.shape)
        if (
            not self.ksize == self.strides == (1, 1, 1, length)
            or self.padding == "EXPLICIT"
            or (channels or 0) % length
        ):
            raise InvalidArgumentError("windows across channels must cut each pixel into equal parts, with no padding")
        return *pixels, channels and channels // length

    def reference(self, input: Array) -> Array:
        if (length := self._channel_window) == 1:
            return super().reference(input)
        return np.asarray(input.reshape(*input.shape[:-1], input.shape[-1] // length, length).max(-1))

    def expand(self) -> Operand | None:
        if (length := self._channel_window) == 1:
            return None
        parts = ops.Reshape(self.input, [-1, length])
        return ops.Reshape(ops.Max(parts, 1), ops.Shape(self.input, out_type=np.int64) // self.ksize)

    def gradient(self, grad: Tensor) -> Gradients | None:
        if self._channel_window > 1:
            return None
        return {"input": MaxPoolGrad(self.input, self.output, grad, **settings_of(self))}


class MaxPool3D(Volumetric, MaximumPool):
    """3-D max pooling: the maximum of each window of each channel (`tf.nn.max_pool3d`, PyTorch's `max_pool3d`).

    `input` is `[batch, planes, height, width, channels]`, or has its channels second for `"NCDHW"`. `ksize` and
    `strides` have an entry for each axis, which is 1 for the batch and the channels. Padding and NaN are treated as in
    `MaxPool`.
    """

    input: Input = port(TypeVariable("T", _SINGLES))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": MaxPool3DGrad(self.input, self.output, grad, **settings_of(self))}


class AveragePool(Pool, registered=False):
    """Base of 2-D and 3-D average pooling."""

    def combine(self, pixels: Array) -> Any:
        return pixels.mean(1)


class AvgPool(AveragePool):
    """2-D average pooling: the mean of each window of each channel (`tf.nn.avg_pool2d`, PyTorch's `avg_pool2d`).

    `value` is `[batch, height, width, channels]`, or `[batch, channels, height, width]` if `data_format` is `"NCHW"`.
    `ksize`, the window's size, and `strides` have an entry for each axis, in that order, which is 1 for the batch and
    the channels. `padding` decides the output's size as in `Conv2D`. Padded positions do not count in a mean, as with
    PyTorch's `count_include_pad=False`.
    """

    value: Input = port(T)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"value": AvgPoolGrad(ops.Shape(self.value), grad, **settings_of(self))}


class AvgPool3D(Volumetric, AveragePool):
    """3-D average pooling: the mean of each window of each channel (`tf.nn.avg_pool3d`, PyTorch's `avg_pool3d`).

    The layouts and attrs are those of `MaxPool3D`. Padded positions do not count in a mean.
    """

    input: Input = port(T)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": AvgPool3DGrad(ops.Shape(self.input), grad, **settings_of(self))}


class MaximumPoolGrad(Pooling, registered=False):
    """Base of the max pooling gradients, which send each element of `grad` to the first maximum of its window."""

    orig_input: Input = port(TypeVariable("T", dtypes.REALS, np.float32))
    orig_output: Input = port("T")
    grad: Input = port("T")

    def infer(self, orig_input: Spec, orig_output: Spec, grad: Spec) -> Dims:
        images = self.image_dims("orig_input", orig_input.shape)
        pooled = self.pooled_dims(images)
        self.check_images("orig_output", orig_output, pooled)
        self.check_images("grad", grad, pooled)
        return self.formatted(images)

    def reference(self, orig_input: Array, orig_output: Array, grad: Array) -> Array:
        images, grads = self.pixels(orig_input), self.pixels(grad)
        result = np.zeros(images.shape, grads.dtype)
        for (place, region), (_, total) in zip(self._regions(images), self._regions(result), strict=True):
            pixels = _flat(region)
            chosen = np.arange(pixels.shape[1])[:, None] == pixels.argmax(1, keepdims=True)
            total += np.where(chosen, grads[place][:, None], 0).reshape(total.shape)
        return result.transpose(self.channels_back)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"grad": ops.Cast(at_maxima(self, self.orig_input, grad), DstT=self.grad.dtype)}


class MaxPoolGrad(ExplicitlyPadded, MaximumPoolGrad):
    """Gradient of `MaxPool`: each element of `grad` is added at the first maximum of its window of `orig_input`.

    `orig_output` must have the shape of `grad`, but its values are not read.
    """


class MaxPool3DGrad(Volumetric, MaximumPoolGrad):
    """Gradient of `MaxPool3D`: each element of `grad` is added at the first maximum of its window of `orig_input`."""

    orig_input: Input = port(TypeVariable("TInput", _SINGLES, np.float32))
    orig_output: Input = port("TInput")
    grad: Input = port(TypeVariable("T", _SINGLES, np.float32))


class AveragePoolGrad(Pooling, registered=False):
    """Base of the average pooling gradients, which share each element of `grad` among the pixels of its window."""

    orig_input_shape: Input = port(np.int32, rank=1, static=True)
    grad: Input = port(T)

    def infer(self, orig_input_shape: Spec, grad: Spec) -> Dims:
        sizes = None if orig_input_shape.size is None else shapes.checked(orig_input_shape.sizes)
        images = self.image_dims("orig_input_shape", sizes)
        self.check_images("grad", grad, self.pooled_dims(images))
        return self.formatted(images)

    def reference(self, orig_input_shape: Array, grad: Array) -> Array:
        grads, result = self.pixels(grad), self.pixels(np.zeros(orig_input_shape))
        for place, total in self._regions(result):
            total += np.expand_dims(grads[place], tuple(range(1, self.rank - 1))) / prod(total.shape[1:-1])
        return result.transpose(self.channels_back)


class AvgPoolGrad(AveragePoolGrad):
    """Gradient of `AvgPool` for an input of shape `orig_input_shape`: `grad`, shared equally within each window."""

    def gradient(self, grad: Tensor) -> Gradients:
        return {"grad": AvgPool(grad, **settings_of(self))}


class AvgPool3DGrad(Volumetric, AveragePoolGrad):
    """Gradient of `AvgPool3D` for an input of shape `orig_input_shape`: `grad`, shared equally within each window."""

    def gradient(self, grad: Tensor) -> Gradients:
        return {"grad": AvgPool3D(grad, **settings_of(self))}
