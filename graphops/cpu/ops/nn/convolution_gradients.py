"""The gradients of convolutions, of which that for the input is the transposed convolution."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from graphops.cpu.compiler.loader import Kernel, load_kernel
from graphops.cpu.ops.dispatch import Bind, binds, lowers
from graphops.cpu.ops.nn.windows import deliver, geometry
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.computation import Replacement
from graphops.internal_ops.convolution import (
    PackedInputBackprop,
    packed_settings,
)
from graphops.internal_ops.matmul import PackPanels
from graphops.passes.half_precision import widen_halves
from graphops.steps.buffers import Buffer
from graphops.steps.views.movement import contiguous, zeros
from graphops.steps.views.windows import channels_last
from ops_registry import ops
from ops_registry.core import Spec
from ops_registry.core.sizes import minimum
from ops_registry.nn.convolution import Convolutional, FilterBackprop, InputBackprop
from ops_registry.nn.windows import Window

_MULTIPLIES_PER_NANOSECOND = 24
_FEWEST_POSITIONS = 48  # that are worth a pass over the filter


@lowers(ops.Conv2DBackpropInput, ops.Conv3DBackpropInputV2)
def pack_transposed_filter(op: InputBackprop, target: Target) -> Replacement:
    if (widened := widen_halves(op, target)) is not None:
        return widened
    matrix = ops.Reshape(op.filter, [-1, ops.Shape(op.filter, out_type=np.int64).output[-1]])
    panels = PackPanels(matrix, transposed=True, width=target.panel_width(op.filter.dtype), grouped=False)
    return PackedInputBackprop(op.input_sizes, op.filter, op.out_backprop, panels, **packed_settings(op))


lowers(ops.Conv2DBackpropFilter, ops.Conv3DBackpropFilterV2)(widen_halves)


def _sizes(op: Convolutional, images: Buffer, filter: Spec) -> dict[str, Any]:
    *lengths, depth, out_channels = filter.concrete_shape
    groups = images.shape[-1] // depth
    return {
        "geometry": geometry(op, images, lengths),
        "groups": groups,
        "depth": depth,
        "outputs": out_channels // groups,
    }


def _reach(windows: Sequence[Window]) -> int:
    """Return how far apart, in row-major order, two positions can be whose windows overlap."""
    reach = 0
    for window in windows:
        reach = reach * window.places + minimum(
            (window.length - 1) * window.dilation // window.stride, window.places - 1
        )
    return reach


def scatter_windows(
    tape: TapeWriter, op: InputBackprop, kernel: Kernel, filter: Spec, out: Buffer, cost: float, **arguments: Any
) -> None:
    """Add the steps of a kernel that adds to the images under each window, at this cost for each of its `positions`."""
    images, positions = zeros(tape, out.dtype, channels_last(op, out).shape), arguments["positions"]
    if positions and prod(filter.concrete_shape):
        reach = _reach(op.windows(images.shape[1:-1], filter.concrete_shape[:-2]))
        span = (reach // _FEWEST_POSITIONS + 1) * _FEWEST_POSITIONS
        spans, arguments = -(-positions // span), arguments | _sizes(op, images, filter) | {"span": span}
        for parity in (0, 1):
            units = (spans + 1 - parity) // 2
            tape.call(kernel, units, minimum(span, positions) * cost, images=images, parity=parity, **arguments)
    deliver(tape, op, images, out)


@binds(PackedInputBackprop)
def input_gradient(op: PackedInputBackprop, target: Target) -> Bind:
    kernel = load_kernel(target, "nn.convolution.input_gradient", T=op.output.dtype)

    def bind(tape: TapeWriter, sizes: Buffer, filter: Buffer, backprop: Buffer, panels: Buffer, out: Buffer) -> None:
        grads, cost = contiguous(tape, channels_last(op, backprop)), panels.count / _MULTIPLIES_PER_NANOSECOND
        scatter_windows(
            tape, op, kernel, filter, out, cost, grads=grads, panels=panels, positions=prod(grads.shape[:-1])
        )

    return bind


@binds(ops.Conv2DBackpropFilter, ops.Conv3DBackpropFilterV2)
def filter_gradient(op: FilterBackprop, target: Target) -> Bind:
    kernel = load_kernel(target, "nn.convolution.filter_gradient", T=op.output.dtype)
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
