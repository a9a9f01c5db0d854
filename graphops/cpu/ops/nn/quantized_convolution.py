"""Convolutions in integers. Each pixel is rounded once, with scales of its own, and serves every window over it."""

from functools import partial
from math import prod

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, Quantizing, binds, quantizes
from graphops.cpu.ops.linalg.epilogues import with_epilogue
from graphops.cpu.ops.linalg.panels import Epilogue
from graphops.cpu.ops.linalg.quantized import QuantizedMultiplier, as_rows, is_worth_rounding, quantized_weights
from graphops.cpu.ops.linalg.skipping import follows_relu
from graphops.cpu.ops.nn.convolution_gradients import scatter_windows
from graphops.cpu.ops.nn.windows import deliver, padder, patches_of
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.computation import Replacement
from graphops.internal_ops.convolution import SummedPatches, packed_settings
from graphops.internal_ops.packing import outline_of, outlined
from graphops.internal_ops.quantized import QuantizedConvolution
from graphops.passes.half_precision import in_single_precision
from graphops.steps.buffers import Buffer
from graphops.steps.views.movement import contiguous
from graphops.steps.views.windows import channels_last
from ops_registry import Operation, Tensor, ops
from ops_registry.nn.convolution import Convolution, InputBackprop

_MOST_WINOGRAD_CHANNELS = 128  # With more, reading the transformed filter makes it slower than int8.
_MOST_OVERLAP, _FEWEST_TERMS = 4, 128  # of a transposed convolution's windows, and of its sums
_SUMS_PER_NANOSECOND = 8


@quantizes(ops.Conv2D, ops.Conv3D)
def quantize_convolution(op: Convolution, how: Quantizing) -> Replacement:
    """One that has groups, or may have, stays as it is."""
    if how.is_invariant(op.input) or not is_worth_rounding(op.filter, how):
        return None
    if op.image_dims("input", op.input.spec.shape)[-1] != op.filter.spec.dims[-2]:
        return None
    if _has_shortcut(op, how.precision):
        return None

    def build(images: Tensor, filter: Tensor) -> Operation:
        panels, exact = quantized_weights(filter, how)
        return QuantizedConvolution(images, exact, panels, precision=how.precision, **packed_settings(op))

    return in_single_precision(op, build)


def _has_shortcut(op: Convolution, precision: str) -> bool:
    """Return whether Winograd's transform, or skipping a Relu's zeros, saves float32 as much as integers would.

    Unlike `suits_winograd` it does not ask the target, so that every machine rounds the same nodes.
    """
    *lengths, depth, _ = op.filter.spec.concrete_shape
    is_winograd = lengths == [3, 3] and {*op.spatial("strides"), *op.spatial("dilations")} == {1}
    if precision == "int8":
        return is_winograd and depth <= _MOST_WINOGRAD_CHANNELS
    return is_winograd or (set(lengths) != {1} and follows_relu(op.input))


@binds(QuantizedConvolution)
def convolution(op: QuantizedConvolution, target: Target) -> Bind:
    *lengths, depth, _ = op.filter.spec.concrete_shape
    multiply, pad = QuantizedMultiplier(op, target, depth), padder(op, op.filter.spec, target)

    def bind(tape: TapeWriter, input: Buffer, filter: Buffer, panels: Buffer, out: Buffer, epilogue: Epilogue) -> None:
        if not out.count:
            return
        images, result = (
            contiguous(tape, channels_last(op, input)),
            tape.allocate(out.dtype, channels_last(op, out).shape),
        )
        images, windows = pad(tape, images, op.windows(images.shape[1:-1], lengths))
        if set(lengths) == {1}:  # Pixels that a stride passes over need no rounding.
            starts, _ = patches_of(images, windows)
            pixels = contiguous(tape, starts._replace(shape=(*starts.shape, depth), strides=(*starts.strides, 1)))
            multiply(tape, pixels, as_rows, (panels, filter), result, epilogue)
        else:
            multiply(tape, images, partial(patches_of, windows=windows), (panels, filter), result, epilogue)
        deliver(tape, op, result, out)

    return with_epilogue(op, target, bind)


@quantizes(ops.Conv2DBackpropInput, ops.Conv3DBackpropInputV2)
def quantize_transposed_convolution(op: InputBackprop, how: Quantizing) -> Replacement:
    """Its patches come from a product like any other. They are stored, so it must not spread each pixel too widely."""
    if how.is_invariant(op.out_backprop) or not is_worth_rounding(op.filter, how):
        return None
    *lengths, depth, outputs = op.filter.spec.concrete_shape
    is_compact = prod(lengths) <= _MOST_OVERLAP * prod(op.spatial("strides")) and outputs >= _FEWEST_TERMS
    if not is_compact or op.image_dims("output", op.output.spec.shape)[-1] != depth:
        return None

    def build(sizes: Tensor, filter: Tensor, images: Tensor) -> Operation:
        pixels = ops.Transpose(images, list(op.channels_last))
        patches = ops.BatchMatMulV2(pixels, ops.Reshape(filter, [-1, outputs]), adj_y=True)
        return SummedPatches(sizes, outline_of(filter), images, patches, **packed_settings(op))

    return in_single_precision(op, build)


@binds(SummedPatches)
def sum_patches(op: SummedPatches, target: Target) -> Bind:
    kernel = load_kernel(target, "nn.convolution.add_patches", T=op.output.dtype)

    def bind(tape: TapeWriter, sizes: Buffer, outline: Buffer, images: Buffer, patches: Buffer, out: Buffer) -> None:
        cost, positions = patches.shape[-1] / _SUMS_PER_NANOSECOND, prod(patches.shape[:-1])
        scatter_windows(tape, op, kernel, outlined(outline), out, cost, patches=patches, positions=positions)

    return bind
