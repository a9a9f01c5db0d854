"""Resizing by weighted sums. The taps are worked out while binding, so only the batch is not pinned."""

from math import prod

import numpy as np

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds, lowers
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.computation import Replacement
from graphops.steps.buffers import Buffer
from ops_registry import ops
from ops_registry.core.operation import settings_of
from ops_registry.image.resampling import Resampling

_FLOAT = np.dtype(np.float32)


@lowers(Resampling)
def resample_in_float32(op: Resampling, target: Target) -> Replacement:
    inputs, position = list(op.input_tensors), int(op.backward)
    if inputs[position].dtype == _FLOAT:
        return None
    inputs[position] = ops.Cast(inputs[position], DstT=_FLOAT).y
    return ops.Cast(type(op)(*inputs, **settings_of(op)), DstT=op.as_tensor().dtype)


@binds(Resampling)
def resample(op: Resampling, target: Target) -> Bind:
    kernel = load_kernel(target, "image.resampling.weighted_sums", T=_FLOAT)

    def bind(tape: TapeWriter, images: Buffer, sides: Buffer, *others: Buffer) -> None:
        *placement, out = others
        if not out.count:
            return
        old, new = (tuple(map(int, each.shape[1:3])) for each in (images, out))
        passes = op.passes(old, new, *(buffer.array for buffer in placement))
        for number, (axis, size, taps, factor) in enumerate(passes):
            before, inner = images.shape[:axis], prod(images.shape[axis + 1 :])
            result = out if number else tape.allocate(_FLOAT, (*before, size, *images.shape[axis + 1 :]))
            tape.call(
                kernel,
                prod(before) * size,
                (1 + len(taps.weights) / size) * (1 + inner / 8),
                source=images,
                out=result,
                bounds=tape.constant(np.searchsorted(taps.targets, np.arange(size + 1))),
                offsets=tape.constant(taps.sources * int(inner)),
                weights=tape.constant(taps.weights),
                factor=tape.constant(np.array([factor], _FLOAT)),
                size=size,
                inner=inner,
                block=images.shape[axis] * inner,
            )
            images = result

    return bind
