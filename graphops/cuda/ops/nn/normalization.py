"""Batch normalisation in training. One pass over the images gives all its sums, and what remains is elementwise."""

from math import prod
from typing import Any

import numpy as np

from graphops.cuda.driver.interface import Driver, GpuKernel
from graphops.cuda.ops.dispatch import binds, expands, on
from graphops.cuda.ops.math.folding import power_of_two
from graphops.cuda.ops.nn.kernels.normalization import BLOCKS_PER_PROCESSOR
from graphops.cuda.ops.nn.windows import vectors_in
from graphops.cuda.tape.writer import GpuWriter
from graphops.internal_ops.computation import Replacement
from graphops.internal_ops.normalization import BatchStatistics, BatchStatisticsGrad
from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import Bind
from ops_registry.core import dtypes
from ops_registry.core.sizes import maximum, minimum
from ops_registry.nn.normalization import BatchNormOp
from ops_registry.nn.normalization_gradients import BatchNormGradient

_LEAST_RUN, _MOST_RUN = 4, 256  # the pixels that a thread takes: few enough for rounding errors to add up slowly
_SINGLE = np.dtype(np.float32)


def _has_kernels(op: BatchNormOp | BatchNormGradient) -> bool:
    return op.is_training and op.data_format.endswith("C") and op.x.shape is not None


@expands(BatchNormOp)
def with_statistics(op: BatchNormOp, driver: Driver) -> Replacement:
    if not _has_kernels(op):
        return None
    return op.results(*BatchStatistics(op.x, op.wide_inputs()[1], epsilon=op.epsilon))


@expands(BatchNormGradient)
def with_sums(op: BatchNormGradient, driver: Driver) -> Replacement:
    """With `x - mean` spelled as in the forward pass, that pass would have to store it."""
    if not _has_kernels(op):
        return None
    dy, x, _, mean, *_ = op.wide_inputs()
    sums = BatchStatisticsGrad(*op.input_tensors[:5], epsilon=op.epsilon)
    return op.results((dy - sums.drift + (mean - x) * sums.slope) * sums.factor, sums.d_scale, sums.d_offset)


@binds(BatchStatistics, when=on(dtypes.FLOATS))
def statistics(op: BatchStatistics, driver: Driver) -> Bind:
    gather = driver.load("nn.normalization.partial_moments", dtype=op.x.dtype)
    merge = driver.load("nn.normalization.merge_moments")

    def bind(
        tape: GpuWriter, x: Buffer, scale: Buffer, mean: Buffer, variance: Buffer, unbiased: Buffer, factor: Buffer
    ) -> None:
        outputs = {"mean": mean, "variance": variance, "unbiased": unbiased, "factor": factor}
        _add(tape, (gather, {}), (merge, {"scale": scale, "epsilon": op.epsilon, **outputs}), x)

    return bind


@binds(BatchStatisticsGrad, when=on(dtypes.FLOATS))
def statistics_gradient(op: BatchStatisticsGrad, driver: Driver) -> Bind:
    gather = driver.load("nn.normalization.partial_gradients", dtype=op.x.dtype)
    merge = driver.load("nn.normalization.merge_gradients")

    def bind(tape: GpuWriter, grad: Buffer, x: Buffer, scale: Buffer, mean: Buffer, *others: Buffer) -> None:
        vectors = dict(zip(("variance", "d_scale", "d_offset", "drift", "slope", "factor"), others, strict=True))
        _add(
            tape, (gather, {"grad": grad, "mean": mean}), (merge, {"scale": scale, "epsilon": op.epsilon, **vectors}), x
        )

    return bind


def _add(
    tape: GpuWriter, first: tuple[GpuKernel, dict[str, Any]], second: tuple[GpuKernel, dict[str, Any]], x: Buffer
) -> None:
    """Launch the kernel that gives two sums for each part of the pixels, and then the one that merges the parts."""
    driver, pixels, channels = tape.driver, prod(x.shape[:-1]), x.shape[-1]
    if not channels:
        return
    vectors = vectors_in(channels, x.dtype.itemsize)
    spacing = minimum(power_of_two(vectors), driver.side)
    team, tiles = driver.threads // spacing, -(-vectors // spacing)
    run = -(-pixels * tiles // (team * BLOCKS_PER_PROCESSOR * driver.processors))
    span = team * minimum(maximum(run, _LEAST_RUN), _MOST_RUN)
    parts = -(-pixels // span)
    sums = tape.allocate(_SINGLE, (channels, 2, parts))
    shared = {"sums": sums, "pixels": pixels, "channels": channels, "parts": parts, "span": span}
    tape.call_blocks(first[0], parts * tiles, driver.threads, x=x, spacing=spacing, **shared, **first[1])
    tape.call(second[0], channels * driver.warp, **shared, **second[1])
