"""2-D, 3-D and depthwise convolutions, and their gradients with respect to the input and to the filter.

Each op has two bases. Its role (`Convolution`, `InputBackprop` or `FilterBackprop`) gives its ports and its meaning,
and its family (2-D, 3-D or depthwise) gives its attrs. The three roles are the derivatives of one trilinear form, so
each one's gradients are the other two.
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
    """Base of the convolutions and their gradients, with a filter of shape `[*window, depth, out_channels]`.

    An input with several times `depth` channels makes a grouped convolution: the input channels and the output channels
    are split into that many groups, and each group is convolved separately.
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
    """The forward convolution: the dot product of `filter`, not flipped, with each window of `input`."""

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
    """A convolution's gradient with respect to an input of shape `input_sizes`: the transposed convolution."""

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
    """A convolution's gradient with respect to a filter of shape `filter_sizes`."""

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
    """The attrs that `Conv2D` and its two gradients share."""

    _: KW_ONLY
    use_cudnn_on_gpu: bool = True

    @staticmethod
    def family() -> tuple[Any, Any, Any]:
        return Conv2D, Conv2DBackpropInput, Conv2DBackpropFilter


class Conv2D(Conv2DFamily, Convolution):
    """2-D convolution (cross-correlation) of a batch of images with a filter (`tf.nn.conv2d`, PyTorch's `conv2d`).

    - `input` is `[batch, height, width, channels]`, or `[batch, channels, height, width]` if `data_format` is `"NCHW"`.
      The output has the same layout.
    - `filter` is `[filter_height, filter_width, depth, out_channels]` in both layouts. PyTorch's weights become this by
      the permutation `[2, 3, 1, 0]`.
    - `strides` and `dilations` have an entry for each axis of `input`, in its order, which is 1 for the batch and the
      channels.

    The filter is not flipped. With `x` as the input, channels last and padded with zeros:

    ```text
    output[n, i, j, k] = sum over p, q and c of
        x[n, i * stride_h + p * dilation_h, j * stride_w + q * dilation_w, c] * filter[p, q, c, k]
    ```

    Along each spatial axis a window spans `(filter_size - 1) * dilation + 1` pixels, and `padding` decides the output's
    size:

    - `"VALID"` pads nothing, and gives `(size - span) // stride + 1`.
    - `"SAME"` gives `ceil(size / stride)`. It pads both ends evenly, and puts an odd pixel at the far end.
    - `"EXPLICIT"` is `"VALID"` after padding by `explicit_paddings`: eight numbers, before and after each axis of
      `input`, which are 0 for the batch and the channels.

    If `channels` is a multiple of `depth`, this is a grouped convolution with `channels // depth` groups, which must
    divide `out_channels`. `use_cudnn_on_gpu` has no effect.
    """

    input: Input = port(T_OR_INT32)


class Conv2DBackpropInput(Conv2DFamily, InputBackprop):
    """Transposed 2-D convolution: the gradient of `Conv2D` with respect to its input (`tf.nn.conv2d_transpose`).

    It is also called deconvolution, and is PyTorch's `conv_transpose2d`. `filter` and the attrs are those of the
    forward convolution, and `out_backprop` has the shape of that op's output. `input_sizes` is the shape of the result,
    in the order of `data_format`, or only its height and width.
    """

    filter: Input = port(T_OR_INT32)


class Conv2DBackpropFilter(Conv2DFamily, FilterBackprop):
    """Gradient of the 2-D convolution `Conv2D` with respect to its filter, whose shape is `filter_sizes`.

    `input` and the attrs are those of the forward convolution, and `out_backprop` is the gradient of its output.
    """


class Conv3DFamily(Volumetric, Convolutional, registered=False):
    """The attrs that `Conv3D` and its two gradients share."""

    _: KW_ONLY
    dilations: IntsAttr = attr(default=(1, 1, 1, 1, 1))

    @staticmethod
    def family() -> tuple[Any, Any, Any]:
        return Conv3D, Conv3DBackpropInputV2, Conv3DBackpropFilterV2


class Conv3D(Conv3DFamily, Convolution):
    """3-D convolution (cross-correlation) of a batch of volumes with a filter (`tf.nn.conv3d`, PyTorch's `conv3d`).

    `input` is `[batch, planes, height, width, channels]`, or has its channels second if `data_format` is `"NCDHW"`.
    `filter` is `[planes, height, width, depth, out_channels]`. `strides` and `dilations` have five entries, in the
    order of the input's axes. They, the paddings `"SAME"` and `"VALID"`, and groups work as in `Conv2D`.
    """


class Conv3DBackpropInputV2(Conv3DFamily, InputBackprop):
    """Transposed 3-D convolution: the gradient of `Conv3D` with respect to its input (`tf.nn.conv3d_transpose`).

    `input_sizes` is the shape of the result. `filter` and the attrs are those of the forward convolution, and
    `out_backprop` has the shape of that op's output.
    """

    input_sizes: Input = port(index_type("Tshape"), rank=1, static=True)


class Conv3DBackpropFilterV2(Conv3DFamily, FilterBackprop):
    """Gradient of the 3-D convolution `Conv3D` with respect to its filter, whose shape is `filter_sizes`."""


class DepthwiseFamily(ExplicitlyPadded, Convolutional, registered=False):
    """What the depthwise convolution and its two gradients share: each input channel is a group of its own."""

    allows_no_outputs = False

    @staticmethod
    def family() -> tuple[Any, Any, Any]:
        return DepthwiseConv2dNative, DepthwiseConv2dNativeBackpropInput, DepthwiseConv2dNativeBackpropFilter

    def output_channels(self, channels: shapes.Size, depth: shapes.Size, outputs: shapes.Size) -> shapes.Size:
        return shapes.product([shapes.merge_size("the channels of the input and the filter", channels, depth), outputs])

    def by_group(self, filter: Array, channels: int) -> Array:
        return filter[..., None, :, :]


class DepthwiseConv2dNative(DepthwiseFamily, Convolution):
    """Depthwise 2-D convolution, which convolves each channel with filters of its own (`tf.nn.depthwise_conv2d`).

    `filter` is `[height, width, channels, multiplier]`. The output has `channels * multiplier` channels, and channel
    `c * multiplier + m` is input channel `c` convolved with `filter[:, :, c, m]`. This is PyTorch's `conv2d` with
    `groups=channels`. Layouts, strides, dilations and padding work as in `Conv2D`.
    """


class DepthwiseConv2dNativeBackpropInput(DepthwiseFamily, InputBackprop):
    """Gradient of the depthwise convolution `DepthwiseConv2dNative` with respect to an input of shape `input_sizes`."""


class DepthwiseConv2dNativeBackpropFilter(DepthwiseFamily, FilterBackprop):
    """Gradient of the depthwise convolution `DepthwiseConv2dNative` for a filter of shape `filter_sizes`."""
