"""Choosing Winograd's algorithm for a convolution, and calling it. `kernels.winograd` says what it does."""

from math import prod

import numpy as np

from graphops.binding.buffers import Buffer
from graphops.cpu.binders.matmul import PackPanels
from graphops.cpu.binders.panels import Epilogue
from graphops.cpu.loader import Kernel
from graphops.cpu.target import SCRATCH_ELEMENTS, TILE_ROWS, Target
from graphops.cpu.writer import TapeWriter
from ops_registry import Operation, Tensor, ops
from ops_registry.convolution import Convolution

_FILTER_TRANSFORM = np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2
_MOST_SQUARES = 4 * TILE_ROWS  # in a block
_FEWEST_SQUARES = 10  # With fewer, reading 16 filters takes longer than the products save.
_MULTIPLIES_PER_NANOSECOND = 48

# What a square costs beyond its products, in multiplications
_COST_OF_A_CHANNEL = 48
_COST_OF_AN_OUTPUT = 128
_MOST_SHARE = 0.8  # of the direct cost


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


def call_winograd(
    tape: TapeWriter,
    kernel: Kernel,
    images: Buffer,
    filter: Buffer,
    panels: Buffer,
    out: Buffer,
    geometry: list[int],
    epilogue: Epilogue,
) -> None:
    (depth, outputs), width, squares = filter.shape[-2:], panels.shape[-2], _squares(out.shape[:-1])
    block = -(-squares // -(-squares // _block_limit(depth, width)))  # Even blocks: a thin last one would be slow.
    tape.call(
        kernel,
        -(-squares // block),
        block * _cost(depth, outputs, width) / _MULTIPLIES_PER_NANOSECOND,
        images=images,
        filter=filter,
        panels=panels,
        out=out,
        geometry=geometry,
        depth=depth,
        outputs=outputs,
        squares=squares,
        block=block,
        **epilogue._asdict(),
    )


def _squares(places: tuple[int, ...]) -> int:
    return places[0] * prod(-(-size // 2) for size in places[1:])


def _block_limit(depth: int, width: int) -> int:
    return min(_MOST_SQUARES, SCRATCH_ELEMENTS // (16 * (depth + width)) - 1)


def _cost(depth: int, outputs: int, width: int) -> int:
    return (16 * depth + _COST_OF_AN_OUTPUT) * -(-outputs // width) * width + _COST_OF_A_CHANNEL * depth
