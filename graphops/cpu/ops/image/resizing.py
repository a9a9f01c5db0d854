"""Resizing images. Where each row and column comes from is worked out once, while binding."""

from typing import Any

import numpy as np

from graphops.cpu.compiler.loader import Kernel, load_kernel
from graphops.cpu.ops.dispatch import Bind, binds, lowers
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.computation import Replacement
from graphops.passes.half_precision import widen_halves
from graphops.steps.buffers import Buffer, row_major_strides
from graphops.steps.views.movement import clear
from ops_registry import ops
from ops_registry.core.operation import settings_of
from ops_registry.image.resizing import Resizing

lowers(ops.ResizeNearestNeighborGrad)(widen_halves)


@lowers(ops.ResizeBilinear)
def resize_in_float32(op: ops.ResizeBilinear, target: Target) -> Replacement:
    if op.images.dtype == np.float32:
        return None
    return ops.ResizeBilinear(ops.Cast(op.images, DstT=np.float32), op.size, **settings_of(op))


@lowers(ops.ResizeBilinearGrad)
def spread_in_float32(op: ops.ResizeBilinearGrad, target: Target) -> Replacement:
    if op.output.dtype == np.float32:
        return None
    spread = ops.ResizeBilinearGrad(op.grads, ops.Cast(op.original_image, DstT=np.float32), **settings_of(op))
    return ops.Cast(spread, DstT=op.output.dtype)


def _call(
    tape: TapeWriter, op: Resizing, kernel: Kernel, units: int, original: Buffer, resized: Buffer, scale: int = 1
) -> None:
    """Add a step whose offsets count `scale` for each element."""
    if not resized.count:
        return
    _, height, width, channels = resized.shape
    strides = row_major_strides((*original.shape[:3], channels * scale))
    arguments: dict[str, Any] = {"height": height, "width": width, "channels": strides[2], "image_size": strides[0]}
    for axis, name in ((1, "row"), (2, "column")):
        sizes = original.shape[axis], resized.shape[axis]
        if isinstance(op, ops.ResizeBilinear | ops.ResizeBilinearGrad):
            *pair, shares = op.neighbors(*sizes)
            pixels, arguments[f"{name}_shares"] = np.stack(pair, 1), tape.constant(shares)
        else:
            pixels = op.nearest(*sizes)
        arguments[f"{name}s"] = tape.constant(pixels * strides[axis])
    tape.call(kernel, units, resized.count / units, original=original, resized=resized, **arguments)


@binds(ops.ResizeBilinear, ops.ResizeNearestNeighbor)
def resize(op: Resizing, target: Target) -> Bind:
    dtype = op.input_tensors[0].dtype
    if isinstance(op, ops.ResizeBilinear):
        kernel, scale = load_kernel(target, "image.resizing.bilinear", T=dtype), 1
    else:
        kernel, scale = load_kernel(target, "image.resizing.nearest"), dtype.itemsize

    def bind(tape: TapeWriter, images: Buffer, size: Buffer, out: Buffer) -> None:
        if out.shape == images.shape:
            out.share(images)
        else:
            _call(tape, op, kernel, out.shape[0] * out.shape[1], images, out, scale)

    return bind


@binds(ops.ResizeBilinearGrad, ops.ResizeNearestNeighborGrad)
def gradient(op: Resizing, target: Target) -> Bind:
    name = "bilinear_gradient" if isinstance(op, ops.ResizeBilinearGrad) else "nearest_gradient"
    kernel = load_kernel(target, f"image.resizing.{name}", T=op.input_tensors[0].dtype)

    def bind(tape: TapeWriter, grads: Buffer, sizes: Buffer, out: Buffer) -> None:
        clear(tape, out)
        _call(tape, op, kernel, out.shape[0], out, grads)

    return bind
