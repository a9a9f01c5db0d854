"""Convolutions with packed filters, and with epilogues."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from graphops.internal_ops.epilogue import WithEpilogue
from graphops.internal_ops.packing import filter_panels_dims, outlined
from ops_registry import InvalidArgumentError, Operation, ops
from ops_registry.core import Dims, Input, Inputs, Spec, TypeVariable, attr, index_type, output, port
from ops_registry.nn.convolution import Convolution, Convolutional, InputBackprop
from ops_registry.nn.windows import ExplicitlyPadded


class Packed(ExplicitlyPadded, Convolutional, registered=False):
    """The base of lowered convolutions of any rank."""

    _: KW_ONLY
    data_format: str = attr()


def packed_settings(op: Convolutional) -> dict[str, Any]:
    return {field.name: op.attrs[field.name] for field in Packed.schema.attrs if field.name in op.attrs}


class PackedConvolution(Packed, Convolution, registered=False):
    """A convolution whose filter PackFilter has packed. `filter` is only its outline (see `outline_of`).

    If it is told whether the filter `is_finite`, it skips the zeros of its input.
    """

    input: Input = port(TypeVariable("T"))
    panels: Input = port("T")
    is_finite: Inputs = port(np.bool_, count="skips")

    def infer(self, input: Spec, filter: Spec, *derived: Spec) -> Dims:
        return super().infer(input, outlined(filter))


class FusedConvolution(WithEpilogue, PackedConvolution, registered=False):
    """A convolution with an epilogue."""


class WinogradConvolution(Packed, Convolution, registered=False):
    """A convolution by Winograd's algorithm, whose `panels` hold the transformed filter.

    Unless the filter `is_suitable`, it is convolved directly.
    """

    panels: Input = port("T")
    noise: Input = port("T")
    is_suitable: Input = port(np.bool_)


class FusedWinograd(WithEpilogue, WinogradConvolution, registered=False):
    """A Winograd convolution with an epilogue."""


class PlanarConvolution(Packed, Convolution, registered=False):
    """A convolution of few outputs, which copies its images to a plane for each channel, and packs no filter."""


class FusedPlanar(WithEpilogue, PlanarConvolution, registered=False):
    """A planar convolution with an epilogue. It has no residual."""


class PackFilter(Operation, registered=False):
    """Packs each group of a filter into the panels that the GEMM micro-kernel reads."""

    filter: Input = port(TypeVariable("T"))
    _: KW_ONLY
    groups: int
    dilation: int  # along the last spatial axis
    width: int
    panels = output("T")

    def infer(self, filter: Spec) -> Dims:
        if filter.shape is not None and len(filter.shape) < 4:
            raise InvalidArgumentError(f"filter must describe 4 or 5 axes, not {len(filter.shape)}")
        if filter.size is None:
            return (None,) * 5
        return filter_panels_dims(filter.concrete_shape, self.groups, self.dilation, self.width)


class PackedInputBackprop(Packed, InputBackprop, registered=False):
    """A transposed convolution whose filter has been packed."""

    input_sizes: Input = port(index_type("Tshape"), rank=1, static=True)
    filter: Input = port(TypeVariable("T"))
    panels: Input = port("T")


class SummedPatches(Packed, InputBackprop, registered=False):
    """A transposed convolution without groups, whose product has given the `patches`. `filter` is only an outline."""

    input_sizes: Input = port(index_type("Tshape"), rank=1, static=True)
    patches: Input = port("T")

    def infer(self, input_sizes: Spec, filter: Spec, out_backprop: Spec, *derived: Spec) -> Dims:
        return super().infer(input_sizes, outlined(filter), out_backprop)


def outputs_first(op: Convolutional) -> list[int]:
    """Return the order of a filter's axes that makes it a batch of images in the op's format, one for each output."""
    return [op.rank - 1, *(axis - 1 for axis in op.channels_back[1:])]


def outputs_last(op: Convolutional) -> list[int]:
    """Return the order that undoes `outputs_first`."""
    return [*op.channels_last[1:], 0]


class OutputsFirst(Packed, registered=False):
    """The base of the convolutions whose filter has been transposed by `outputs_first`, as cuDNN reads it."""

    def restored(self, filter: Spec) -> Spec:
        dims = self.ranked("filter", filter.shape)
        return Spec(filter.dtype, tuple(dims[axis] for axis in outputs_last(self)))


class OutputsFirstConvolution(OutputsFirst, Convolution, registered=False):
    """A convolution whose filter has its outputs first."""

    def infer(self, input: Spec, filter: Spec, *derived: Spec) -> Dims:
        return super().infer(input, self.restored(filter))


class OutputsFirstInputBackprop(OutputsFirst, InputBackprop, registered=False):
    """A transposed convolution whose filter has its outputs first."""

    input_sizes: Input = port(index_type("Tshape"), rank=1, static=True)

    def infer(self, input_sizes: Spec, filter: Spec, out_backprop: Spec, *derived: Spec) -> Dims:
        return super().infer(input_sizes, self.restored(filter), out_backprop)


class InspectFilter(Operation, registered=False):
    """The `noise` of each output channel of a 3 x 3 filter, and whether its values suit Winograd's algorithm."""

    filter: Input = port(TypeVariable("T"))
    noise = output("T")
    is_suitable = output(np.bool_)

    def infer(self, filter: Spec) -> list[Dims]:
        return [filter.dims[-1:], ()]


class FusedDepthwise(WithEpilogue, ops.DepthwiseConv2dNative, registered=False):
    """A depthwise convolution with an epilogue. It has one output for each channel, and no residual."""


def is_3x3_depthwise(op: ops.DepthwiseConv2dNative) -> bool:
    """Return whether it has 3 x 3 adjacent taps and a stride of 1 or 2, as most do."""
    return (op.filter.spec.shape or ())[:2] == (3, 3) and max(op.strides) <= 2 and set(op.dilations) == {1}
