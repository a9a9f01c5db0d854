"""Choosing Winograd's algorithm for a convolution, and calling it. `kernels.winograd` says what it does."""

from math import prod
from typing import NamedTuple

import numpy as np

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds
from graphops.cpu.ops.linalg.panels import Epilogue
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import SCRATCH_ELEMENTS, TILE_ROWS, WINOGRAD_POINTS, WINOGRAD_SCRATCH, Target
from graphops.internal_ops.convolution import InspectFilter
from graphops.internal_ops.matmul import PackPanels
from graphops.steps.buffers import Buffer
from ops_registry import Operation, Tensor, ops
from ops_registry.core.dtypes import DType
from ops_registry.nn.convolution import Convolution

_POINTS = 36
_FEWEST_BLOCK_TILES, _MOST_BLOCK_TILES = 2 * TILE_ROWS, 4 * TILE_ROWS
_CACHED_WEIGHTS = 1 << 17  # Reading more than these takes as long as multiplying them by `_READING_TILES`.
_READING_TILES = 14
_USUAL_SIZE = 16  # of an axis that only a run will tell
_MULTIPLIES_PER_NANOSECOND = 48
_READS_PER_NANOSECOND = 8

# What a tile costs beyond its products, in multiplications
_COST_OF_A_CHANNEL = 200
_COST_OF_AN_OUTPUT = 400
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
    places = (batch or 1, rows or _USUAL_SIZE, columns or _USUAL_SIZE)
    block = min(tiles := _tiles(places), _block_limit(depth, outputs, width))
    least = _READING_TILES if _POINTS * depth * outputs > _CACHED_WEIGHTS else TILE_ROWS // 2
    return (
        block > 0
        and tiles * max(1, least / block) * _cost(depth, outputs, width) < _MOST_SHARE * prod(places) * filter.size
    )


def transformed_panels(filter: Tensor, target: Target) -> Operation:
    depth, outputs = filter.spec.concrete_shape[-2:]
    rows = [np.array([1, p, p * p]) / prod(p - q for q in WINOGRAD_POINTS if q != p) for p in WINOGRAD_POINTS]
    transform = np.kron(*[[*rows, [0, 0, 1]]] * 2).astype(filter.dtype)
    matrices = ops.Reshape(ops.MatMul(transform, ops.Reshape(filter, [9, -1])), [_POINTS, depth, outputs])
    return PackPanels(matrices, transposed=False, width=target.panel_width(filter.dtype), grouped=False)


class TransformedFilter(NamedTuple):
    filter: Buffer
    panels: Buffer
    noise: Buffer


class WinogradKernels:
    def __init__(self, target: Target, dtype: DType, curve: str) -> None:
        self._measure = load_kernel(target, "nn.winograd_guards.pixel_norms", T=dtype)
        self._convolve = load_kernel(target, "nn.winograd.convolve", T=dtype, curve=curve)

    def call(
        self,
        tape: TapeWriter,
        images: Buffer,
        weights: TransformedFilter,
        out: Buffer,
        geometry: list[int],
        epilogue: Epilogue,
    ) -> None:
        (depth, outputs), width, tiles = weights.filter.shape[-2:], weights.panels.shape[-2], _tiles(out.shape[:-1])
        norms = tape.allocate(images.dtype, images.shape[:-1])
        tape.call(self._measure, norms.count, depth / _READS_PER_NANOSECOND, images=images, norms=norms, depth=depth)
        blocks = -(-tiles // _block_limit(depth, outputs, width))
        block = -(-tiles // blocks)  # Even blocks: a thin last one would be slow.
        tape.call(
            self._convolve,
            -(-tiles // block) * (panels := weights.panels.shape[1]),
            block * _cost(depth, outputs, width) / panels / _MULTIPLIES_PER_NANOSECOND,
            images=images,
            norms=norms,
            out=out,
            geometry=geometry,
            depth=depth,
            outputs=outputs,
            tiles=tiles,
            block=block,
            **weights._asdict(),
            **epilogue._asdict(),
        )


def _tiles(places: tuple[int, ...]) -> int:
    return places[0] * prod(-(-size // 4) for size in places[1:])


def _block_limit(depth: int, outputs: int, width: int) -> int:
    """A block stays in the second-level cache, unless the filter does not, and so is better read fewer times."""
    tile = _POINTS * (-(-depth // width) * width + width)
    is_cached = _POINTS * depth * outputs <= _CACHED_WEIGHTS
    wanted = max(_FEWEST_BLOCK_TILES, SCRATCH_ELEMENTS // tile) if is_cached else _MOST_BLOCK_TILES
    return min(wanted, _MOST_BLOCK_TILES, WINOGRAD_SCRATCH // tile - 1)


def _cost(depth: int, outputs: int, width: int) -> int:
    return (_POINTS * depth + _COST_OF_AN_OUTPUT) * -(-outputs // width) * width + _COST_OF_A_CHANNEL * depth
