"""Pools and their gradients."""

from math import prod
from typing import Any

import numpy as np

from graphops.cpu.compiler.loader import Kernel, load_kernel
from graphops.cpu.ops.dispatch import Bind, binds, lowers
from graphops.cpu.ops.nn.windows import deliver, squeezed_geometry
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.nn import BorderedPool
from graphops.passes.half_precision import widen_halves
from graphops.steps.buffers import Buffer
from graphops.steps.views.movement import contiguous, zeros
from graphops.steps.views.windows import channels_last
from ops_registry.core.dtypes import DType
from ops_registry.core.sizes import minimum
from ops_registry.math.reductions import value_range
from ops_registry.nn.pooling import AveragePoolGrad, MaximumPool, MaximumPoolGrad, Pool, Pooling

_ELEMENTS_PER_NANOSECOND = 4

lowers(Pooling)(widen_halves)


def _lowest(tape: TapeWriter, dtype: DType) -> Buffer:
    return tape.constant(np.array(value_range(dtype)[0], dtype))


def _call(
    tape: TapeWriter, op: Pooling, kernel: Kernel, units: int, whole: Buffer, pooled: Buffer, /, **arguments: Any
) -> None:
    """Add a step over the images `whole`, whose pooled form has the shape of `pooled`."""
    if pooled.count:
        lengths = op.spatial("ksize")
        cost = pooled.count * prod(map(minimum, lengths, whole.shape[1:-1])) / units / _ELEMENTS_PER_NANOSECOND
        geometry = squeezed_geometry(op, whole, lengths)
        tape.call(kernel, units, cost, geometry=geometry, channels=whole.shape[-1], **arguments)


@binds(Pool, BorderedPool)
def pool(op: Pool | BorderedPool, target: Target) -> Bind:
    if isinstance(op, BorderedPool):
        is_maximum, counted = op.is_maximum, prod(op.ksize)
    else:
        is_maximum, counted = isinstance(op, MaximumPool), 0
    if channels := op.image_dims("input", op.input_tensors[0].spec.shape)[-1]:  # The kernels take two vectors of them.
        target = target.with_vectors_for(channels * op.output.dtype.itemsize // 2)
    kernel = load_kernel(target, "nn.pooling.maxima" if is_maximum else "nn.pooling.means", T=op.output.dtype)

    def bind(tape: TapeWriter, input: Buffer, out: Buffer) -> None:
        images = contiguous(tape, channels_last(op, input))
        pooled = tape.allocate(out.dtype, channels_last(op, out).shape)
        extra = {"counted": counted} | ({"lowest": _lowest(tape, out.dtype)} if is_maximum else {})
        _call(tape, op, kernel, prod(pooled.shape[:-1]), images, pooled, images=images, out=pooled, **extra)
        deliver(tape, op, pooled, out)

    return bind


@binds(MaximumPoolGrad)
def maximum_gradient(op: MaximumPoolGrad, target: Target) -> Bind:
    kernel = load_kernel(target, "nn.pooling.maxima_gradient", T=op.output.dtype)

    def bind(tape: TapeWriter, orig_input: Buffer, orig_output: Buffer, grad: Buffer, out: Buffer) -> None:
        images, grads = (contiguous(tape, channels_last(op, buffer)) for buffer in (orig_input, grad))
        result, lowest = zeros(tape, out.dtype, images.shape), _lowest(tape, out.dtype)
        _call(tape, op, kernel, grads.shape[0], images, grads, images=images, grads=grads, out=result, lowest=lowest)
        deliver(tape, op, result, out)

    return bind


@binds(AveragePoolGrad)
def average_gradient(op: AveragePoolGrad, target: Target) -> Bind:
    kernel = load_kernel(target, "nn.pooling.means_gradient", T=op.output.dtype)

    def bind(tape: TapeWriter, orig_input_shape: Buffer, grad: Buffer, out: Buffer) -> None:
        grads, result = contiguous(tape, channels_last(op, grad)), zeros(tape, out.dtype, channels_last(op, out).shape)
        _call(tape, op, kernel, grads.shape[0], result, grads, grads=grads, out=result)
        deliver(tape, op, result, out)

    return bind
