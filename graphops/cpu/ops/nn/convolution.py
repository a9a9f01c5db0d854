"""Convolutions on the GEMM micro-kernel. As for MatMul, a constant filter is packed once."""

from collections.abc import Sequence
from functools import partial
from math import prod

from graphops.cpu.compiler.loader import Kernel, load_kernel
from graphops.cpu.ops.dispatch import Bind, binds, lowers
from graphops.cpu.ops.linalg.epilogues import with_epilogue
from graphops.cpu.ops.linalg.panels import Epilogue, LeftFactor, Multiplier, Stack, call_pack
from graphops.cpu.ops.linalg.skipping import skipping_guards
from graphops.cpu.ops.nn.planar import suits_planes
from graphops.cpu.ops.nn.windows import deliver, geometry, padder, patches_of
from graphops.cpu.ops.nn.winograd import TransformedFilter, WinogradKernels, suits_winograd, transformed_panels
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.computation import Replacement
from graphops.internal_ops.convolution import (
    InspectFilter,
    PackedConvolution,
    PackFilter,
    PlanarConvolution,
    WinogradConvolution,
    packed_settings,
)
from graphops.internal_ops.epilogue import curve_of
from graphops.internal_ops.packing import filter_panels_dims, outline_of, outlined, taps_in_a_run
from graphops.passes.half_precision import widen_halves
from graphops.steps.buffers import Buffer, View, layout_table
from graphops.steps.views.movement import contiguous
from graphops.steps.views.windows import channels_last
from ops_registry import ops
from ops_registry.core import Spec
from ops_registry.nn.convolution import Convolution
from ops_registry.nn.windows import Window


@lowers(ops.Conv2D, ops.Conv3D)
def pack_filter(op: Convolution, target: Target) -> Replacement:
    if (widened := widen_halves(op, target)) is not None:
        return widened
    if suits_planes(op, target):
        return PlanarConvolution(op.input, op.filter, **packed_settings(op))
    if suits_winograd(op, target):
        transformed, inspected = transformed_panels(op.filter, target), InspectFilter(op.filter)
        return WinogradConvolution(op.input, op.filter, transformed, *inspected.output_tensors, **packed_settings(op))
    channels, depth = op.image_dims("input", op.input.spec.shape)[-1], op.ranked("filter", op.filter.spec.shape)[-2]
    groups = channels // depth if channels and depth else 1  # If this guess is wrong, each call packs the filter anew.
    dilation, width = op.spatial("dilations")[-1], target.panel_width(op.filter.dtype)
    panels = PackFilter(op.filter, groups=groups, dilation=dilation, width=width).panels
    is_finite = skipping_guards(op.input, panels, target) if channels else []
    return PackedConvolution(
        op.input, outline_of(op.filter, is_read=not channels), panels, is_finite, **packed_settings(op)
    )


def _pack_groups(kernel: Kernel, dilation: int, tape: TapeWriter, filter: Buffer, panels: Buffer) -> None:
    if panels.count:
        groups, outputs = panels.shape[0], filter.shape[-1]
        matrices = View(filter, (groups, filter.count // outputs, outputs // groups), (outputs // groups, outputs, 1))
        runs = prod(filter.shape[:-2]) // taps_in_a_run(filter.shape, groups, dilation)
        call_pack(tape, kernel, matrices, runs, panels)


@binds(PackFilter)
def pack(op: PackFilter, target: Target) -> Bind:
    return partial(_pack_groups, load_kernel(target, "linalg.gemm.pack", T=op.filter.dtype), op.dilation)


def _patches(images: Buffer, windows: Sequence[Window], filter: Buffer, dilation: int) -> LeftFactor:
    """Return the patch matrix (im2col) as a view of images that already hold their padding."""
    (starts, offsets), depth = patches_of(images, windows), filter.shape[-2]
    taps = taps_in_a_run(filter.shape, images.shape[-1] // depth, dilation)
    return LeftFactor(starts, offsets[::taps], taps * depth)


def _direct_convolution(op: Convolution, weights: Spec, target: Target, skips: bool) -> Bind:
    """Return a direct convolution of channels-last images. It packs the filter itself if no panels fit."""
    multiply, pad = Multiplier(target, op.output.dtype, curve_of(op), skips), padder(op, weights, target)
    dilation, width = op.spatial("dilations")[-1], target.panel_width(op.output.dtype)
    packer = load_kernel(target, "linalg.gemm.pack", T=op.output.dtype)

    def convolve(
        tape: TapeWriter,
        images: Buffer,
        filter: Buffer,
        panels: Buffer | None,
        is_finite: Sequence[Buffer],
        out: Buffer,
        epilogue: Epilogue,
    ) -> None:
        patches = _patches(*pad(tape, images, op.windows(images.shape[1:-1], filter.shape[:-2])), filter, dilation)
        groups = images.shape[-1] // filter.shape[-2]
        if panels is None or groups != panels.shape[0]:
            shape = Spec(out.dtype, filter_panels_dims(filter.shape, groups, dilation, width)).concrete_shape
            _pack_groups(packer, dilation, tape, filter, panels := tape.allocate(out.dtype, shape))
        layout = layout_table([groups], [filter.shape[-2]], [panels.count // groups], [filter.shape[-1] // groups])
        multiply(tape, patches, panels, out, epilogue, Stack(groups, layout, groups), is_finite)

    return convolve


@binds(PackedConvolution)
def convolution(op: PackedConvolution, target: Target) -> Bind:
    convolve = _direct_convolution(op, outlined(op.filter.spec), target, bool(op.is_finite))

    def bind(
        tape: TapeWriter,
        input: Buffer,
        outline: Buffer,
        panels: Buffer,
        is_finite: list[Buffer],
        out: Buffer,
        epilogue: Epilogue,
    ) -> None:
        if out.count:
            images = contiguous(tape, channels_last(op, input))
            result = tape.allocate(out.dtype, channels_last(op, out).shape)
            filter = Buffer(outline.dtype, outline.shape[1:], block=outline.block, offset=outline.offset)
            convolve(tape, images, filter, panels, is_finite, result, epilogue)
            deliver(tape, op, result, out)

    return with_epilogue(op, target, bind)


@binds(WinogradConvolution)
def winograd_convolution(op: WinogradConvolution, target: Target) -> Bind:
    """A filter that is not a constant may change between calls, so then the tape holds both ways."""
    winograd, convolve = (
        WinogradKernels(target, op.output.dtype, curve_of(op)),
        _direct_convolution(op, op.filter.spec, target, False),
    )

    def bind(
        tape: TapeWriter,
        input: Buffer,
        filter: Buffer,
        panels: Buffer,
        noise: Buffer,
        is_suitable: Buffer,
        out: Buffer,
        epilogue: Epilogue,
    ) -> None:
        if not out.count:
            return
        images = contiguous(tape, channels_last(op, input))
        result = tape.allocate(out.dtype, channels_last(op, out).shape)
        weights, windows = TransformedFilter(filter, panels, noise), geometry(op, images, (3, 3))
        fast = partial(winograd.call, tape, images, weights, result, windows, epilogue)
        tape.branch(is_suitable, fast, partial(convolve, tape, images, filter, None, (), result, epilogue))
        deliver(tape, op, result, out)

    return with_epilogue(op, target, bind)
