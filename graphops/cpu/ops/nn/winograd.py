"""Choosing Winograd's algorithm for a convolution, and calling it. `kernels.winograd` says what it does."""

from math import prod
from typing import NamedTuple

import numpy as np

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds
from graphops.cpu.ops.linalg.panels import Epilogue
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import SCRATCH_ELEMENTS, TILE_ROWS, Target
from graphops.internal_ops.convolution import InspectFilter
from graphops.internal_ops.matmul import PackPanels
from graphops.steps.buffers import Buffer
from ops_registry import Operation, Tensor, ops
from ops_registry.core.dtypes import DType
from ops_registry.nn.convolution import Convolution

_FILTER_TRANSFORM = np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2
_MOST_SQUARES = 4 * TILE_ROWS  # in a block
_FEWEST_SQUARES = 10  # With fewer, reading 16 filters takes longer than the products save.
_MULTIPLIES_PER_NANOSECOND = 48
_READS_PER_NANOSECOND = 8

# What a square costs beyond its products, in multiplications
_COST_OF_A_CHANNEL = 48
_COST_OF_AN_OUTPUT = 128
_MOST_SHARE = 0.8  # of the direct cost


@binds(InspectFilter)
def inspect_filter(op: InspectFilter, target: Target) -> Bind:
    kernel = load_kernel(target, "nn.winograd_guards.inspect_filter", T=op.filter.dtype)

    def bind(tape: TapeWriter, filter: Buffer, noise: Buffer, is_suitable: Buffer) -> None:
        (depth, outputs), cost = filter.shape[-2:], filter.count / _READS_PER_NANOSECOND
        tape.call(kernel, 1, cost, filter=filter, noise=noise, is_suitable=is_suitable, depth=depth, outputs=outputs)

    return bind


def suits_winograd(op: Convolution, target: Target) -> bool:
    """Return whether what is known of a convolution's shapes allows it, and promises a gain."""
    filter, width = op.filter.spec, target.panel_width(op.filter.dtype)
    if filter.dtype != np.float32 or filter.size is None or filter.concrete_shape[:-2] != (3, 3):
        return False
    depth, outputs = filter.concrete_shape[-2:]
    is_plain = {*op.spatial("strides"), *op.spatial("dilations")} == {1}
    if not (is_plain and op.image_dims("input", op.input.spec.shape)[-1] == depth >= target.lanes(filter.dtype)):
        return False
    batch, rows, columns, _ = op.image_dims("output", op.output.spec.shape)
    squares = _FEWEST_SQUARES if rows is None or columns is None else _squares((batch or 1, rows, columns))
    is_cheaper = _cost(depth, outputs, width) < _MOST_SHARE * 4 * filter.size
    return is_cheaper and min(squares, _block_limit(depth, width)) >= _FEWEST_SQUARES


def transformed_panels(filter: Tensor, target: Target) -> Operation:
    depth, outputs = filter.spec.concrete_shape[-2:]
    transform = np.kron(_FILTER_TRANSFORM, _FILTER_TRANSFORM).astype(filter.dtype)
    matrices = ops.Reshape(ops.MatMul(transform, ops.Reshape(filter, [9, -1])), [16, depth, outputs])
    return PackPanels(matrices, transposed=False, width=target.panel_width(filter.dtype), grouped=False)


class TransformedFilter(NamedTuple):
    filter: Buffer
    panels: Buffer
    noise: Buffer


class WinogradKernels:
    def __init__(self, target: Target, dtype: DType) -> None:
        self._measure = load_kernel(target, "nn.winograd_guards.pixel_peaks", T=dtype)
        self._convolve = load_kernel(target, "nn.winograd.convolve", T=dtype)

    def call(
        self,
        tape: TapeWriter,
        images: Buffer,
        weights: TransformedFilter,
        out: Buffer,
        geometry: list[int],
        epilogue: Epilogue,
    ) -> None:
        (depth, outputs), width, squares = weights.filter.shape[-2:], weights.panels.shape[-2], _squares(out.shape[:-1])
        peaks = tape.allocate(images.dtype, images.shape[:-1])
        tape.call(self._measure, peaks.count, depth / _READS_PER_NANOSECOND, images=images, peaks=peaks, depth=depth)
        blocks = -(-squares // _block_limit(depth, width))
        block = -(-squares // blocks)  # Even blocks: a thin last one would be slow.
        tape.call(
            self._convolve,
            -(-squares // block),
            block * _cost(depth, outputs, width) / _MULTIPLIES_PER_NANOSECOND,
            images=images,
            peaks=peaks,
            out=out,
            geometry=geometry,
            depth=depth,
            outputs=outputs,
            squares=squares,
            block=block,
            **weights._asdict(),
            **epilogue._asdict(),
        )


def _squares(places: tuple[int, ...]) -> int:
    return places[0] * prod(-(-size // 2) for size in places[1:])


def _block_limit(depth: int, width: int) -> int:
    return min(_MOST_SQUARES, SCRATCH_ELEMENTS // (16 * (depth + width)) - 1)


def _cost(depth: int, outputs: int, width: int) -> int:
    return (16 * depth + _COST_OF_AN_OUTPUT) * -(-outputs // width) * width + _COST_OF_A_CHANNEL * depth
