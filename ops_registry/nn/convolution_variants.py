"""Generic, fused and alternative forms of the convolutions, which expand into those of `convolution`."""

from dataclasses import KW_ONLY
from math import prod
from typing import Any

import numpy as np

from ops_registry import ops
from ops_registry.array.padding import MirrorPad
from ops_registry.array.shaping import sizes_of
from ops_registry.core import (
    Array,
    Dims,
    Input,
    IntsAttr,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    TypeVariable,
    UnimplementedError,
    attr,
    dtypes,
    output,
    port,
    shapes,
)
from ops_registry.core.operation import detached, settings_of
from ops_registry.image.resizing import ResizeBilinear
from ops_registry.nn.convolution import (
    T_OR_INT32,
    Conv2D,
    Conv2DBackpropFilter,
    Conv2DBackpropInput,
    Conv2DFamily,
    Conv3D,
    T,
)

__all__ = ["Conv", "Conv2DBackpropFilterV2", "Conv2DBackpropInputV2", "FusedPadConv2D", "FusedResizeAndPadConv2D"]


class Conv(Operation):
    """2-D or 3-D convolution (cross-correlation) with any number of batch axes.

    It is `Conv2D` if `strides` has four entries, and `Conv3D` if it has five: the batch axes count as one there, as in
    `dilations` and `explicit_paddings`. `input` has `batch_dims` batch axes, and `data_format` says whether its
    channels come before or after the spatial axes. `filter` is `[*window, channels // groups, out_channels]`. Empty
    `dilations` are all 1.
    """

    input: Input = port(T_OR_INT32)
    filter: Input = port("T")
    _: KW_ONLY
    strides: IntsAttr = attr()
    padding: str = attr(allowed=frozenset({"SAME", "VALID", "EXPLICIT"}))
    explicit_paddings: IntsAttr = attr(default=())
    data_format: str = attr(default="CHANNELS_LAST", allowed=frozenset({"CHANNELS_FIRST", "CHANNELS_LAST"}))
    dilations: IntsAttr = attr(default=())
    batch_dims: int = 1
    groups: int = 1
    output = output("T")

    def _usual(self) -> Any:
        """Return the convolution with one batch axis."""
        if (rank := len(self.strides)) not in (4, 5):
            raise InvalidArgumentError(f"strides must describe 4 or 5 axes, not {rank}")
        spatial = "DHW"[5 - rank :]
        axes = f"N{spatial}C" if self.data_format == "CHANNELS_LAST" else f"NC{spatial}"
        settings = settings_of(self) | {"data_format": axes, "dilations": self.dilations or (1,) * rank}
        return detached(Conv2D if rank == 4 else Conv3D, **settings)

    def infer(self, input: Spec, filter: Spec) -> Dims:
        usual, batch = self._usual(), input.dims[: self.batch_dims]
        if self.batch_dims < 0 or input.rank != self.batch_dims + usual.rank - 1:
            raise InvalidArgumentError(f"input must have {self.batch_dims} batch axes and {usual.rank - 1} others")
        images = Spec(input.dtype, (None, *input.dims[self.batch_dims :]))
        channels, depth = usual.image_dims("input", images.shape)[-1], usual.ranked("filter", filter.shape)[-2]
        shapes.merge_size("the channels and groups times the filter's depth", channels, depth and depth * self.groups)
        return (*batch, *usual.infer(images, filter)[1:])

    def reference(self, input: Array, filter: Array) -> Array:
        batch = input.shape[: self.batch_dims]
        convolved: Array = self._usual().reference(input.reshape(prod(batch), *input.shape[len(batch) :]), filter)
        return convolved.reshape(*batch, *convolved.shape[1:])

    def expand(self) -> Operand:
        usual, sizes = self._usual(), sizes_of(self.input)
        batch, settings = sizes[: self.batch_dims], settings_of(usual)
        images: Operand = ops.Reshape(
            self.input, [ops.Prod(batch, 0), *(sizes[axis] for axis in range(1 - usual.rank, 0))]
        )
        if self.padding == "EXPLICIT":  # Conv3D has no such padding, and Conv2D takes it back in.
            images = ops.Pad(images, np.reshape(self.explicit_paddings, (-1, 2)))
            settings = {name: value for name, value in settings.items() if name != "explicit_paddings"}
            settings["padding"] = "VALID"
        if usual.rank == 5 and self.input.dtype == np.int32:
            raise UnimplementedError("a convolution of int32 over three axes is not supported")
        convolved = type(usual)(images, self.filter, **settings)
        return ops.Reshape(convolved, ops.ConcatV2([batch, sizes_of(convolved)[1:]], 0))


