"""Greyscale morphological dilation and its gradients."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from ops_registry import ops
from ops_registry.array.shaping import sizes_of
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
    precise,
    shapes,
)
from ops_registry.core.operation import settings_of
from ops_registry.core.shapes import Key
from ops_registry.nn.window_indices import WindowIndices, summed_at
from ops_registry.nn.windows import SlidingWindowOp, placements

__all__ = ["Dilation2D", "Dilation2DBackpropFilter", "Dilation2DBackpropInput"]


class DilationOp(SlidingWindowOp, registered=False):
    """Base of `Dilation2D` and its gradients: the sum of each pixel of a window and its element of the filter."""

    input: Input = port(TypeVariable("T", dtypes.REALS), rank=4)
    filter: Input = port("T", rank=3)
    _: KW_ONLY
    rates: IntsAttr = attr()

    @property
    def lowest(self) -> Array:
        """What a window gives if it holds only padding."""
        dtype = self.input.dtype
        with np.errstate(over="ignore"):
            lowest = np.iinfo(dtype).min if dtype.kind in "iu" else np.nextafter(*np.array([-np.inf, 0], dtype))
        return np.array(lowest, dtype)

    def dilated_dims(self, input: Spec, filter: Spec) -> Dims:
        if 0 in filter.dims[:2]:
            raise InvalidArgumentError(f"the filter must have taps, but has shape {shapes.show(filter.dims)}")
        channels = shapes.merge_size("the channels of input and filter", input.dims[3], filter.dims[2])
        return (input.dims[0], *self.places(input.dims[1:3], filter.dims[:2]), channels)

    def sums(self, input: Array, filter: Array) -> Iterator[tuple[Key, Key, Key, Array]]:
        """Yield the keys of each place, of its pixels and of its taps, and the sums of those two."""
        for place, pixels, taps in placements(self.windows(input.shape[1:3], filter.shape[:2])):
            yield place, pixels, taps, np.fmax(precise(input[pixels]) + precise(filter[taps]), precise(self.lowest))

    def built_sums(self) -> tuple[WindowIndices, Tensor]:
        """Return `[batch, height, width, taps, channels]`, which is `lowest` on padding and for NaN."""
        lengths = sizes_of(self.filter)
        windows = WindowIndices(self, self.input, [lengths[0], lengths[1]])
        sums = windows.patches() + ops.Reshape(self.filter, [windows.taps, windows.channels])
        return windows, ops.SelectV2(windows.inside[..., None] & (sums > self.lowest), sums, self.lowest).output


class Dilation2D(DilationOp):
    """Greyscale morphological dilation of a batch of images (`tf.nn.dilation2d`).

    It is a depthwise convolution with a maximum in place of the sum, and sums in place of the products: each output is
    the largest `pixel + filter element` in its window, channel by channel. Padding and NaN are skipped.

    `input` is `[batch, height, width, channels]`, and `filter` is `[height, width, channels]`. `strides` and `rates`,
    the spacing of the filter's elements, are `[1, rows, columns, 1]`.
    """

    output = output("T")

    infer = DilationOp.dilated_dims

    def reference(self, input: Array, filter: Array) -> Array:
        shape = self.dilated_dims(Spec(input.dtype, input.shape), Spec(filter.dtype, filter.shape))
        result = np.empty(np.array(shape), input.dtype)
        for place, _, _, sums in self.sums(input, filter):
            result[place] = sums.max((1, 2), initial=precise(self.lowest).item())
        return result

    def expand(self) -> Operand:
        return ops.Max(self.built_sums()[1], 3)

    def gradient(self, grad: Tensor) -> Gradients:
        return {
            "input": Dilation2DBackpropInput(self.input, self.filter, grad, **settings_of(self)),
            "filter": Dilation2DBackpropFilter(self.input, self.filter, grad, **settings_of(self)),
        }


class DilationBackprop(DilationOp, registered=False):
    """Base of the gradients of `Dilation2D`. Each element of `out_backprop` goes to its window's first largest sum."""

    out_backprop: Input = port("T", rank=4)

    def check(self, input: Spec, filter: Spec, out_backprop: Spec) -> None:
        self.check_images("out_backprop", out_backprop, self.dilated_dims(input, filter))

    def shares(self, input: Array, filter: Array, out_backprop: Array) -> Iterator[tuple[Key, Key, Any]]:
        """Yield the keys of each window's pixels and taps, and what each of their sums is sent."""
        for place, pixels, taps, sums in self.sums(input, filter):
            if sums.size:
                flat = sums.reshape(len(sums), -1, sums.shape[-1])
                chosen = np.arange(flat.shape[1])[:, None] == flat.argmax(1, keepdims=True)
                chosen &= flat > precise(self.lowest)
                yield pixels, taps, np.where(chosen, precise(out_backprop[place])[:, None], 0).reshape(sums.shape)

    def built_shares(self) -> tuple[WindowIndices, Tensor, Operand]:
        """Return the tap that each element of `out_backprop` goes to, and those elements."""
        windows, sums = self.built_sums()
        shares = ops.SelectV2(ops.Max(sums, 3) > self.lowest, self.out_backprop, 0)
        return windows, ops.ArgMax(sums, 3).output, shares


class Dilation2DBackpropInput(DilationBackprop):
    """Gradient of the morphological dilation `Dilation2D` with respect to its input."""

    in_backprop = output("T")

    def infer(self, input: Spec, filter: Spec, out_backprop: Spec) -> Dims:
        self.check(input, filter, out_backprop)
        return input.dims

    def reference(self, input: Array, filter: Array, out_backprop: Array) -> Array:
        total = np.zeros_like(precise(input))
        for pixels, _, shares in self.shares(input, filter, out_backprop):
            total[pixels] += shares
        return total

    def expand(self) -> Operand:
        windows, taps, shares = self.built_shares()
        return summed_at(self.input, windows.positions(taps), shares)


class Dilation2DBackpropFilter(DilationBackprop):
    """Gradient of the morphological dilation `Dilation2D` with respect to its filter."""

    filter_backprop = output("T")

    def infer(self, input: Spec, filter: Spec, out_backprop: Spec) -> Dims:
        self.check(input, filter, out_backprop)
        return filter.dims

    def reference(self, input: Array, filter: Array, out_backprop: Array) -> Array:
        total = np.zeros_like(precise(filter))
        for _, taps, shares in self.shares(input, filter, out_backprop):
            total[taps] += shares.sum(0, shares.dtype)
        return total

    def expand(self) -> Operand:
        windows, taps, shares = self.built_shares()
        return summed_at(self.filter, taps * windows.channels + ops.Range(0, windows.channels, 1), shares)
