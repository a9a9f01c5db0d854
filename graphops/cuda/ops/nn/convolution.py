"""Convolutions and their gradients. Each takes the first of these ways that suits it:

1. The usual depthwise convolution has kernels of its own.
2. cuDNN, if it is installed, unless the convolution is just a matrix product.
3. An implicit GEMM.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from graphops.cuda.driver.dnn import Dnn, Role, find_dnn
from graphops.cuda.driver.interface import Driver
from graphops.cuda.ops.dispatch import binds, lowers, on
from graphops.cuda.ops.linalg.epilogues import NO_EPILOGUE, GpuEpilogue, finish, with_epilogue
from graphops.cuda.ops.math.casting import convert
from graphops.cuda.ops.math.folding import Folder
from graphops.cuda.ops.nn import implicit_gemm
from graphops.cuda.ops.nn.dnn_convolution import convolve_on
from graphops.cuda.ops.nn.kernels.convolution import PLACES_IN_A_PART
from graphops.cuda.ops.nn.windows import Operands, may_slide, slide
from graphops.cuda.tape.writer import GpuWriter
from graphops.internal_ops.computation import Replacement
from graphops.internal_ops.convolution import (
    OutputsFirst,
    OutputsFirstConvolution,
    OutputsFirstInputBackprop,
    outputs_first,
    outputs_last,
    packed_settings,
)
from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import Bind
from graphops.steps.views.movement import clear
from graphops.steps.views.windows import channels_last
from ops_registry import ops
from ops_registry.core import dtypes
from ops_registry.nn.convolution import Convolution, Convolutional, DepthwiseFamily, FilterBackprop, InputBackprop

_FORWARD, _TO_INPUT, _TO_FILTER = zip(
    *(op.family() for op in (ops.Conv2D, ops.Conv3D, ops.DepthwiseConv2dNative)), strict=True
)
_SINGLE = np.dtype(np.float32)


def _filter_dims(op: Convolutional) -> tuple[int | None, ...]:
    return op.ranked("filter", (op.filter if isinstance(op, Convolution | InputBackprop) else op.output).spec.shape)


def _is_usual_depthwise(op: Convolutional) -> bool:
    steps = zip(op.spatial("strides"), op.spatial("dilations"), strict=True)
    is_simple = op.data_format == "NHWC" and all(1 in pair for pair in steps)
    return isinstance(op, DepthwiseFamily) and is_simple and _filter_dims(op)[-1] == 1


def _dnn_for(op: Convolutional, driver: Driver) -> Dnn | None:
    if _is_usual_depthwise(op) or not dtypes.is_in(op.output.dtype, dtypes.FLOATS):
        return None
    is_pointwise = {*_filter_dims(op)[:-2], *op.strides} == {1} and not any(map(any, op.paddings()))
    is_product = is_pointwise and op.data_format.endswith("C")
    return None if is_product and not isinstance(op, OutputsFirst) else find_dnn(driver)


@lowers(*_FORWARD, *_TO_INPUT, *_TO_FILTER)
def transpose_filter(op: Convolutional, driver: Driver) -> Replacement:
    """cuDNN's layout is made by a node of its own, which runs only when the filter changes."""
    if not _dnn_for(op, driver) or isinstance(op, DepthwiseFamily) or not isinstance(op, Convolution | InputBackprop):
        return None
    filter, settings = ops.Transpose(op.filter, outputs_first(op)), packed_settings(op)
    if isinstance(op, Convolution):
        return OutputsFirstConvolution(op.input, filter, **settings)
    return OutputsFirstInputBackprop(op.input_sizes, filter, op.out_backprop, **settings)


@binds(*_FORWARD, OutputsFirstConvolution, when=on(dtypes.FLOATS))
def convolution(op: Convolution, driver: Driver) -> Bind:
    def bind(tape: GpuWriter, input: Buffer, filter: Buffer, out: Buffer, epilogue: GpuEpilogue) -> None:
        _add(tape, op, Role.FORWARD, (input, filter, out), epilogue)

    return with_epilogue(op, bind)