class BackpropWithTensorShape(Conv2DFamily, registered=False):
    """Base of the gradients of `Conv2D` that take a tensor of the result's shape, in place of that shape."""

    input: Input = port(T, rank=4)
    filter: Input = port("T", rank=4)
    out_backprop: Input = port("T", rank=4)

    def check(self, input: Spec, filter: Spec, out_backprop: Spec) -> None:
        self.check_images(
            "out_backprop", out_backprop, self.convolved_dims(self.image_dims("input", input.shape), filter.dims)
        )


class Conv2DBackpropInputV2(BackpropWithTensorShape):
    """Transposed 2-D convolution: `Conv2DBackpropInput`, with the shape of `input` as its `input_sizes`."""

    input: Input = port(T_OR_INT32, rank=4)

    def infer(self, input: Spec, filter: Spec, out_backprop: Spec) -> Dims:
        self.check(input, filter, out_backprop)
        return input.dims

    def reference(self, input: Array, filter: Array, out_backprop: Array) -> Array:
        return detached(Conv2DBackpropInput, **self.attrs).reference(np.array(input.shape), filter, out_backprop)

    def expand(self) -> Operand:
        return self._input_gradient(*self.input_tensors)


class Conv2DBackpropFilterV2(BackpropWithTensorShape):
    """Gradient of `Conv2D` for its filter: `Conv2DBackpropFilter`, with the shape of `filter` as `filter_sizes`."""

    def infer(self, input: Spec, filter: Spec, out_backprop: Spec) -> Dims:
        self.check(input, filter, out_backprop)
        return filter.dims

    def reference(self, input: Array, filter: Array, out_backprop: Array) -> Array:
        return detached(Conv2DBackpropFilter, **self.attrs).reference(input, np.array(filter.shape), out_backprop)

    def expand(self) -> Operand:
        return self._filter_gradient(*self.input_tensors)


class MirrorPadConvolution(Operation, registered=False):
    """Base of the ops that TensorFlow's `optimize_for_inference` makes of a `MirrorPad` and the `Conv2D` after it."""

    _: KW_ONLY
    mode: str = attr(allowed=frozenset({"REFLECT", "SYMMETRIC"}))
    strides: IntsAttr = attr()
    padding: str = attr(allowed=frozenset({"SAME", "VALID"}))
    output = output("T")

    def infer(self, input: Spec, *others: Spec) -> Dims:
        paddings, filter = others
        padded = Spec(input.dtype, detached(MirrorPad, **self.attrs).infer(input, paddings))
        return detached(Conv2D, **self.attrs).infer(padded, filter)

    def reference(self, input: Array, *others: Array) -> Array:
        paddings, filter = others
        padded = detached(MirrorPad, **self.attrs).reference(input, paddings)
        return detached(Conv2D, **self.attrs).reference(padded, filter)

    def convolved(self, images: Operand) -> Operand:
        paddings, filter = self.input_tensors[-2:]
        return Conv2D(MirrorPad(images, paddings, mode=self.mode), filter, strides=self.strides, padding=self.padding)


class FusedPadConv2D(MirrorPadConvolution):
    """2-D convolution of mirror-padded images: `MirrorPad` by `paddings` and `mode`, and then `Conv2D` in NHWC."""

    input: Input = port(T, rank=4)
    paddings: Input = port(np.int32, rank=2, static=True)
    filter: Input = port(T, rank=4)

    def expand(self) -> Operand:
        return self.convolved(self.input)


class FusedResizeAndPadConv2D(MirrorPadConvolution):
    """2-D convolution of resized, mirror-padded images: `ResizeBilinear` to `size`, `MirrorPad`, then `Conv2D`."""

    input: Input = port(TypeVariable("T", dtypes.FLOATS - {"bfloat16"}), rank=4)
    size: Input = port(np.int32, rank=1, static=True)
    paddings: Input = port(np.int32, rank=2, static=True)
    filter: Input = port("T", rank=4)
    _: KW_ONLY
    resize_align_corners: bool = False

    def infer(self, input: Spec, *others: Spec) -> Dims:
        resized = detached(ResizeBilinear, align_corners=self.resize_align_corners).infer(input, others[0])
        return super().infer(Spec(input.dtype, resized), *others[1:])

    def reference(self, input: Array, *others: Array) -> Array:
        resized = detached(ResizeBilinear, align_corners=self.resize_align_corners).reference(input, others[0])
        return super().reference(resized, *others[1:])

    def expand(self) -> Operand:
        resized = ResizeBilinear(self.input, self.size, align_corners=self.resize_align_corners)
        return self.convolved(ops.Cast(resized, DstT=self.input.dtype))
