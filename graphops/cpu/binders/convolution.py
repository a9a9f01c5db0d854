"""Convolutions on the GEMM micro-kernel. As for MatMul, a constant filter is packed once."""

from dataclasses import KW_ONLY
from math import prod
from typing import Any

import numpy as np

from graphops.cpu.binders.halves import widen_halves
from graphops.cpu.binders.matmul import PackPanels
from graphops.cpu.binders.movement import contiguous, zeros
from graphops.cpu.binders.table import Bind, binds, lowers
from graphops.cpu.binders.windows import channels_last, deliver, geometry
from graphops.cpu.buffers import Buffer
from graphops.cpu.loader import load_kernel
from graphops.cpu.target import TILE_ROWS, Target
from graphops.cpu.writer import TapeWriter
from graphops.rewrite.computation import Replacement
from ops_registry import Tensor, ops
from ops_registry.convolution import Convolution, Convolutional, FilterBackprop, InputBackprop
from ops_registry.core import Input, Operand, TypeVariable, attr, index_type, port
from ops_registry.core.operation import settings_of
from ops_registry.windows import ExplicitlyPadded

_UNIT_ROWS = 8 * TILE_ROWS  # enough positions to pay for reading the filter
_MULTIPLIES_PER_NANOSECOND = 24


class Packed(ExplicitlyPadded, Convolutional, registered=False):
    """An op of any rank that reads its weights from `panels`; `filter` gives only their shape."""

    _: KW_ONLY
    data_format: str = attr()


class PackedConvolution(Packed, Convolution, registered=False):
    panels: Input = port("T")


class PackedInputBackprop(Packed, InputBackprop, registered=False):
    input_sizes: Input = port(index_type("Tshape"), rank=1, static=True)
    filter: Input = port(TypeVariable("T"))
    panels: Input = port("T")


def _packed_settings(op: Convolutional) -> dict[str, Any]:
    return {field.name: op.attrs[field.name] for field in Packed.schema.attrs if field.name in op.attrs}


def _in_a_float_type(op: Convolutional, target: Target) -> Replacement:
    """The micro-kernel has no integers. In float64 they are exact while the sums stay below 2**53."""
    if op.output.dtype != np.int32:
        return widen_halves(op, target)
    ports = zip(op.schema.inputs, op.input_tensors, strict=True)
    inputs: list[Operand] = [tensor if port.static else ops.Cast(tensor, DstT=np.float64) for port, tensor in ports]
    return ops.Cast(ops.Cast(type(op)(*inputs, **settings_of(op)), DstT=np.int64), DstT=np.int32)


def _size(tensor: Tensor, axis: int) -> Tensor:
    return ops.Shape(tensor, out_type=np.int64).output[axis]


@lowers(ops.Conv2D, ops.Conv3D)
def pack_filter(op: Convolution, target: Target) -> Replacement:
    if (widened := _in_a_float_type(op, target)) is not None:
        return widened
    groups = _size(op.input, op.data_format.index("C")) // _size(op.filter, -2)
    matrices = ops.Transpose(ops.Reshape(op.filter, [-1, groups, _size(op.filter, -1) // groups]), [1, 0, 2])
    panels = PackPanels(matrices, transposed=False, width=target.panel_width(op.filter.dtype))
    return PackedConvolution(op.input, op.filter, panels, **_packed_settings(op))


@lowers(ops.Conv2DBackpropInput, ops.Conv3DBackpropInputV2)
def pack_transposed_filter(op: InputBackprop, target: Target) -> Replacement:
    if (widened := _in_a_float_type(op, target)) is not None:
        return widened
    matrix = ops.Reshape(op.filter, [-1, _size(op.filter, -1)])
    panels = PackPanels(matrix, transposed=True, width=target.panel_width(op.filter.dtype))
    return PackedInputBackprop(op.input_sizes, op.filter, op.out_backprop, panels, **_packed_settings(op))


lowers(ops.Conv2DBackpropFilter, ops.Conv3DBackpropFilterV2)(widen_halves)


def _sizes(op: Convolutional, images: Buffer, filter: Buffer) -> dict[str, Any]:
    *lengths, depth, out_channels = filter.shape
    groups = images.shape[-1] // depth
    return {
        "geometry": geometry(op, images, lengths),
        "groups": groups,
        "depth": depth,
        "outputs": out_channels // groups,
    }


@binds(PackedConvolution)
def convolution(op: PackedConvolution, target: Target) -> Bind:
    kernel = load_kernel(target, "convolution.convolve", T=op.output.dtype)

    def bind(tape: TapeWriter, input: Buffer, filter: Buffer, panels: Buffer, out: Buffer) -> None:
        images = contiguous(tape, channels_last(op, input))
        result = tape.allocate(out.dtype, channels_last(op, out).shape)
        positions = prod(result.shape[:-1])
        tape.call(
            kernel,
            -(-positions // _UNIT_ROWS),
            min(positions, _UNIT_ROWS) * panels.count / _MULTIPLIES_PER_NANOSECOND,
            images=images,
            panels=panels,
            out=result,
            positions=positions,
            unit_rows=_UNIT_ROWS,
            **_sizes(op, images, filter),
        )
        deliver(tape, op, result, out)

    return bind


@binds(PackedInputBackprop)
def input_gradient(op: PackedInputBackprop, target: Target) -> Bind:
    kernel = load_kernel(target, "convolution.input_gradient", T=op.output.dtype)

    def bind(tape: TapeWriter, sizes: Buffer, filter: Buffer, backprop: Buffer, panels: Buffer, out: Buffer) -> None:
        grads = contiguous(tape, channels_last(op, backprop))
        images = zeros(tape, out.dtype, channels_last(op, out).shape)
        units, cost = (
            grads.count and grads.shape[0],
            prod(grads.shape[1:-1]) * panels.count / _MULTIPLIES_PER_NANOSECOND,
        )
        tape.call(kernel, units, cost, grads=grads, panels=panels, images=images, **_sizes(op, images, filter))
        deliver(tape, op, images, out)

    return bind


@binds(ops.Conv2DBackpropFilter, ops.Conv3DBackpropFilterV2)
def filter_gradient(op: FilterBackprop, target: Target) -> Bind:
    kernel = load_kernel(target, "convolution.filter_gradient", T=op.output.dtype)
    width = target.panel_width(op.output.dtype)
    batch_axis, *spatial_axes, channel_axis = op.channels_last

    def bind(tape: TapeWriter, input: Buffer, filter_sizes: Buffer, backprop: Buffer, out: Buffer) -> None:
        images = contiguous(tape, channels_last(op, input))
        grads = contiguous(tape, backprop.view().transposed([channel_axis, batch_axis, *spatial_axes]))
        length, positions, sizes = prod(out.shape[:-1]), prod(grads.shape[1:]), _sizes(op, images, out)
        filter = zeros(tape, out.dtype, (out.shape[-1], length))
        units, cost = (
            sizes["groups"] * -(-length // width),
            positions * sizes["outputs"] * width / _MULTIPLIES_PER_NANOSECOND,
        )
        tape.call(kernel, units, cost, images=images, grads=grads, filter=filter, positions=positions, **sizes)
        tape.assign(out, filter.view().transposed([1, 0]))

    return bind