@binds(*_TO_INPUT, OutputsFirstInputBackprop, when=on(dtypes.FLOATS, port=1))
def input_gradient(op: InputBackprop, driver: Driver) -> Bind:
    return lambda tape, input_sizes, filter, backprop, out: _add(tape, op, Role.TO_INPUT, (out, filter, backprop))


@binds(*_TO_FILTER, when=on(dtypes.FLOATS))
def filter_gradient(op: FilterBackprop, driver: Driver) -> Bind:
    return lambda tape, input, filter_sizes, backprop, out: _add(tape, op, Role.TO_FILTER, (input, out, backprop))


def _add(
    tape: GpuWriter, op: Convolutional, role: Role, buffers: Sequence[Buffer], epilogue: GpuEpilogue = NO_EPILOGUE
) -> None:
    """`buffers` are the images, the filter and the convolved images."""
    out = buffers[role.result]
    if not all(buffer.count for buffer in buffers):
        clear(tape, out)
    elif _is_usual_depthwise(op) and _slides(operands := _operands(op, *buffers)):
        _depthwise(tape, role, operands)
    elif (dnn := _dnn_for(op, tape.driver)) and convolve_on(dnn, tape, role, _operands(op, *buffers)):
        pass
    else:
        _multiply(tape, role, _operands(op, *buffers), epilogue)
        return
    finish(tape, out, epilogue)


def _multiply(tape: GpuWriter, role: Role, operands: Operands, epilogue: GpuEpilogue) -> None:
    if role is Role.FORWARD:
        implicit_gemm.convolve(tape, operands, epilogue)
    else:
        (implicit_gemm.to_input if role is Role.TO_INPUT else implicit_gemm.to_filter)(tape, operands)


def _operands(op: Convolutional, images: Buffer, filter: Buffer, convolved: Buffer) -> Operands:
    """A depthwise convolution is one with a group for each channel."""
    weights = filter.view().transposed(outputs_last(op)) if isinstance(op, OutputsFirst) else filter.view()
    if isinstance(op, DepthwiseFamily):
        weights = filter.view((*filter.shape[:-2], 1, prod(filter.shape[-2:])))
    windows = op.windows(channels_last(op, images).shape[1:-1], weights.shape[:-2])
    return Operands(op, images, weights, convolved, windows)


def _slides(operands: Operands) -> bool:
    """The parts of the filter's gradient may be more than the pixels, if there are many taps."""
    _, images, filter, _, windows = operands
    copies = 2 + 2 * prod(filter.shape[:-2]) // PLACES_IN_A_PART
    return may_slide(windows, images.shape[0] * copies, operands.channels, images.dtype.itemsize)


def _depthwise(tape: GpuWriter, role: Role, operands: Operands) -> None:
    _, images, filter, convolved, windows = operands
    driver, dtype, channels = tape.driver, images.dtype, operands.channels
    if role is not Role.TO_FILTER:
        sources, out = (images, convolved) if role is Role.FORWARD else (convolved, images)
        kernel = driver.load("nn.convolution.depthwise", dtype=dtype, is_transposed=role is Role.TO_INPUT)
        slide(tape, kernel, windows, channels, out, sources=sources, filter=filter)
        return
    places, out = prod(convolved.shape[:-1]), filter.buffer
    sums = tape.allocate(_SINGLE, out.shape) if dtypes.is_in(dtype, dtypes.HALVES) else out
    parts = tape.allocate(sums.dtype, (-(-places // PLACES_IN_A_PART), out.count))
    kernel = driver.load("nn.convolution.depthwise_to_filter", dtype=dtype, index=sums.dtype)
    slide(tape, kernel, windows, channels, parts, images=images, grads=convolved, total=places)
    Folder(driver, sums.dtype).fold(tape, parts.view().transposed([1, 0]), sums.view((out.count,)))
    if sums is not out:
        convert(tape, sums, out)
