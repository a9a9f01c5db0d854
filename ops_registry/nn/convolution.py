"""Convolutions, and their gradients for the input and for the filter.

Each op combines a role, which gives its ports and its meaning, with a family, which gives its attrs.
The three roles are the derivatives of one trilinear form, so each one's gradients are the other two.
"""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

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
    index_type,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.core.operation import settings_of
from ops_registry.nn.windows import ExplicitlyPadded, Volumetric, Windowed, placements

__all__ = [
    "Conv2D",
    "Conv2DBackpropFilter",
    "Conv2DBackpropInput",
    "Conv3D",
    "Conv3DBackpropFilterV2",
    "Conv3DBackpropInputV2",
    "DepthwiseConv2dNative",
    "DepthwiseConv2dNativeBackpropFilter",
    "DepthwiseConv2dNativeBackpropInput",
]

T = TypeVariable("T", dtypes.FLOATS)
T_OR_INT32 = TypeVariable("T", dtypes.FLOATS | {"int32"})


class Convolutional(Windowed, registered=False):
    """An op that relates images, a filter of shape `[*taps, depth, outputs]`, and their convolution.

    Images with several times `depth` channels are cut into groups, each with its share of the outputs.
    """

    _: KW_ONLY
    dilations: IntsAttr = attr(default=(1, 1, 1, 1))
    output = output("T")

    allows_no_outputs: ClassVar[bool] = True
    """Whether the filter's last axis may be empty. No other axis may."""

    @staticmethod
    def family() -> tuple[Any, Any, Any]:
        """Return the classes of the convolution, of its gradient for the input, and of that for the filter."""
        raise NotImplementedError

    def output_channels(self, channels: shapes.Size, depth: shapes.Size, outputs: shapes.Size) -> shapes.Size:
        """Check the channels of the images against the last two sizes of the filter."""
        if channels is not None and depth is not None:
            if channels % depth or not channels:
                raise InvalidArgumentError(f"{channels} input channels are no multiple of the filter's depth, {depth}")
            if outputs is not None and outputs % (groups := channels // depth):
                raise InvalidArgumentError(f"{outputs} output channels cannot be shared among {groups} groups")
        return outputs

    def by_group(self, filter: Array, channels: int) -> Array:
        """Return a view of the filter as `[*taps, depth, groups, outputs of a group]`."""
        return _split_last(filter, channels // filter.shape[-2])

    def convolved_dims(self, images: Dims, filter: Dims) -> Dims:
        """Return the shape of the convolution. The channels are last."""
        if 0 in (filter[:-1] if self.allows_no_outputs else filter):
            raise InvalidArgumentError(f"the filter must not be empty, but has shape {shapes.show(filter)}")
        return (images[0], *self.places(images[1:-1], filter[:-2]), self.output_channels(images[-1], *filter[-2:]))

    def _contract(self, result: int, images: Array, filter: Array, convolved: Array) -> None:
        """Add to one of three arrays, whose channels are last, the contraction of the other two."""
        windows = self.windows(images.shape[1:-1], filter.shape[:-2])
        weights = self.by_group(filter, images.shape[-1])
        images, convolved = (_split_last(array, weights.shape[-2]) for array in (images, convolved))
        taps = "xyz"[: len(windows)]
        for place, pixels, used in placements(windows):
            terms = [(f"n{taps}gd", images[pixels]), (f"{taps}dgo", weights[used]), ("ngo", convolved[place])]
            labels, total = terms.pop(result)
            total += np.einsum(f"{terms[0][0]},{terms[1][0]}->{labels}", terms[0][1], terms[1][1])

    def _convolve(self, images: Tensor, filter: Tensor) -> Operand:
        built: Operand = self.family()[0](images, filter, **settings_of(self))
        return built

    def _input_gradient(self, images: Tensor, filter: Tensor, grad: Tensor) -> Operand:
        built: Operand = self.family()[1](ops.Shape(images), filter, grad, **settings_of(self))
        return built

    def _filter_gradient(self, images: Tensor, filter: Tensor, grad: Tensor) -> Operand:
        built: Operand = self.family()[2](images, ops.Shape(filter), grad, **settings_of(self))
        return built


def _split_last(array: Array, groups: int) -> Array:
    return array.reshape(*array.shape[:-1], groups, array.shape[-1] // groups)


class Convolution(Convolutional, registered=False):
    """The sums of the products of `filter` with each window of `input`. The filter is not flipped."""

    input: Input = port(T)
    filter: Input = port("T")

    def infer(self, input: Spec, filter: Spec, *derived: Spec) -> Dims:
        images = self.image_dims("input", input.shape)
        return self.formatted(self.convolved_dims(images, self.ranked("filter", filter.shape)))

    def reference(self, input: Array, filter: Array) -> Array:
        images = self.pixels(input)
        convolved = np.zeros(np.array(self.convolved_dims(images.shape, filter.shape)), images.dtype)
        self._contract(2, images, precise(filter), convolved)
        return convolved.transpose(self.channels_back)

    def gradient(self, grad: Tensor) -> Gradients:
        operands = self.input, self.filter, grad
        return {"input": self._input_gradient(*operands), "filter": self._filter_gradient(*operands)}


class InputBackprop(Convolutional, registered=False):
    """A convolution's gradient for an input of shape `input_sizes`: the transposed convolution."""

    input_sizes: Input = port(np.int32, rank=1, static=True)
    filter: Input = port(T)
    out_backprop: Input = port("T")

    def infer(self, input_sizes: Spec, filter: Spec, out_backprop: Spec, *derived: Spec) -> Dims:
        taps = self.ranked("filter", filter.shape)
        sizes = None if input_sizes.size is None else shapes.checked(input_sizes.sizes)
        if sizes is not None and len(sizes) == self.rank - 2:  # Only the spatial sizes are given.
            images = (self.image_dims("out_backprop", out_backprop.shape)[0], *sizes, taps[-2])
        else:
            images = self.image_dims("input_sizes", sizes)
        self.check_images("out_backprop", out_backprop, self.convolved_dims(images, taps))
        return self.formatted(images)

    def reference(self, input_sizes: Array, filter: Array, out_backprop: Array) -> Array:
        shape = self.infer(*(Spec(array.dtype, array.shape, array) for array in (input_sizes, filter, out_backprop)))
        images = self.pixels(np.zeros(np.array(shape), filter.dtype)).copy()
        self._contract(0, images, precise(filter), self.pixels(out_backprop))
        return images.transpose(self.channels_back)

    def gradient(self, grad: Tensor) -> Gradients:
        return {
            "filter": self._filter_gradient(grad, self.filter, self.out_backprop),
            "out_backprop": self._convolve(grad, self.filter),
        }


class FilterBackprop(Convolutional, registered=False):
    """A convolution's gradient for a filter of shape `filter_sizes`."""

    input: Input = port(T)
    filter_sizes: Input = port(np.int32, rank=1, static=True)
    out_backprop: Input = port("T")

    def infer(self, input: Spec, filter_sizes: Spec, out_backprop: Spec) -> Dims:
        taps = self.ranked("filter_sizes", None if filter_sizes.size is None else shapes.checked(filter_sizes.sizes))
        images = self.image_dims("input", input.shape)
        self.check_images("out_backprop", out_backprop, self.convolved_dims(images, taps))
        return taps

    def reference(self, input: Array, filter_sizes: Array, out_backprop: Array) -> Array:
        filter = np.zeros(filter_sizes)
        self._contract(1, self.pixels(input), filter, self.pixels(out_backprop))
        return filter

    def gradient(self, grad: Tensor) -> Gradients:
        return {
            "input": self._input_gradient(self.input, grad, self.out_backprop),
            "out_backprop": self._convolve(self.input, grad),
        }


class Conv2DFamily(ExplicitlyPadded, Convolutional, registered=False):
    _: KW_ONLY
    use_cudnn_on_gpu: bool = True

    @staticmethod
    def family() -> tuple[Any, Any, Any]:
        return Conv2D, Conv2DBackpropInput, Conv2DBackpropFilter


class Conv2D(Conv2DFamily, Convolution):
    """The convolution of images with a filter of shape `[height, width, depth, outputs]`."""

    input: Input = port(T_OR_INT32)


class Conv2DBackpropInput(Conv2DFamily, InputBackprop):
    """The gradient of Conv2D for its input: the transposed convolution."""

    filter: Input = port(T_OR_INT32)


class Conv2DBackpropFilter(Conv2DFamily, FilterBackprop):
    """The gradient of Conv2D for its filter."""


class Conv3DFamily(Volumetric, Convolutional, registered=False):
    _: KW_ONLY
    dilations: IntsAttr = attr(default=(1, 1, 1, 1, 1))

    @staticmethod
    def family() -> tuple[Any, Any, Any]:
        return Conv3D, Conv3DBackpropInputV2, Conv3DBackpropFilterV2


class Conv3D(Conv3DFamily, Convolution):
    """The convolution of volumes with a filter of shape `[planes, height, width, depth, outputs]`."""


class Conv3DBackpropInputV2(Conv3DFamily, InputBackprop):
    """The gradient of Conv3D for its input: the transposed convolution."""

    input_sizes: Input = port(index_type("Tshape"), rank=1, static=True)


class Conv3DBackpropFilterV2(Conv3DFamily, FilterBackprop):
    """The gradient of Conv3D for its filter."""


class DepthwiseFamily(ExplicitlyPadded, Convolutional, registered=False):
    """Each channel is a group of its own, and the filter is `[*taps, channels, outputs of a channel]`."""

    allows_no_outputs = False

    @staticmethod
    def family() -> tuple[Any, Any, Any]:
        return DepthwiseConv2dNative, DepthwiseConv2dNativeBackpropInput, DepthwiseConv2dNativeBackpropFilter

    def output_channels(self, channels: shapes.Size, depth: shapes.Size, outputs: shapes.Size) -> shapes.Size:
        return shapes.product([shapes.merge_size("the channels of the input and the filter", channels, depth), outputs])

    def by_group(self, filter: Array, channels: int) -> Array:
        return filter[..., None, :, :]


class DepthwiseConv2dNative(DepthwiseFamily, Convolution):
    """The convolution of each channel apart, with a filter of shape `[height, width, channels, multiplier]`."""


class DepthwiseConv2dNativeBackpropInput(DepthwiseFamily, InputBackprop):
    """The gradient of DepthwiseConv2dNative for its input."""


class DepthwiseConv2dNativeBackpropFilter(DepthwiseFamily, FilterBackprop):
    """The gradient of DepthwiseConv2dNative for its filter."""
